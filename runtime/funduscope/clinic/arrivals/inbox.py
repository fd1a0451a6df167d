"""The use cases of the inbox."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from funduscope.clinic import audit
from funduscope.clinic.accounts.roles import Right
from funduscope.clinic.arrivals import ledger, receiving
from funduscope.clinic.arrivals.arrival import Arrival, Way
from funduscope.clinic.visits import outcomes
from funduscope.clinical import Eye
from funduscope.errors import RecordsError, StaleError, UnreadablePhotoError
from funduscope.locale import _
from funduscope.photo.retina import load_retina
from funduscope.records.visit import Visit
from funduscope.screener import Screener
from funduscope.store import Store
from funduscope.system.arrays import Pixels


@dataclass(frozen=True)
class Inbox:
    """Part of a `Clinic`. `_actor` checks its login and a right, and `_look` audits a view."""

    _store: Store
    _screener: Callable[[], Screener]
    _actor: Callable[[Right | None], str]
    _look: Callable[[audit.Action, str], None]

    def entries(self) -> list[list[Arrival]]:
        """What could not be assigned or was refused, patient by patient. Imports come last."""
        self._actor(None)
        with self._store.reading() as db:
            held = sorted(ledger.in_inbox(db), key=lambda each: each.way is Way.IMPORT)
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
            return ledger.digest(db)

    def preview(self, arrival: Arrival) -> Pixels | None:
        self._look(audit.Action.VIEWED, f"file:{arrival.number}")
        with suppress(UnreadablePhotoError, StaleError):
            with self._store.reading() as db:
                file = ledger.file_of(db, arrival)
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
                ledger.discard(db, seen, actor)

        self._store.even_if_full(delete)
