"""What patients are screened for: one file for each condition, which sets `CONDITION`.

A file here only describes a condition. Whether it can be screened for is the bundle's to say.
"""

import pkgutil
from collections.abc import Iterable
from enum import StrEnum
from importlib import import_module
from typing import TYPE_CHECKING

from funduscope.clinical import DISCLAIMER
from funduscope.conditions.base import Definition
from funduscope.locale import _, listed

__all__ = ["Condition", "disclaimer"]

_FILES = (module.name for module in pkgutil.iter_modules(__path__) if module.name != "base")
_DEFINITIONS: dict[str, Definition] = {
    definition.name: definition
    for definition in sorted(
        (import_module(f"{__name__}.{file}").CONDITION for file in _FILES),
        key=lambda definition: definition.position,
    )
}


class _Defined(StrEnum):
    @property
    def definition(self) -> Definition:
        return _DEFINITIONS[self]

    @property
    def label(self) -> str:
        return _(self.definition.label)


if TYPE_CHECKING:

    class Condition(_Defined):
        DR = "dr"
        GLAUCOMA = "glaucoma"

else:
    Condition = _Defined("Condition", {n.upper(): n for n in _DEFINITIONS}, module=__name__)
    Condition.__doc__ = "A disease that a patient is screened for."


def disclaimer(screened_for: Iterable[Condition]) -> str:
    """To show with any result. It names what that screening left out."""
    screened = set(screened_for)
    if not (left_out := [condition.label for condition in Condition if condition not in screened]):
        return _(DISCLAIMER)
    gap = _("This screening does not assess {conditions}.")
    return f"{_(DISCLAIMER)} {gap.format(conditions=listed(left_out, either=True))}"
