"""What a model or a clinician says of one eye."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from funduscope.clinical import Eye, Grade, Unphotographed
from funduscope.conditions import Condition
from funduscope.conditions.base import Value

T = TypeVar("T")


def by_condition(
    dr: T | None, glaucoma: T | None, others: Mapping[Condition, T | None]
) -> dict[Condition, T]:
    """What is there, in order. As stored, two conditions have fields of their own."""
    found = {Condition.DR: dr, Condition.GLAUCOMA: glaucoma, **others}
    return {c: each for c in Condition if (each := found.get(c)) is not None}


def by_field(found: Mapping[Condition, object]) -> dict[str, Any]:
    """The reverse of `by_condition`, as keyword arguments."""
    others = dict(found)
    dr, glaucoma = others.pop(Condition.DR, None), others.pop(Condition.GLAUCOMA, None)
    return {"dr": dr, "glaucoma": glaucoma, "others": others}


@dataclass(frozen=True)
class Answer:
    """For one photographed eye. None means not judged."""

    grade: Grade | None = None
    suspect: bool | None = None  # of glaucoma
    others: Mapping[Condition, bool | None] = field(default_factory=dict, hash=False)

    @classmethod
    def of(cls, values: Mapping[Any, Value | None]) -> "Answer":
        """From a grade, True, False or None for each condition."""
        return cls(*by_field({Condition(name): value for name, value in values.items()}).values())

    @property
    def values(self) -> dict[Condition, Value]:
        """For the conditions that were judged."""
        return by_condition(self.grade, self.suspect, self.others)

    @property
    def refers(self) -> bool:
        return any(condition.definition.refers(value) for condition, value in self.values.items())

    def covers(self, condition: Condition) -> bool:
        return condition in self.values


Answers = Mapping[Eye, Answer | Unphotographed | None]
