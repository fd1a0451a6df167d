"""The day on which each piece of upkeep was last done."""

import sqlite3
from datetime import date
from enum import StrEnum


class Chore(StrEnum):
    BACKUP = "backup"
    DAMAGE_FOUND = "damage found"  # by the last backup
    RECOVERY_KEY_KEPT = "recovery key kept"
    RETENTION = "retention"
    RETENTION_UP_TO = "retention up to"


def day_of(db: sqlite3.Connection, chore: Chore) -> date | None:
    row = db.execute("SELECT day FROM upkeep WHERE name = ?", (chore,)).fetchone()
    return date.fromisoformat(row[0]) if row else None


def note(db: sqlite3.Connection, chore: Chore, day: date | None) -> None:
    db.execute("DELETE FROM upkeep WHERE name = ?", (chore,))
    if day:
        db.execute("INSERT INTO upkeep VALUES (?, ?)", (chore, day.isoformat()))
