"""Offline retinal screening: fundus photographs in, a referral decision out.

docs/api.md describes what is offered here.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from funduscope.clinical import Eye, Grade, Outcome, Unphotographed
from funduscope.errors import AccessError, FunduscopeError, StaleError

if TYPE_CHECKING:
    from funduscope.clinic.accounts.roles import Role
    from funduscope.clinic.service import Clinic
    from funduscope.clinic.visits.draft import Draft
    from funduscope.clinic.visits.history import Query
    from funduscope.conditions import Condition
    from funduscope.gate.problems import Caution, Problem
    from funduscope.intervals import Interval, Intervals
    from funduscope.photo.files.source import PhotoFile
    from funduscope.records.patient import Patient
    from funduscope.records.recording import record_visit
    from funduscope.records.visit import Visit
    from funduscope.reports.fhir import fhir_json
    from funduscope.reports.pdf import pdf_report
    from funduscope.result import ScreeningResult
    from funduscope.result.answer import Answer
    from funduscope.result.reasons import Reason
    from funduscope.screener import Screener
    from funduscope.store import Store
    from funduscope.vision import Symptoms, Vision, WarningSign, parse_acuity

__all__ = [
    "AccessError",
    "Answer",
    "Caution",
    "Clinic",
    "Condition",
    "Draft",
    "Eye",
    "FunduscopeError",
    "Grade",
    "Interval",
    "Intervals",
    "Outcome",
    "Patient",
    "PhotoFile",
    "Problem",
    "Query",
    "Reason",
    "Role",
    "Screener",
    "ScreeningResult",
    "StaleError",
    "Store",
    "Symptoms",
    "Unphotographed",
    "Vision",
    "Visit",
    "WarningSign",
    "fhir_json",
    "parse_acuity",
    "pdf_report",
    "record_visit",
]

# Loaded on first use, so that importing a submodule or printing --help stays quick.
_MODULE_OF = {
    "Answer": "result.answer",
    "Caution": "gate.problems",
    "Clinic": "clinic.service",
    "Condition": "conditions",
    "Draft": "clinic.visits.draft",
    "Interval": "intervals",
    "Intervals": "intervals",
    "Patient": "records.patient",
    "PhotoFile": "photo.files.source",
    "Problem": "gate.problems",
    "Query": "clinic.visits.history",
    "Reason": "result.reasons",
    "Role": "clinic.accounts.roles",
    "Screener": "screener",
    "ScreeningResult": "result",
    "Store": "store",
    "Symptoms": "vision",
    "Vision": "vision",
    "Visit": "records.visit",
    "WarningSign": "vision",
    "fhir_json": "reports.fhir",
    "parse_acuity": "vision",
    "pdf_report": "reports.pdf",
    "record_visit": "records.recording",
}


def __getattr__(name: str) -> object:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
