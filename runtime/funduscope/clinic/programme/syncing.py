"""Take what waits in a place, and leave there what has no receipt.

A reader commits a packet, leaves its receipt, and only then deletes it. A writer sends again
whatever has no receipt and is no longer there. So a kill, a loss or a repeat does no harm.
"""

import json
import sqlite3
import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

from pydantic import TypeAdapter, ValidationError

from funduscope.clinic import audit
from funduscope.clinic.patients import erasure
from funduscope.clinic.programme import at_centre, at_clinic, membership, packets
from funduscope.clinic.programme.membership import Identity, Peer
from funduscope.clinic.programme.packets import Kind, Letter, PacketError, Stamp
from funduscope.clinic.programme.states import Counts, GradeState, SettingsState, VisitState
from funduscope.clinic.visits import archive
from funduscope.errors import RecordsError, UnwritableError, one_line
from funduscope.locale import _
from funduscope.photo.files.source import printable
from funduscope.records.patient import Record
from funduscope.records.visit import new_id
from funduscope.store import Store
from funduscope.system.storage import sha256

WAITING = "(stale OR receipted < revision)"
_RECEIPTS_AT_ONCE = 500
_VISIT: TypeAdapter[VisitState | None] = TypeAdapter(VisitState | None)
_GRADE: TypeAdapter[GradeState | None] = TypeAdapter(GradeState | None)


class Place(Protocol):
    def sizes(self, folder: str) -> dict[str, int]:
        """Of the packets in it, by path."""

    def read(self, path: str) -> bytes | None:
        """None if it has gone."""

    def write(self, path: str, data: bytes) -> None: ...

    def delete(self, path: str) -> None: ...


@dataclass
class Synced:
    sent: Counter[str] = field(default_factory=Counter)  # by kind, as is `received`
    received: Counter[str] = field(default_factory=Counter)
    bytes_sent: int = 0
    refused: list[str] = field(default_factory=list)  # a line for each packet
    faults: list[str] = field(default_factory=list)  # a line for each other trouble
    held: list[str] = field(default_factory=list)  # visits whose grade is of an earlier state
    erased: int = 0

    def __str__(self) -> str:
        line = _(
            "Visits and grades sent: {sent}. Received: {received}. Packets refused: {refused}."
        )
        sent, received = (each["visit"] + each["grade"] for each in (self.sent, self.received))
        return line.format(sent=sent, received=received, refused=len(self.refused))


def sync(store: Store, place: Place, resend: bool = False) -> Synced:
    with store.writing() as db:
        if (own := membership.identity(db)) is None:
            raise RecordsError(_("this is in no programme; join a centre, or invite a clinic"))
        peers, site = membership.peers(db), db.execute("SELECT urn FROM site").fetchone()[0]
        if resend:
            db.execute("UPDATE outgoing SET stale = 1, digest = '', files = '', files_there = ''")
        db.execute(
            """INSERT INTO outgoing (peer, kind, key)
            SELECT id, CASE WHEN is_centre THEN 'counts' ELSE 'settings' END, '' FROM peers WHERE 1
            ON CONFLICT DO UPDATE SET stale = 1"""
        )
    done = Synced()
    try:
        for peer in peers:
            link = _Link(store, place, own, peer, site, done)
            link.take()
            if not peer.revoked:
                link.leave()
    finally:
        if done.erased:
            erasure.purge(store)
        store.settle()
    return done


@dataclass
class _Link:
    store: Store
    place: Place
    own: Identity
    peer: Peer
    site: str
    done: Synced

    def _folder(self, sender: str, reader: str) -> str:
        return f"funduscope/{reader}/{sender}"

    def take(self) -> None:
        waiting = sorted(self.place.sizes(self._folder(self.peer.id, self.own.id)).items())
        for start in range(0, len(waiting), _RECEIPTS_AT_ONCE):
            batch = waiting[start : start + _RECEIPTS_AT_ONCE]
            if receipts := [stamp for path, size in batch if (stamp := self._take(path, size))]:
                self._write(self._new_path(), b"null", {}, receipts=receipts)
            for path, _size in batch:
                self.place.delete(path)

    def _take(self, path: str, size: int) -> Stamp | None:
        """What to give a receipt for."""
        try:
            if self.peer.revoked:
                raise PacketError(_("{name} is revoked").format(name=self.peer.name))
            if size > packets.MAX_BYTES:
                raise packets.too_large()
            if (packet := self.place.read(path)) is None:
                return None
            letter, state, files = packets.unseal(self.own, self.peer, packet)
            with self.store.writing() as db:
                return self._enter(db, letter, state, files)
        except UnwritableError:
            raise
        except (RecordsError, ValidationError) as error:
            name = printable(path.rpartition("/")[2])
            self.done.refused.append(f"{self.peer.name}, {name}: {one_line(error)}")
            audit.note(self.store, audit.SERVICE, audit.Action.REFUSED, f"packet:{name}")
            return None

    def _enter(
        self, db: sqlite3.Connection, letter: Letter, state: bytes, files: Mapping[str, bytes]
    ) -> Stamp | None:
        peer, stamp = self.peer.id, letter.stamp
        query = "UPDATE peers SET site = ?1, heard = ?2 WHERE id = ?3 AND coalesce(site = ?1, 1)"
        if not db.execute(query, (letter.site, time.time(), peer)).rowcount:
            raise PacketError(_("other records have already used this invitation"))
        db.executemany(
            """UPDATE outgoing SET receipted = revision, files_there = files
            WHERE peer = ? AND kind = ? AND key = ? AND revision = ?""",
            ((peer, each.kind, each.key, each.revision) for each in letter.receipts),
        )
        if stamp is None:
            return None
        own = (peer, stamp.kind, stamp.key, stamp.revision)
        query = "SELECT 1 FROM incoming WHERE peer = ? AND kind = ? AND key = ? AND revision >= ?"
        if not db.execute(query, own).fetchone():
            if not self._apply(db, stamp, state, files):
                self.done.held.append(stamp.key)
                return None
            db.execute("REPLACE INTO incoming VALUES (?, ?, ?, ?)", own)
            self.done.received[stamp.kind] += 1
        return stamp

    def _apply(
        self, db: sqlite3.Connection, stamp: Stamp, state: bytes, files: Mapping[str, bytes]
    ) -> bool:
        match stamp.kind, bool(self.peer.is_centre):
            case "visit", False:
                visit = _VISIT.validate_json(state)
                at_centre.take_visit(self.store, db, self.peer, stamp, visit, files)
                self.done.erased += visit is None
            case "counts", False:
                counts = Counts.model_validate_json(state).model_dump_json()
                db.execute("UPDATE peers SET counts = ? WHERE id = ?", (counts, self.peer.id))
            case "grade", True:
                try:
                    return at_clinic.take_grade(db, stamp.key, _GRADE.validate_json(state))
                except at_clinic.LostVisitError as error:
                    self.done.faults.append(str(error))
            case "settings", True:
                at_clinic.take_settings(db, SettingsState.model_validate_json(state))
            case _:
                raise PacketError(_("its sender may not send that"))
        return True

    def leave(self) -> None:
        there = self.place.sizes(self._folder(self.own.id, self.peer.id))
        with self.store.reading() as db:
            query = f"SELECT rowid, packet, stale FROM outgoing WHERE peer = ? AND {WAITING}"
            rows = db.execute(query, (self.peer.id,)).fetchall()
        for number, packet, stale in rows:
            if stale or packet not in there:
                try:
                    self._leave(number, there)
                except UnwritableError:
                    raise
                except RecordsError as error:  # one damaged visit holds up no other
                    self.done.faults.append(str(error))

    def _leave(self, number: int, there: Mapping[str, int]) -> None:
        with self.store.writing() as db:
            row = db.execute("SELECT * FROM outgoing WHERE rowid = ?", (number,)).fetchone()
            state = _state_of(db, row["kind"], row["key"])
            text = state.model_dump_json().encode() if state else b"null"
            checksums = state.checksums if isinstance(state, VisitState) else {}
            changed, files = sha256(text) != row["digest"], sha256(json.dumps(checksums).encode())
            db.execute("UPDATE outgoing SET stale = 0 WHERE rowid = ?", (number,))
            if row["kind"] == "grade" and not (state or row["revision"]):  # nothing to withdraw
                return
            if not changed and (row["receipted"] >= row["revision"] or row["packet"] in there):
                return
            revision, path = _next_revision(db) if changed else row["revision"], self._new_path()
            db.execute(
                """UPDATE outgoing SET digest = ?, revision = ?, files = ?, packet = ?
                WHERE rowid = ?""",
                (sha256(text), revision, files, path, number),
            )
        if row["packet"] in there:  # it may hold a patient who has been erased
            self.place.delete(row["packet"])
        # A packet that got no receipt may have been refused for lack of them.
        needed = checksums and (files != row["files_there"] or not changed)
        stored = dict(archive.StoredFiles(self.store, row["key"])) if needed else {}
        self._write(
            path, text, stored, stamp=Stamp(kind=row["kind"], key=row["key"], revision=revision)
        )
        self.done.sent[row["kind"]] += 1

    def _new_path(self) -> str:
        return f"{self._folder(self.own.id, self.peer.id)}/{new_id()}.age"

    def _write(self, path: str, state: bytes, files: Mapping[str, bytes], **more: object) -> None:
        if sum(map(len, files.values())) > 0.99 * packets.MAX_BYTES:
            raise RecordsError(f"{more['stamp']}: {packets.too_large()}")
        packet = packets.seal(self.own, self.peer, state, files, site=self.site, **more)
        self.place.write(path, packet)
        self.done.bytes_sent += len(packet)


def _state_of(db: sqlite3.Connection, kind: Kind, key: str) -> Record | None:
    match kind:
        case "visit":
            return at_clinic.visit_state(db, key)
        case "counts":
            return at_clinic.counts(db)
        case "grade":
            return at_centre.grade_state(db, key)
        case "settings":
            return at_centre.settings_state(db)


def _next_revision(db: sqlite3.Connection) -> int:
    """It keeps up with the clock, so that records restored from a backup still count upwards."""
    query = "UPDATE identity SET revision = max(revision + 1, ?) RETURNING revision"
    return int(db.execute(query, (time.time_ns() // 10**6,)).fetchall()[0][0])
