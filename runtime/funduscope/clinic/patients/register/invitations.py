"""A batch of invitations, each in its patient's language."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import TypeVar

from funduscope.clinic.patients.register.entries import Person
from funduscope.clinic.settings import load_settings
from funduscope.clinic.settings.languages import clinic_language
from funduscope.locale import translated
from funduscope.records.visit import now
from funduscope.reports import invitation
from funduscope.reports.invitation import Invitation
from funduscope.reports.typesetting import typeset_pages
from funduscope.store import Store
from funduscope.system.spreadsheet import csv_bytes

T = TypeVar("T")


def pdf(store: Store, people: Sequence[Person]) -> bytes:
    return typeset_pages("invitation", _worded(store, people, invitation.page), now())


def csv(store: Store, people: Sequence[Person]) -> bytes:
    """For a text-message service, so without those who have no telephone."""
    rows = _worded(store, [each for each in people if each.entry.phone], invitation.text_row)
    return csv_bytes(invitation.TEXT_COLUMNS, rows)


def _worded(store: Store, people: Sequence[Person], word: Callable[[Invitation], T]) -> list[T]:
    clinic, language, worded = load_settings(store), cache(partial(clinic_language, store)), []
    for each in people:
        sender, again = (clinic.clinic_name, clinic.clinic_phone), each.invitations > 1
        with translated(language(each.patient.language)):
            worded.append(word(Invitation(each.patient, each.entry, *sender, again)))
    return worded
