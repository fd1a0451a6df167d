"""Everyone who needs something: one line for each patient, the most urgent first."""

import sqlite3
from dataclasses import dataclass
from datetime import date, timedelta
from enum import StrEnum

from funduscope.clinic.visits.history import PAGE_SIZE, Summary, summary
from funduscope.clinical import Outcome
from funduscope.locale import _
from funduscope.records.patient import searchable
from funduscope.store import Store

RECALL_AHEAD = timedelta(days=30)


class Need(StrEnum):
    """In order of urgency."""

    TELL = "tell"
    OVERDUE = "overdue"
    MISSED = "missed"
    BOOK = "book"  # or the appointment is after the deadline
    CONFIRM = "confirm"  # the day of the appointment has passed
    CANCEL = "cancel"  # or keep the appointment of a visit that no longer refers
    RETAKE = "retake"
    RECALL = "recall"
    WAITING = "waiting"
    NOT_RECORDED = "not_recorded"

    @property
    def label(self) -> str:
        return {
            Need.TELL: _("To be told"),
            Need.OVERDUE: _("Overdue"),
            Need.MISSED: _("Missed"),
            Need.BOOK: _("To be booked"),
            Need.CONFIRM: _("Were they seen?"),
            Need.CANCEL: _("Cancel or keep the appointment"),
            Need.RETAKE: _("Needs a retake"),
            Need.RECALL: _("Due for recall"),
            Need.WAITING: _("Booked"),
            Need.NOT_RECORDED: _("Not recorded"),
        }[self]

    @property
    def is_pressing(self) -> bool:
        return self not in (Need.WAITING, Need.NOT_RECORDED)


@dataclass(frozen=True)
class Task:
    need: Need
    day: date  # the deadline, the appointment or the day of recall
    visit: Summary
    phone: str


@dataclass(frozen=True)
class WorkList:
    tasks: list[Task]
    total: int  # of those that were asked for, on all pages
    counts: dict[Need, int]  # of everybody


_NEEDS = list(Need)
_RANKS = {need.value: rank for rank, need in enumerate(Need)}

# A patient's line is that of their visit with the lowest `place`, which SQLite's min() picks out.
_LINES = """CREATE TEMP TABLE lines AS
SELECT number, need, day, min(
    CASE WHEN need >= :retake THEN 2 WHEN same_day THEN 0
        WHEN outcome = :urgent THEN 1 ELSE 2 END * 1e9 + need * 1e7 + julianday(day)
) AS place FROM (
    SELECT number, patient, same_day, outcome, CASE
        WHEN to_tell THEN :tell
        WHEN stage = 'booked' AND outcome NOT IN (:urgent, :refer) THEN :cancel
        WHEN stage = 'kept' AND stage_day >= :today THEN :waiting
        WHEN stage IN ('referred', 'booked', 'missed') THEN CASE
            WHEN deadline < :today THEN :overdue
            WHEN stage = 'missed' THEN :missed
            WHEN stage = 'referred' OR stage_day > deadline THEN :book
            WHEN stage_day < :today THEN :confirm
            ELSE :waiting END
        WHEN stage = 'not_recorded' THEN :not_recorded
        WHEN outcome = :inconclusive THEN :retake
        ELSE :recall END AS need,
    CASE WHEN to_tell THEN coalesce(deadline, photographed)
        WHEN stage = 'booked' AND coalesce(deadline >= max(stage_day, :today), 1) THEN stage_day
        WHEN stage = 'kept' AND stage_day >= :today THEN stage_day
        ELSE coalesce(due, deadline, photographed) END AS day
    FROM visits WHERE (to_tell OR latest OR stage IS NOT NULL)  -- as in visits_to_follow
    AND member IS NULL
    AND (to_tell OR stage = 'kept' AND stage_day >= :today
        OR stage IN ('referred', 'booked', 'missed', 'not_recorded')
        OR latest AND due <= :ahead AND EXISTS (
            SELECT 1 FROM register INDEXED BY register_for_recall
            WHERE register.patient = visits.patient
            AND (NOT invitations OR register.due IS NULL)  -- no reminder follows for a retake
            AND (status = 'eligible' OR until < :today) AND coalesce(register.due <= :ahead, 1)
        ))
    AND patient NOT IN (SELECT patient FROM register WHERE status != 'eligible' AND status = 'died')
    AND (:village = '' OR patient IN (SELECT patient FROM register WHERE place = :village))
) GROUP BY patient"""


def work_list(
    store: Store, today: date, need: Need | None = None, page: int | None = 0, village: str = ""
) -> WorkList:
    """Those with that `need`, or else all. With no `page`, it is the whole list."""
    with store.reading() as db:
        counts = _drawn_up(db, today, village)
        rows = db.execute(
            """SELECT need, day, visits.*, phone FROM (
                SELECT * FROM lines WHERE ?1 IS NULL OR need = ?1
                ORDER BY place, number LIMIT ?2 OFFSET ?3
            ) AS chosen JOIN visits USING (number) JOIN register USING (patient)
            ORDER BY chosen.place, number""",
            (need and _RANKS[need], -1 if page is None else PAGE_SIZE, (page or 0) * PAGE_SIZE),
        )
        tasks = [
            Task(
                _NEEDS[row["need"]], date.fromisoformat(row["day"]), summary(db, row), row["phone"]
            )
            for row in rows.fetchall()
        ]
    return WorkList(tasks, counts.get(need, 0) if need else sum(counts.values()), counts)


def count(store: Store, today: date) -> dict[Need, int]:
    with store.reading() as db:
        return _drawn_up(db, today)


def _drawn_up(db: sqlite3.Connection, today: date, village: str = "") -> dict[Need, int]:
    days = {"today": today.isoformat(), "ahead": (today + RECALL_AHEAD).isoformat()}
    outcomes = {
        "urgent": Outcome.REFER_URGENT,
        "refer": Outcome.REFER,
        "inconclusive": Outcome.INCONCLUSIVE,
    }
    db.execute(_LINES, {**_RANKS, **days, **outcomes, "village": searchable(village)})
    rows = db.execute("SELECT need, count(*) FROM lines GROUP BY need ORDER BY need")
    return {_NEEDS[rank]: patients for rank, patients in rows}
