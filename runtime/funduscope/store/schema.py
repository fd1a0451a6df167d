"""Which databases are ours."""

import sqlite3
from pathlib import Path

from funduscope.errors import RecordsError

APPLICATION_ID = 0x46554E44  # "FUND"
FORMAT = 4
"""The number of migrations."""


def is_current(db: sqlite3.Connection, file: Path) -> bool:
    """Whether no migration is due. It only reads, and raises if the file is not ours to change."""
    version = db.execute("PRAGMA user_version").fetchone()[0]
    ours = db.execute("PRAGMA application_id").fetchone()[0] == APPLICATION_ID
    if not ours and (version or db.execute("SELECT 1 FROM sqlite_master").fetchone()):
        raise RecordsError(f"{file}: another program's database")
    if version > FORMAT:
        raise RecordsError(
            f"{file}: records format {version}, but this Funduscope reads up to {FORMAT}; "
            "upgrade Funduscope"
        )
    return bool(version == FORMAT)


def copy_marks(source: sqlite3.Connection, target: sqlite3.Connection) -> None:
    """What `is_current` reads, and a copy of the tables leaves out."""
    for mark in ("user_version", "application_id"):
        target.execute(f"PRAGMA {mark} = {source.execute(f'PRAGMA {mark}').fetchone()[0]}")


def key_holders(db: sqlite3.Connection) -> list[str]:
    """The hashes of the passwords that open the key."""
    return [hashed for (hashed,) in db.execute("SELECT password_hash FROM key_holders")]
