"""What a `Clinic` takes and gives, for front ends, which may not import the modules that write."""

from funduscope.clinic.accounts.logins import MIN_PASSWORD_LENGTH, Account
from funduscope.clinic.audit import Action
from funduscope.clinic.audit.search import AUDIT_PAGE_SIZE, AuditQuery
from funduscope.clinic.follow_up.steps import next_stages
from funduscope.clinic.outbox.queue import Target, Unsent
from funduscope.clinic.patients.erasure import Revived
from funduscope.clinic.patients.register.entries import Person
from funduscope.clinic.patients.register.importing import ImportPlan
from funduscope.clinic.patients.register.recall import Call, ContactKind
from funduscope.clinic.patients.register.sheet import COLUMNS as REGISTER_COLUMNS
from funduscope.clinic.patients.register.use_cases import MOST_INVITED
from funduscope.clinic.review.opinions import Awaits
from funduscope.clinic.review.signing import MAX_NOTE_LENGTH
from funduscope.clinic.settings import Settings
from funduscope.clinic.settings.connections import LABELS, Connections
from funduscope.clinic.upkeep.last_done import Chore
from funduscope.clinic.visits.drafts import ReviewDraft, UnderWay
from funduscope.clinic.visits.history import PAGE_SIZE, Page, Period, Query, Summary

__all__ = [
    "AUDIT_PAGE_SIZE",
    "LABELS",
    "MAX_NOTE_LENGTH",
    "MIN_PASSWORD_LENGTH",
    "MOST_INVITED",
    "PAGE_SIZE",
    "REGISTER_COLUMNS",
    "Account",
    "Action",
    "AuditQuery",
    "Awaits",
    "Call",
    "Chore",
    "Connections",
    "ContactKind",
    "ImportPlan",
    "Page",
    "Period",
    "Person",
    "Query",
    "ReviewDraft",
    "Revived",
    "Settings",
    "Summary",
    "Target",
    "UnderWay",
    "Unsent",
    "next_stages",
]
