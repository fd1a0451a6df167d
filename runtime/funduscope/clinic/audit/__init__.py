"""Who did what. Entries hold opaque IDs only, so erasing a patient leaves nothing personal here."""

import getpass
import logging
import sqlite3
from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

from funduscope.errors import UnwritableError
from funduscope.records.visit import now
from funduscope.store import Store
from funduscope.system.storage import sha256

log = logging.getLogger("funduscope")

KIOSK = "kiosk"
"""The actor while there are no accounts."""
SERVICE = "service"
"""The actor for what is screened and sent with nobody at the desk."""


class Action(StrEnum):
    SCREENED = "screened"
    VIEWED = "viewed"
    SEARCHED = "searched"
    SIGNED = "signed"
    TOLD = "told_patient"
    CHANGED = "changed"
    EXPORTED = "exported"
    ERASED = "erased"
    LOGGED_IN = "logged_in"
    LOGIN_FAILED = "login_failed"
    BACKED_UP = "backed_up"
    RESTORED = "restored"
    LOGGED_OUT = "logged_out"
    LOCKED = "locked"
    DISCARDED = "discarded"
    RECEIVED = "received"
    REFUSED = "refused"


class Entry(NamedTuple):
    time: str
    actor: str  # an account's login, where the log has its ID
    action: str
    subject: str


def system_user() -> str:
    """The actor on the command line."""
    try:
        return f"system:{getpass.getuser()}"
    except (OSError, KeyError):
        return "system"


def append(db: sqlite3.Connection, actor: str, action: Action, subject: str) -> None:
    """Add an entry within the transaction that it describes."""
    last = db.execute("SELECT chain FROM audit ORDER BY number DESC LIMIT 1").fetchone()
    entry = Entry(now().isoformat(), actor, action.value, subject)
    db.execute(
        "INSERT INTO audit (time, actor, action, subject, chain) VALUES (?, ?, ?, ?, ?)",
        (*entry, _link(last[0] if last else "", entry)),
    )


def note(store: Store, actor: str, action: Action, subject: str) -> None:
    with store.writing() as db:
        append(db, actor, action, subject)


def note_if_possible(store: Store, actor: str, action: Action, subject: str) -> None:
    """For reading and locking, which a full disk must not stop."""
    try:
        note(store, actor, action, subject)
    except UnwritableError:
        log.warning("%s: its disk takes no more, so the audit log lacks an entry", store.folder)


def last_change(store: Store) -> int:
    """It rises whenever a stored visit, patient, account or setting changes."""
    with store.reading() as db:
        row = db.execute(
            """SELECT number FROM audit WHERE action IN (?, ?, ?, ?) OR action = ? AND actor = ?
            OR actor GLOB 'clinic:*'
            ORDER BY number DESC""",
            (Action.CHANGED, Action.ERASED, Action.SIGNED, Action.TOLD, Action.SCREENED, SERVICE),
        ).fetchone()
    return int(row[0]) if row else 0


def entries(store: Store, latest: int | None = None) -> list[Entry]:
    """Oldest first."""
    with store.reading() as db:
        rows = db.execute(
            """SELECT time, coalesce(login, actor), action, subject
            FROM audit LEFT JOIN accounts ON accounts.id = actor ORDER BY number DESC LIMIT ?""",
            (-1 if latest is None else latest,),
        )
        return [Entry(*row) for row in rows][::-1]


def broken_links(db: sqlite3.Connection) -> Iterator[str]:
    """Where the log was edited. Someone who can write the file could also rebuild the chain."""
    previous, last = "", 0
    for number, *fields, chain in db.execute("SELECT * FROM audit ORDER BY number"):
        if chain != _link(previous, Entry(*fields)):
            yield f"audit entry {number}: it was changed, or the one before it removed"
        previous, last = chain, number
    written = db.execute("SELECT seq FROM sqlite_sequence WHERE name = 'audit'").fetchone()
    if written and written[0] != last:
        yield f"audit entry {last}: the entries after it were removed"


def _link(previous: str, entry: Entry) -> str:
    return sha256("\n".join((previous, *entry)).encode())
