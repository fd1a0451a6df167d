"""Make a records folder, or bring an older one up to date and encrypt it.

The new database is built beside the old, and takes its place in one step. Until then the old
version still opens the records. From then on the photographs are encrypted one by one, which
needs no room for two of each, and every start takes that up again until it is done.
"""

import logging
import math
import shutil
import sqlite3
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from datetime import timedelta
from pathlib import Path

from funduscope.errors import UnwritableError
from funduscope.store import database, keys, schema
from funduscope.store.disk import make_private_folder, sync_folder, write_private
from funduscope.store.keys import Key
from funduscope.store.layout import (
    BEFORE_UPGRADE,
    DATABASE,
    ENCRYPTED,
    ENCRYPTING,
    RESTORING_PREFIX,
    SNAPSHOT_PREFIX,
    remove_snapshots,
)
from funduscope.system.progress import track
from funduscope.system.storage import scratch_folder

log = logging.getLogger("funduscope")

COPY_KEPT_FOR = timedelta(days=30)


Read = Callable[[str], bytes]
"""A file of records from before encryption, by its path among them."""


def create(
    folder: Path,
    key: Key,
    fill: Callable[[sqlite3.Connection], object] = lambda db: None,
    read: Read = lambda path: b"",
) -> None:
    with scratch_folder(folder, SNAPSHOT_PREFIX) as scratch:
        with closing(database.create(scratch / DATABASE, key)) as db:
            fill(db)
        _migrate(scratch / DATABASE, key, read)
        _put_in_place(scratch / DATABASE, folder, key)


def upgrade(folder: Path, old_key: Key | None, key: Key) -> None:
    remove_snapshots(folder, upgrades_too=False)
    try:
        with database.explained(folder / DATABASE), ExitStack() as stack:
            _upgrade(folder, old_key, key, stack)
    except UnwritableError as error:
        needed = 3 * (folder / DATABASE).stat().st_size / 1e6  # two copies, and a journal
        raise UnwritableError(
            f"{folder}: no room to upgrade the records, so they are unchanged; "
            f"free {math.ceil(needed)} MB and start again"
        ) from error


def _upgrade(folder: Path, old_key: Key | None, key: Key, stack: ExitStack) -> None:
    scratch = stack.enter_context(scratch_folder(folder, SNAPSHOT_PREFIX))
    with ExitStack() as lock:
        old = lock.enter_context(closing(database.connect(folder / DATABASE, old_key)))
        old.execute("BEGIN IMMEDIATE")  # against an older Funduscope that is still running
        copy = scratch / f"format-{old.execute('PRAGMA user_version').fetchone()[0]}.sqlite"
        with closing(database.create(copy, key)) as db:
            source = (str(folder / DATABASE), old_key.for_database if old_key else "")
            db.execute("ATTACH ? AS old KEY ?", source)
            db.execute("SELECT sqlcipher_export('main', 'old')").fetchall()
            schema.copy_marks(old, db)
        shutil.copy(copy, scratch / DATABASE)
        _migrate(scratch / DATABASE, key, lambda path: (folder / path).read_bytes())
        if old_key is None:
            write_private(folder / ENCRYPTING, b"")
        if sys.platform == "win32":  # which will not replace a file that anybody has open
            lock.close()
        _put_in_place(scratch / DATABASE, folder, key)
    make_private_folder(folder / BEFORE_UPGRADE)
    log.info(
        "The records are upgraded. %s holds them as they were, but encrypted, for %d days or "
        "until a patient is erased.",
        *(copy.replace(folder / BEFORE_UPGRADE / copy.name), COPY_KEPT_FOR.days),
    )


def _migrate(path: Path, key: Key, read: Read) -> None:
    from funduscope.clinic.migrations import migrate  # which knows every subject

    def plain_file(name: str) -> bytes | None:
        with suppress(OSError, KeyError):
            return read(name)
        return None

    with closing(database.connect(path, key)) as db:
        db.create_function("plain_file", 1, plain_file)
        db.execute("BEGIN IMMEDIATE")
        schema.is_current(db, path)
        migrate(db)
        db.execute("COMMIT")


def _put_in_place(new: Path, folder: Path, key: Key) -> None:
    """Nothing that matters is encrypted with a key until the key is safe."""
    keys.hold(key)
    with closing(database.connect(new, key)) as db:
        keys.write_key_file(folder, key, schema.key_holders(db))
    new.replace(folder / DATABASE)
    sync_folder(folder)


def finish_encrypting(folder: Path, key: Key) -> None:
    remove_snapshots(folder, upgrades_too=False)
    for scratch in folder.glob(f"{RESTORING_PREFIX}*"):
        shutil.rmtree(scratch)
    for copy in folder.glob(f"{BEFORE_UPGRADE}/*"):
        if database.opens_with(copy, None):
            copy.unlink()
    visits = sorted(folder.glob("visits/*/*/"))
    for visit in track(visits, "Encrypting", len(visits)):
        plain = [path for path in visit.iterdir() if path.is_file() and path.suffix != ENCRYPTED]
        for path in plain:
            write_private(path.with_name(path.name + ENCRYPTED), key.encrypt(path.read_bytes()))
        sync_folder(visit)
        for path in plain:
            path.unlink()
        sync_folder(visit)
    (folder / ENCRYPTING).unlink()


def expire_copies(folder: Path) -> None:
    for copy in folder.glob(f"{BEFORE_UPGRADE}/*"):
        with suppress(OSError):  # the records may be on a disk that can only be read
            if time.time() - copy.stat().st_mtime > COPY_KEPT_FOR.total_seconds():
                copy.unlink()
