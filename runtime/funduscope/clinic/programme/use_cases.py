"""The use cases of a programme."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path
from typing import Any

from funduscope.clinic import audit
from funduscope.clinic.accounts.roles import Right
from funduscope.clinic.programme import at_clinic, membership, syncing
from funduscope.clinic.programme.syncing import WAITING, Place, Synced
from funduscope.errors import RecordsError
from funduscope.records.visit import Review
from funduscope.store import Store
from funduscope.system.storage import write_atomically


@dataclass(frozen=True)
class Link:
    """How things stand with the centre, or with one clinic."""

    name: str
    is_centre: bool
    revoked: bool
    heard: datetime | None
    waiting: int  # visits or grades with no receipt
    since: datetime | None  # when the oldest of them began to wait


@dataclass(frozen=True)
class Programme:
    """Part of a `Clinic`. `_actor` checks its login and a right."""

    _store: Store
    _actor: Callable[[Right | None], str]

    def invite(self, name: str, out: Path | None = None) -> bytes:
        """The file is secret, for that clinic alone, and cannot be made again."""
        actor = self._actor(Right.ADMINISTER)
        if out and out.exists():
            raise RecordsError(f"{out}: already exists; choose another name")
        with self._store.writing() as db:
            data = membership.invite(db, name, actor).model_dump_json(indent=2).encode()
            if out:
                write_atomically(out, data, private=True)
        return data

    def join(self, name: str, data: bytes) -> str:
        """With an invitation file. Returns what the centre calls this clinic."""
        actor = self._actor(Right.ADMINISTER)
        with self._store.writing() as db:
            return membership.join(db, name, data, actor).clinic_name

    def revoke(self, name: str) -> None:
        actor = self._actor(Right.ADMINISTER)
        with self._store.writing() as db:
            membership.revoke(db, name, actor)

    def sync(self, place: Place, resend: bool = False) -> Synced:
        """Anybody may, as only the other end can read what is left there."""
        self._actor(Right.ADMINISTER if resend else None)
        return syncing.sync(self._store, place, resend)

    def links(self) -> list[Link]:
        self._actor(None)
        query = (
            f"SELECT count(*), min(since) FROM outgoing WHERE peer = ? AND {WAITING} AND key != ''"
        )
        found = []
        with self._store.reading() as db:
            for peer in membership.peers(db):
                count, since = db.execute(query, (peer.id,)).fetchone()
                roles = bool(peer.is_centre), bool(peer.revoked)
                found.append(Link(peer.name, *roles, _when(peer.heard), count, _when(since)))
        return found

    def held_grades(self) -> dict[str, Review]:
        """By visit: the centre's grades that were made before it changed, and so not applied."""
        self._actor(None)
        with self._store.reading() as db:
            return at_clinic.held_grades(db)

    def report(self, since: date | None = None, until: date | None = None) -> dict[str, Any]:
        from funduscope.clinic.programme.figures import figures  # SciPy is slow to import

        actor = self._actor(Right.EXPORT)
        with self._store.reading() as db:
            found = figures(db, since, until)
        audit.note_if_possible(self._store, actor, audit.Action.EXPORTED, "report")
        return found


def _when(seconds: float | None) -> datetime | None:
    return (
        None
        if seconds is None
        else datetime.fromtimestamp(seconds).astimezone().replace(microsecond=0)
    )
