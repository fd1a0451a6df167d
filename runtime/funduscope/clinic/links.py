"""The use cases that join the clinic to the hospital: connections, the inbox and the outbox."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from funduscope.clinic import receiving
from funduscope.clinical import Eye
from funduscope.errors import RecordsError, StaleError, UnreadablePhotoError
from funduscope.locale import _
from funduscope.photo.retina import load_retina
from funduscope.records import (
    appointments,
    arrivals,
    audit,
    connections,
    outbox,
    outcomes,
)
from funduscope.records.arrival import Arrival, Way
from funduscope.records.connections import LABELS, Connections
from funduscope.records.order import Appointment
from funduscope.records.outbox import Misfiled, Outbox, Target, Unsent
from funduscope.records.roles import Right
from funduscope.records.store import Store
from funduscope.records.visit import Visit
from funduscope.screener import Screener
from funduscope.system.arrays import Pixels

__all__ = ["LABELS", "Arrival", "Connections", "Links", "Misfiled", "Outbox", "Target", "Unsent"]


@dataclass(frozen=True)
class Links:
    """Part of a `Clinic`. `_actor` checks its login and a right, and `_look` audits a view."""

    _store: Store
    _screener: Callable[[], Screener]
    _actor: Callable[[Right | None], str]
    _look: Callable[[audit.Action, str], None]

    def connections(self) -> Connections:
        self._actor(Right.ADMINISTER)
        return connections.load(self._store)

    def change_connections(self, seen: Connections | None = None, **changes: Any) -> Connections:
        return connections.change(self._store, self._actor(Right.ADMINISTER), seen, **changes)

    def still_to_see(self, worklist: Iterable[Appointment]) -> list[Appointment]:
        """Without those whose visit is saved."""
        self._look(audit.Action.VIEWED, "worklist")
        with self._store.reading() as db:
            return [a for a in worklist if not appointments.is_done(db, a.patient.id, a.order)]

    def inbox(self) -> list[list[Arrival]]:
        """What could not be assigned or was refused, patient by patient. Imports come last."""
        self._actor(None)
        with self._store.reading() as db:
            held = sorted(arrivals.in_inbox(db), key=lambda each: each.way is Way.IMPORT)
        studies: dict[object, list[Arrival]] = {}
        for each in held:
            who = replace(each.tags.identity, sex="") if each.tags else None
            together = each.study_uid or (not each.tags and each.key) or each.number
            studies.setdefault((each.way, together, who), []).append(each)
        if studies:
            self._look(audit.Action.VIEWED, "inbox")
        return list(studies.values())

    def last_arrival(self) -> int:
        """It changes when a file comes or is dealt with, so that a screen knows to refresh."""
        with self._store.reading() as db:
            return arrivals.digest(db)

    def preview(self, arrival: Arrival) -> Pixels | None:
        self._look(audit.Action.VIEWED, f"file:{arrival.number}")
        with suppress(UnreadablePhotoError, StaleError):
            with self._store.reading() as db:
                file = arrivals.file_of(db, arrival)
            return load_retina(file, 160).crop(160)
        return None

    def assign(self, eyes: Mapping[Arrival, Eye], patient_id: str) -> Visit:
        """Screen these as this patient's. To overrule their tags takes the right to correct."""
        if not eyes:
            raise RecordsError(_("choose the eye of at least one photograph"))
        self._actor(None)
        overruled = receiving.overrules_tags(self._store, eyes, patient_id)
        actor = self._actor(Right.CORRECT if overruled else None)
        visit = receiving.assign(self._screener(), self._store, eyes, patient_id, actor)
        files = ",".join(str(each.number) for each in eyes)
        said = f"visit:{visit.id} given file:{files}" + " against the tags" * overruled
        audit.note(self._store, actor, audit.Action.CHANGED, said)
        return visit

    def discard(self, seen: Sequence[Arrival]) -> None:
        actor = self._actor(None)

        def delete() -> None:
            with outcomes.transaction(self._store, actor) as db:
                arrivals.discard(db, seen, actor)

        self._store.even_if_full(delete)

    def outbox(self) -> Outbox:
        self._actor(None)
        return outbox.state(self._store)

    def count_outbox_problems(self) -> int:
        self._actor(None)
        return outbox.count_problems(self._store)

    def try_again(self) -> None:
        outbox.try_again(self._store, self._actor(None))

    def mark_refiled(self, seen: Misfiled) -> None:
        outbox.mark_refiled(self._store, seen, self._actor(Right.CORRECT))

    def confirm_patient(self, seen: Unsent) -> None:
        outbox.confirm_patient(self._store, seen, self._actor(Right.CORRECT))

    def forget_peer(self, target: Target) -> None:
        outbox.forget_target(self._store, target, self._actor(Right.ADMINISTER))

    def copies_elsewhere(self, patient_id: str) -> list[str]:
        """What an admin who erases this patient must have removed by others."""
        self._actor(Right.ADMINISTER)
        text = _(
            "The {target} still has their results, under patient {id}. Have them removed there."
        )
        return [
            text.format(target=t.label, id=under)
            for t, under in outbox.copies_of(self._store, patient_id)
        ]

    def mark_removed(self, number: int) -> None:
        outbox.mark_removed(self._store, number, self._actor(Right.ADMINISTER))
