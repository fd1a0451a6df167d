"""The use cases after a visit: follow-up, the work list, and findings that an eye clinic knows."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from funduscope.clinic import audit
from funduscope.clinic.accounts.roles import Right
from funduscope.clinic.follow_up import known_findings, steps, work_list
from funduscope.clinic.follow_up.known_findings import Mark, markable
from funduscope.clinic.follow_up.steps import MAX_NOTE_LENGTH
from funduscope.clinic.follow_up.work_list import Need, Task, WorkList
from funduscope.clinic.visits import archive
from funduscope.clinical import Eye
from funduscope.records.referral import Stage
from funduscope.records.visit import Visit
from funduscope.reports.table import work_list_csv
from funduscope.result.answer import Answer
from funduscope.result.reasons import Reason
from funduscope.store import Store
from funduscope.system.storage import write_atomically

__all__ = [
    "MAX_NOTE_LENGTH",
    "Mark",
    "Need",
    "Referrals",
    "Task",
    "WorkList",
    "markable",
]


@dataclass(frozen=True)
class Referrals:
    """Part of a `Clinic`. An account acts under its own name, so `name` counts only with none."""

    _store: Store
    _actor: Callable[[Right | None], str]
    _look: Callable[[audit.Action, str, Hashable], None]

    def work_list(
        self, need: Need | None = None, page: int | None = 0, village: str = ""
    ) -> WorkList:
        """With no `page`, it is the whole list."""
        self._look(audit.Action.SEARCHED, "visits", "work list")
        return work_list.work_list(self._store, date.today(), need, page, village)

    def counts(self) -> dict[Need, int]:
        self._actor(None)
        return work_list.count(self._store, date.today())

    def csv(self, need: Need | None = None, out: Path | None = None, village: str = "") -> bytes:
        actor = self._actor(Right.EXPORT)
        tasks = work_list.work_list(self._store, date.today(), need, None, village).tasks
        ids = [task.visit.visit_id for task in tasks]
        lines = zip(tasks, archive.load_each(self._store, ids), strict=True)
        data = work_list_csv((task.need, task.day, task.phone, visit) for task, visit in lines)
        if out:
            write_atomically(out, data, private=True)
        subject = f"visits:{','.join(ids)} as work-list"
        audit.note_if_possible(self._store, actor, audit.Action.EXPORTED, subject)
        return data

    def follow_up(
        self,
        seen: Visit,
        stage: Stage,
        day: date | None = None,
        note: str = "",
        found: Mapping[Eye, Answer] | None = None,
        name: str = "",
    ) -> Visit:
        """`day` is the appointment's, by default today. `found` is what the eye clinic found."""
        actor, day = self._actor(None), day or date.today()
        return steps.record(self._store, seen, stage, day, note, found or {}, name, actor)

    def marks(self, patient_id: str) -> list[Mark]:
        self._actor(None)
        return known_findings.marks(self._store, patient_id)

    def mark_known(
        self, seen: Visit, reasons: Sequence[Reason], discharged: bool = False, name: str = ""
    ) -> Visit:
        """It holds later referrals back, so it takes a clinician."""
        return known_findings.mark(
            self._store, seen, reasons, discharged, name, self._actor(Right.SIGN)
        )

    def end_mark(self, patient_id: str, seen: Mark) -> None:
        """It can only lead to more referrals, so anybody may."""
        known_findings.end(self._store, patient_id, seen, self._actor(None))
