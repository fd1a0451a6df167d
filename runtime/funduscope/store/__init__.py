"""The records folder, and transactions that cover its database and its files together.

records.sqlite      everything but saved pictures
visits/ab/abcd.../  one visit's original photographs and crops, which never change
unsettled/abcd...   an empty mark for a visit whose files are being written or erased
reserve             room that is given up when the disk is full
before-upgrade/     the database as it was before a migration, for a while

A mark is made before files are touched, and settled after the commit or after a crash: if the
database has the visit its files stay, and otherwise they go.
"""

import errno
import logging
import math
import os
import re
import shutil
import sqlite3
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakSet

import platformdirs

from funduscope.errors import RecordsError, UnwritableError, one_line
from funduscope.locale import _
from funduscope.store import schema
from funduscope.system.network_shares import is_on_share
from funduscope.system.storage import make_private, scratch_folder, sync

log = logging.getLogger("funduscope")

DATABASE = "records.sqlite"
SNAPSHOT_PREFIX = ".backup-"
RESTORING_PREFIX = ".restore-"
BEFORE_UPGRADE = "before-upgrade"
UPGRADE_COPY_KEPT_FOR = timedelta(days=30)
OLDEST_SQLITE = (3, 31)  # for '$[#]' in a JSON path. Use nothing newer: RHEL 9 has only 3.34.
_BUSY_SECONDS = 60
_RESERVE = 2**20  # bytes
T = TypeVar("T")
_NO_WRITING = (sqlite3.SQLITE_IOERR_WRITE, sqlite3.SQLITE_IOERR_FSYNC, sqlite3.SQLITE_CANTOPEN)


def default_folder() -> Path:
    return platformdirs.user_data_path("funduscope", False)


def check_place(folder: Path) -> None:
    """Raise if records cannot safely be kept in this folder, on this computer."""
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        raise RecordsError(
            f"this Python has SQLite {sqlite3.sqlite_version}, and the records need "
            f"{'.'.join(map(str, OLDEST_SQLITE))} or later; install a newer Python"
        )
    if is_on_share(folder):  # SQLite rests on file locks, which shares do not keep reliably
        raise RecordsError(
            f"{folder}: records on a network share can be corrupted; give --data-dir a folder on "
            "this computer, and copy any records there. Backups may go to a share"
        )


def open_private(path: str | Path, flags: int) -> int:
    """An opener for files that only their owner may read."""
    return os.open(path, flags, 0o600)


def make_private_folder(folder: Path) -> None:
    if not folder.is_dir():
        make_private_folder(folder.parent)
        make_private(folder)
        sync_folder(folder.parent)


def sync_folder(folder: Path) -> None:
    """Make a folder's new entries survive a power cut."""
    if sys.platform != "win32":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            sync(descriptor)
        finally:
            os.close(descriptor)


class _Connection(sqlite3.Connection):
    """Closing it ends its queries. One left half read, as by an error, would keep its lock."""

    @cached_property
    def _queries(self) -> WeakSet[sqlite3.Cursor]:
        return WeakSet()

    def execute(self, sql: str, parameters: Any = (), /) -> sqlite3.Cursor:
        self._queries.add(cursor := super().execute(sql, parameters))
        return cursor

    def close(self) -> None:
        while self._queries:
            self._queries.pop().close()
        super().close()


class Store:
    """Threads and processes may share a store: each transaction has its own connection."""

    def __init__(
        self, folder: Path | None = None, create: bool = True, *, back_up_first: bool = True
    ) -> None:
        """Records of an older format are migrated, and by default backed up first."""
        self.folder = (folder or default_folder()).absolute()
        self.database = self.folder / DATABASE
        self._marks = self.folder / "unsettled"
        self._before_upgrade = self.folder / BEFORE_UPGRADE
        check_place(self.folder)
        lost = not self.database.is_file() or self.database.stat().st_size == 0
        if lost and any(self.folder.glob(f"{RESTORING_PREFIX}*")):
            raise RecordsError(
                f"{self.folder}: a restore is unfinished; run `funduscope records restore` again"
            )
        if lost and (self.folder / "visits").exists():  # a new one would have no accounts either
            raise RecordsError(
                f"{self.database}: missing or empty; restore a backup into a new folder"
            )
        if not self.database.is_file():
            if not create:
                raise RecordsError(f"{self.folder}: no records here; check --data-dir")
            with self._explained():
                make_private_folder(self.folder)
                if not any(self.folder.iterdir()):  # a folder with other uses keeps its access
                    self.folder.chmod(0o700)
                os.close(open_private(self.database, os.O_CREAT | os.O_WRONLY))
        with self.reading() as db:
            current = schema.is_current(db, self.database)
        if not current:
            self._migrate(back_up_first)
        self._expire_upgrade_copies()
        self.settle()
        self._fill_reserve()

    def even_if_full(self, change: Callable[[], T]) -> T:
        """For a small change that must be made, such as a login or the record of a refusal."""
        try:
            return change()
        except UnwritableError:
            (self.folder / "reserve").unlink(missing_ok=True)
            return change()
        finally:
            self._fill_reserve()

    def _fill_reserve(self) -> None:
        """With as much as there is room for. Zeros might take none."""
        with suppress(OSError), open(self.folder / "reserve", "ab", 0, opener=open_private) as file:
            while (lacking := _RESERVE - file.tell()) > 0:
                file.write(os.urandom(min(lacking, 2**16)))

    def _migrate(self, back_up_first: bool) -> None:
        """A migration changes no photograph, so the database alone is copied first."""
        from funduscope.clinic.migrations import migrate  # which knows every subject

        copy = None
        with ExitStack() as on_failure:
            with self.writing() as db:
                version = db.execute("PRAGMA user_version").fetchone()[0]
                # Another process may have migrated them while this one waited.
                if back_up_first and version and not schema.is_current(db, self.database):
                    copy = self._before_upgrade / f"format-{version}.sqlite"
                    # The old version would go on with the records, and its erasures miss the copy.
                    on_failure.callback(copy.unlink, missing_ok=True)
                    self._keep_copy(copy)
                migrate(db)
            on_failure.pop_all()
        if copy:
            log.info(
                "The records are upgraded. %s holds them as they were, for %d days or until a "
                "patient is erased.",
                *(copy, UPGRADE_COPY_KEPT_FOR.days),
            )

    def _keep_copy(self, copy: Path) -> None:
        try:
            with self._explained(), scratch_folder(self.folder, SNAPSHOT_PREFIX) as scratch:
                self.copy_database(scratch / DATABASE)
                make_private_folder(copy.parent)
                (scratch / DATABASE).replace(copy)
                sync_folder(copy.parent)
        except UnwritableError as error:
            needed = 2 * self.database.stat().st_size / 1e6  # the copy, and the migration's journal
            raise UnwritableError(
                f"{self.folder}: no room to back the records up before upgrading them, so they are "
                f"unchanged; free {math.ceil(needed)} MB and start again"
            ) from error

    def _expire_upgrade_copies(self) -> None:
        for copy in self._before_upgrade.glob("*"):
            with suppress(OSError):  # the records may be on a disk that can only be read
                if time.time() - copy.stat().st_mtime > UPGRADE_COPY_KEPT_FOR.total_seconds():
                    copy.unlink()

    def copy_database(self, path: Path) -> None:
        """As it is at one instant, whoever else is using it."""
        os.close(open_private(path, os.O_CREAT | os.O_WRONLY))
        with self.connection() as db, closing(sqlite3.connect(path)) as copy:
            db.backup(copy)

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        with self.connection() as db:
            db.execute("BEGIN")
            yield db

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """One writer at a time. An exception undoes everything."""
        with self.connection() as db:
            db.execute("BEGIN IMMEDIATE")
            schema.is_current(db, self.database)  # a newer Funduscope may have migrated it since
            yield db
            db.execute("COMMIT")

    @contextmanager
    def connection(self) -> Iterator[sqlite3.Connection]:
        address = f"{self.database.as_uri()}?mode=rw"  # a lost database must not come back empty
        with (
            self._explained(),
            closing(
                sqlite3.connect(
                    address, _BUSY_SECONDS, isolation_level=None, factory=_Connection, uri=True
                )
            ) as db,
        ):
            db.row_factory = sqlite3.Row
            for setting in (
                "foreign_keys = ON",
                "synchronous = EXTRA",
                "fullfsync = ON",
                "secure_delete = ON",
            ):
                db.execute(f"PRAGMA {setting}")
            yield db

    def visit_folder(self, visit_id: str) -> Path:
        if not re.fullmatch(r"[0-9a-f]{32}", visit_id):
            raise RecordsError(f"{visit_id}: not a visit's ID")
        return self.folder / "visits" / visit_id[:2] / visit_id

    def mark(self, visit_id: str) -> None:
        """Inside `writing`, before the visit's files are written or its rows deleted."""
        make_private_folder(self._marks)
        os.close(
            open_private(self._marks / self.visit_folder(visit_id).name, os.O_CREAT | os.O_WRONLY)
        )
        sync_folder(self._marks)

    def write_files(self, visit_id: str, files: Mapping[str, bytes]) -> None:
        """Inside `writing`, so that no other process settles the mark meanwhile."""
        self.mark(visit_id)
        folder = self.visit_folder(visit_id)
        make_private_folder(folder)
        for name, data in files.items():
            with open(folder / name, "wb", opener=open_private) as file:
                file.write(data)
                file.flush()
                sync(file.fileno())
        sync_folder(folder)

    def settle(self) -> None:
        """Remove the files of visits that were never committed, or have been erased."""
        if not any(self._marks.glob("?" * 32)):
            return
        with self.writing() as db:
            for mark in list(self._marks.glob("?" * 32)):
                if not db.execute("SELECT 1 FROM visits WHERE id = ?", (mark.name,)).fetchone():
                    with suppress(FileNotFoundError):
                        shutil.rmtree(self.visit_folder(mark.name))
                mark.unlink()

    def remove_snapshots(self, upgrades_too: bool = True) -> None:
        """The database's copies: those that killed backups left, and those from before upgrades."""
        with self._explained():
            for folder in self.folder.glob(f"{SNAPSHOT_PREFIX}*"):
                shutil.rmtree(folder)
            if upgrades_too and self._before_upgrade.exists():
                shutil.rmtree(self._before_upgrade)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL or (
                getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
            ):
                line = _(
                    "{folder}: the disk is full, so nothing was saved; "
                    "free some space and try again"
                )
                raise UnwritableError(line.format(folder=self.folder)) from error
            subject = getattr(error, "filename", None) or self.database
            refused = getattr(error, "sqlite_errorcode", None) in _NO_WRITING
            kind = UnwritableError if refused else RecordsError
            raise kind(f"{subject}: {one_line(error)}") from error
