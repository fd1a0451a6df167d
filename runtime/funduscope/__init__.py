"""Offline retinal screening: fundus photographs in, a referral decision out."""

from importlib import import_module
from typing import TYPE_CHECKING

from funduscope import _compat
from funduscope.clinical import Condition, Eye, Grade, Unphotographed
from funduscope.errors import FunduscopeError

if TYPE_CHECKING:
    from funduscope.clinical import Outcome
    from funduscope.gate.problems import Caution, Problem
    from funduscope.photo.source import PhotoFile
    from funduscope.result import ScreeningResult
    from funduscope.screener import Screener

__all__ = [
    "Caution",
    "Condition",
    "Eye",
    "FunduscopeError",
    "Grade",
    "Outcome",
    "PhotoFile",
    "Problem",
    "Screener",
    "ScreeningResult",
    "Unphotographed",
]

_compat.install()

# Loaded on first use, so that importing a submodule or printing --help stays quick.
_MODULE_OF = {
    "Caution": "gate.problems",
    "Outcome": "clinical",
    "PhotoFile": "photo.source",
    "Problem": "gate.problems",
    "Screener": "screener",
    "ScreeningResult": "result",
}


def __getattr__(name: str) -> object:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
