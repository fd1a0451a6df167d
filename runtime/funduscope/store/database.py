"""Connections to a SQLCipher database, and its errors in plain words."""

import errno
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

from funduscope.errors import RecordsError, UnwritableError, one_line
from funduscope.locale import _
from funduscope.store.disk import open_private
from funduscope.store.keys import Key

if TYPE_CHECKING:  # it has the same interface, and no types
    import sqlite3 as driver
else:
    import sqlcipher3 as driver

_BUSY_SECONDS = 60
_NO_WRITING = (sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN)
_SETTINGS = (
    "foreign_keys = ON",
    "synchronous = EXTRA",
    "fullfsync = ON",
    "secure_delete = ON",
    "temp_store = MEMORY",  # temporary files would not be encrypted
    "cache_size = -96000",  # kB, which holds what the lists read of 100,000 visits
)


class Connection(driver.Connection):
    @cached_property
    def _queries(self) -> WeakSet[sqlite3.Cursor]:
        return WeakSet()

    def execute(self, sql: str, parameters: Any = (), /) -> sqlite3.Cursor:
        self._queries.add(cursor := super().execute(sql, parameters))
        return cursor

    def finish(self) -> None:
        """Give up every lock. A query left half read, as by an error, would keep one."""
        while self._queries:
            self._queries.pop().close()
        self.rollback()

    def close(self) -> None:
        self.finish()
        super().close()


def connect(path: Path, key: Key | None) -> Connection:
    """With no key, to a database from before encryption. A lost one does not come back empty."""
    db = driver.connect(
        f"{path.absolute().as_uri()}?mode=rw",
        _BUSY_SECONDS,
        isolation_level=None,
        check_same_thread=False,
        factory=Connection,
        uri=True,
    )
    try:
        db.row_factory = driver.Row
        db.execute("PRAGMA cipher_log_level = NONE")
        if key:
            db.execute(f'PRAGMA key = "{key.for_database}"')
        for setting in _SETTINGS:
            db.execute(f"PRAGMA {setting}")
    except BaseException:
        db.close()
        raise
    return db


def create(path: Path, key: Key) -> Connection:
    os.close(open_private(path, os.O_CREAT | os.O_WRONLY))
    return connect(path, key)


def opens_with(path: Path, key: Key | None) -> bool:
    """SQLite is asked, since to open and close the file ourselves would drop its locks."""
    try:
        with closing(connect(path, key)) as db:
            db.execute("SELECT 1 FROM sqlite_master")
    except driver.DatabaseError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_NOTADB:
            raise
        return False
    return True


def version() -> str:
    with closing(driver.connect(":memory:")) as db:
        return str(db.execute("PRAGMA cipher_version").fetchone()[0].split()[0])


@contextmanager
def explained(database: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, driver.Error) as error:
        code = getattr(error, "sqlite_errorcode", None)
        no_space = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
        if no_space or "disk is full" in str(error):  # `sqlcipher_export` gives no code for it
            line = _(
                "{folder}: the disk is full, so nothing was saved; free some space and try again"
            )
            raise UnwritableError(line.format(folder=database.parent)) from error
        subject = getattr(error, "filename", None) or database
        kind = UnwritableError if code in _NO_WRITING else RecordsError
        raise kind(f"{subject}: {one_line(error)}") from error
