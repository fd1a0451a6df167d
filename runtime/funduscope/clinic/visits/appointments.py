"""Which entries of the worklist have a visit."""

import sqlite3
from collections.abc import Iterable
from datetime import date

from funduscope.clinic.visits import archive, drafts
from funduscope.errors import StaleError
from funduscope.locale import _
from funduscope.records.order import Appointment, Order
from funduscope.store import Store


def is_done(db: sqlite3.Connection, patient_id: str, order: Order) -> bool:
    """By the request itself. One with no reference at all is known only on the day."""
    referenced = order.accession or order.study_uid
    return any(
        own and own.is_same_as(order) and (referenced or visit.time.date() == date.today())
        for visit in archive.of_patient(db, patient_id)
        for own in (visit.screening.booked, visit.order if referenced else None)
    )


def check_open(db: sqlite3.Connection, patient_id: str, order: Order, draft_id: str) -> None:
    """In the transaction that gives it to a visit, so that two people cannot both start it."""
    if is_done(db, patient_id, order):
        raise StaleError(_("this entry's visit is saved already; find it in History"))
    if any(map(order.is_same_as, drafts.orders_under_way(db, patient_id, draft_id))):
        raise StaleError(_("somebody else has started this entry; it is among the unsaved visits"))


def still_to_see(store: Store, worklist: Iterable[Appointment]) -> list[Appointment]:
    with store.reading() as db:
        return [each for each in worklist if not is_done(db, each.patient.id, each.order)]
