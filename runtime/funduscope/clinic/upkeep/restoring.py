"""Unpack a backup into an empty folder. One from before encryption is encrypted on the way."""

import shutil
import sqlite3
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path

from funduscope.clinic import audit
from funduscope.clinic.upkeep.backup import KEPT_FILE
from funduscope.clinic.upkeep.verification import verify
from funduscope.errors import RecordsError, one_line
from funduscope.store import Store, database, keys, schema, upgrade
from funduscope.store.disk import make_private_folder, open_private, sync_folder, write_private
from funduscope.store.keys import KEYS, Key, KeyFile
from funduscope.store.layout import DATABASE, ENCRYPTED, LOCK, RESTORING_PREFIX, check_place
from funduscope.system.progress import track
from funduscope.system.storage import scratch_folder, sync

_RESTORED = {"visits", "languages", "reserve", KEYS, LOCK}
_ON_EMPTY_DISKS = {"lost+found", "System Volume Information", "$RECYCLE.BIN"}


def restore(backup: Path, folder: Path, actor: str, secret: str | None = None) -> list[str]:
    """Into an empty or new folder. It returns what `verify` finds there."""
    folder = folder.resolve()
    check_place(folder)
    if folder.exists() and (not folder.is_dir() or not _is_free(folder)):
        raise RecordsError(f"{folder}: not empty; move it aside, or choose another --data-dir")
    # The folder itself stays, since it may be a mount point or the working directory.
    with _opened(backup) as archive, ExitStack() as on_failure:
        key = None
        if KEYS in archive.namelist():
            key = keys.find_key(KeyFile.parse(archive.read(KEYS)), secret, backup)
        if not folder.exists():
            make_private_folder(folder)
            on_failure.callback(folder.rmdir)
        _fill(folder, archive, key, actor)
        on_failure.pop_all()
    with suppress(PermissionError):  # not every file system has modes
        folder.chmod(0o700)
    with closing(Store(folder, create=False)) as store:
        return verify(store)


@contextmanager
def _opened(backup: Path) -> Iterator[zipfile.ZipFile]:
    damage = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, sqlite3.Error)
    try:
        with zipfile.ZipFile(backup) as archive:
            names = set(archive.namelist())
            if DATABASE not in names or not all(map(KEPT_FILE.fullmatch, names - {DATABASE, KEYS})):
                raise RecordsError(f"{backup}: not a Funduscope backup")
            if not archive.getinfo(DATABASE).file_size:  # it would open as a new, empty store
                raise RecordsError(f"{backup}: its database is empty")
            yield archive
    except damage as error:
        raise RecordsError(f"{backup}: damaged, or not a backup ({one_line(error)})") from error


def _is_free(folder: Path) -> bool:
    """Whether it holds no more than an empty disk does, or than a restore that was killed left."""
    names = {path.name for path in folder.iterdir()} - _ON_EMPTY_DISKS
    scratch = {name for name in names if name.startswith(RESTORING_PREFIX)}
    return names <= scratch | _RESTORED if scratch else not names


def _fill(folder: Path, archive: zipfile.ZipFile, key: Key | None, actor: str) -> None:
    """Until the database is in place, a scratch folder marks the restore as unfinished."""
    with scratch_folder(folder, RESTORING_PREFIX) as scratch, ExitStack() as on_failure:
        sync_folder(folder)
        _clear(folder, scratch)
        on_failure.callback(_clear, folder, scratch)
        make_private_folder(unpacked := scratch / "records")
        try:
            with database.explained(unpacked / DATABASE):
                key = _unpack(archive, unpacked, key) if key else _encrypt(archive, unpacked)
            with closing(Store(unpacked, create=False, secret=key.text)) as store:
                store.remove_snapshots()
                audit.note(store, actor, audit.Action.RESTORED, "records")
        except RecordsError as error:
            line = str(error).replace(str(unpacked / DATABASE), str(archive.filename))
            raise RecordsError(line.replace(str(unpacked), str(folder))) from error
        for path in sorted(unpacked.iterdir(), key=lambda path: path.name == DATABASE):
            path.rename(folder / path.name)  # the database last, as it makes them records
        on_failure.pop_all()


def _clear(folder: Path, scratch: Path) -> None:
    for path in folder.iterdir():
        if path != scratch and (path.name in _RESTORED or path.name.startswith(RESTORING_PREFIX)):
            shutil.rmtree(path) if path.is_dir() else path.unlink()


def _unpack(archive: zipfile.ZipFile, folder: Path, key: Key) -> Key:
    for name in track(names := archive.namelist(), "Restoring", len(names)):
        make_private_folder((folder / name).parent)
        with archive.open(name) as source, open(folder / name, "wb", opener=open_private) as target:
            shutil.copyfileobj(source, target)
            target.flush()
            sync(target.fileno())
    return key


def _encrypt(archive: zipfile.ZipFile, folder: Path) -> Key:
    """Nothing of it reaches the disk in the clear."""
    key = Key.new()
    upgrade.create(folder, key, partial(_copy_plain_database, archive), archive.read)
    for name in track(names := {*archive.namelist()} - {DATABASE}, "Restoring", len(names)):
        make_private_folder((folder / name).parent)
        if name.startswith("visits/"):
            write_private(folder / f"{name}{ENCRYPTED}", key.encrypt(archive.read(name)))
        else:
            write_private(folder / name, archive.read(name))
    return key


def _copy_plain_database(archive: zipfile.ZipFile, db: sqlite3.Connection) -> None:
    with closing(sqlite3.connect(":memory:")) as plain:
        if not hasattr(plain, "deserialize"):
            raise RecordsError(
                f"{archive.filename}: this Python's SQLite is too old to restore it; unzip it "
                "into an empty folder, and give that as --data-dir"
            )
        plain.deserialize(archive.read(DATABASE))
        schema.is_current(plain, Path(str(archive.filename)))
        db.execute("PRAGMA foreign_keys = OFF")  # the tables come by name
        for statement in plain.iterdump():
            db.execute(statement)
        schema.copy_marks(plain, db)
