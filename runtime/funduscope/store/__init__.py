"""The records folder, and transactions that cover its database and its files together.

A mark is made before files are touched, and settled after the commit or after a crash: if the
database has the visit its files stay, and otherwise they go.
"""

import os
import re
import shutil
import sqlite3
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from filelock import FileLock

from funduscope.errors import DamagedError, RecordsError, UnwritableError, one_line
from funduscope.locale import _
from funduscope.store import database, keys, layout, schema, upgrade
from funduscope.store.disk import make_private_folder, open_private, sync_folder, write_private
from funduscope.store.keys import Key, KeyFile
from funduscope.system.storage import sha256

_RESERVE = 2**20  # bytes
T = TypeVar("T")


class Store:
    """Threads and processes may share a store: each transaction has a connection to itself."""

    def __init__(
        self, folder: Path | None = None, create: bool = True, *, secret: str | None = None
    ) -> None:
        """Records of an older format are migrated.

        A login that does not hold their key needs a `secret`, once: the recovery key, or an
        admin's password.
        """
        self.folder = (folder or layout.default_folder()).absolute()
        self.database = self.folder / layout.DATABASE
        self._marks = self.folder / "unsettled"
        # A connection is kept for the next transaction, which then need not decrypt its pages.
        self._spare: deque[tuple[object, database.Connection]] = deque(maxlen=1)
        layout.check_place(self.folder)
        with database.explained(self.database):
            if self._is_lost():
                self._make_folder(create)
            if not self._open(secret):
                with self.locked():
                    self._bring_up_to_date(secret)
        upgrade.expire_copies(self.folder)
        self.settle()
        self._fill_reserve()

    def _is_lost(self) -> bool:
        return not self.database.is_file() or self.database.stat().st_size == 0

    def _make_folder(self, create: bool) -> None:
        if any(self.folder.glob(f"{layout.RESTORING_PREFIX}*")):
            raise RecordsError(
                f"{self.folder}: a restore is unfinished; run `funduscope records restore` again"
            )
        if (self.folder / "visits").exists():  # a new one would have no accounts either
            raise RecordsError(
                f"{self.database}: missing or empty; restore a backup into a new folder"
            )
        if not (create or self.database.is_file()):
            raise RecordsError(f"{self.folder}: no records here; check --data-dir")
        make_private_folder(self.folder)
        if not any(self.folder.iterdir()):  # a folder with other uses keeps its access
            self.folder.chmod(0o700)

    def _open(self, secret: str | None) -> bool:
        """Find the key, and say whether the records are ready for use."""
        if self._is_lost():
            return False
        if database.opens_with(self.database, None):
            with closing(database.connect(self.database, None)) as db:
                schema.is_current(db, self.database)
            return False
        file = KeyFile.of(self.folder)
        self.key = keys.find_key(file, secret, self.folder)
        if file is None and not database.opens_with(self.database, self.key):
            raise keys.wrong_key(self.folder)
        with self.reading() as db:
            current = schema.is_current(db, self.database)
        keys.hold(self.key)
        if current:
            with suppress(RecordsError):  # the disk may be full, or only for reading
                self.share_key()
        return current and not (self.folder / layout.ENCRYPTING).exists()

    def _bring_up_to_date(self, secret: str | None) -> None:
        if self._open(secret):  # another process did it while this one waited
            return
        if self._is_lost():
            self.key = Key.new()
            upgrade.create(self.folder, self.key)
        elif database.opens_with(self.database, None):
            begun = any(self.folder.glob(f"visits/*/*/*{layout.ENCRYPTED}"))
            file = KeyFile.of(self.folder)
            self.key = keys.find_key(file, secret, self.folder) if begun else Key.new()
            upgrade.upgrade(self.folder, None, self.key)
        else:
            with self.reading() as db:
                current = schema.is_current(db, self.database)
            if not current:
                self.close()
                upgrade.upgrade(self.folder, self.key, self.key)
        if (self.folder / layout.ENCRYPTING).exists():
            upgrade.finish_encrypting(self.folder, self.key)

    def locked(self) -> FileLock:
        """For an upgrade or a backup, of which there is one at a time."""
        return FileLock(self.folder / layout.LOCK, mode=0o600)

    def close(self) -> None:
        """Let go of the files until the next use. Windows cannot move or delete them before."""
        with suppress(IndexError):
            self._spare.pop()[1].close()

    def share_key(self) -> None:
        """Let the admins' passwords open the key, as they are now."""
        with self.reading() as db:  # while it lasts, no change to them can be committed
            keys.write_key_file(self.folder, self.key, schema.key_holders(db))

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

    def copy_database(self, path: Path) -> None:
        """As it is at one instant, whoever else is using it, and with the same key."""
        with self.connection() as db, closing(database.create(path, self.key)) as copy:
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
        with database.explained(self.database):
            # A connection outlives neither its file nor a fork.
            origin, db = (self.database.stat().st_ino, os.getpid()), None
            with suppress(IndexError):
                spare = self._spare.pop()
                db = spare[1] if spare[0] == origin else None
            db = db or database.connect(self.database, self.key)
            try:
                yield db
                db.finish()
            except BaseException:
                db.close()
                raise
            self._spare.append((origin, db))

    def visit_folder(self, visit_id: str) -> Path:
        if not re.fullmatch(r"[0-9a-f]{32}", visit_id):
            raise RecordsError(f"{visit_id}: not a visit's ID")
        return self.folder / "visits" / visit_id[:2] / visit_id

    def file_path(self, visit_id: str, name: str) -> Path:
        return self.visit_folder(visit_id) / f"{name}{layout.ENCRYPTED}"

    def read_file(self, visit_id: str, name: str, checksum: str) -> bytes:
        path = self.file_path(visit_id, name)
        try:
            with suppress(DamagedError):
                if sha256(data := self.key.decrypt(path.read_bytes())) == checksum:
                    return data
        except OSError as error:
            raise RecordsError(f"{path}: {one_line(error)}") from error
        raise RecordsError(_("{path}: it has changed since it was saved").format(path=path))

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
            write_private(self.file_path(visit_id, name), self.key.encrypt(data))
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
        with database.explained(self.database):
            layout.remove_snapshots(self.folder, upgrades_too)


@contextmanager
def throwaway_store() -> Iterator[Store]:
    """For a trial. Neither it nor its key is left behind."""
    with TemporaryDirectory() as folder, closing(Store(Path(folder))) as store:
        try:
            yield store
        finally:
            keys.forget(store.key)
