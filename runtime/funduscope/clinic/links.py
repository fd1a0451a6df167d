"""The use cases that join the clinic to the hospital: connections, the inbox and the outbox."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

from funduscope.clinic import receiving
from funduscope.clinical import Eye
from funduscope.errors import RecordsError, UnreadablePhotoError
from funduscope.locale import _
from funduscope.photo.decode import decode
from funduscope.records import archive, arrivals, audit, connections, history, outbox
from funduscope.records.arrivals import Arrival
from funduscope.records.connections import LABELS, Connections
from funduscope.records.order import Appointment
from funduscope.records.outbox import Misfiled, Outbox
from funduscope.records.patient import id_key
from funduscope.records.roles import Right
from funduscope.records.store import Store
from funduscope.records.visit import Visit
from funduscope.screener import Screener
from funduscope.system.arrays import Pixels

__all__ = ["LABELS", "Arrival", "Connections", "Links", "Misfiled", "Outbox"]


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
        """Without those whose visit was saved today."""
        self._look(audit.Action.VIEWED, "worklist")
        today = history.matching_ids(self._store, history.Query(since=date.today()))
        seen = {
            (id_key(visit.patient.id), visit.order.accession if visit.order else "")
            for visit in archive.load_each(self._store, today)
            if visit.photographed == date.today()  # and not an old study that was stored today
        }
        return [
            each
            for each in worklist
            if not seen & {(id_key(each.patient.id), n) for n in ("", each.order.accession)}
        ]

    def inbox(self) -> list[list[Arrival]]:
        """What could not be assigned, study by study."""
        self._actor(None)
        studies: dict[object, list[Arrival]] = {}
        for each in (each for each in arrivals.unsettled(self._store) if each.held):
            whose = replace(each.tags.identity, sex="")
            studies.setdefault((each.tags.study_uid or each.number, whose), []).append(each)
        if studies:
            self._look(audit.Action.VIEWED, "inbox")
        return list(studies.values())

    def last_arrival(self) -> int:
        """It changes when a file comes or is dealt with, so that a screen knows to refresh."""
        return hash(tuple(arrivals.unsettled(self._store)))

    def preview(self, arrival: Arrival) -> Pixels | None:
        self._look(audit.Action.VIEWED, f"file:{arrival.number}")
        try:
            return decode(arrivals.file_of(self._store, arrival), 160).pixels
        except UnreadablePhotoError:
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
        actor, screener = self._actor(None), self._screener()
        arrivals.discard(self._store, seen, actor)
        receiving.release(screener, self._store, seen, actor)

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
