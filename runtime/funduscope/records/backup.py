"""Back a store up to one ZIP file while the kiosk runs, and restore it."""

import re
import shutil
import sqlite3
import tempfile
import zipfile
import zlib
from contextlib import closing
from pathlib import Path

from funduscope.errors import RecordsError, one_line
from funduscope.records import audit
from funduscope.records.store import (
    DATABASE,
    SNAPSHOT_PREFIX,
    Store,
    make_private_folder,
    open_private,
)
from funduscope.records.verification import verify
from funduscope.system.progress import track
from funduscope.system.storage import atomic_file, sha256

_VISIT_FILE = re.compile(r"visits/[0-9a-f]{2}/[0-9a-f]{32}/\w[\w.-]*")


def back_up(store: Store, out: Path, actor: str) -> list[str]:
    """Write the backup, and return a line for each file that was missing or had changed.

    The database is copied at one instant, and files never change, so later saves do no harm.
    """
    if out.exists():
        raise RecordsError(f"{out}: already exists; choose another name")
    store.remove_snapshots()
    faults = []
    with (
        tempfile.TemporaryDirectory(prefix=SNAPSHOT_PREFIX, dir=store.folder) as scratch,
        atomic_file(out, private=True) as file,
        zipfile.ZipFile(file, "w", strict_timestamps=False) as archive,
    ):
        snapshot = Path(scratch, DATABASE)
        with store.connection() as db, closing(sqlite3.connect(snapshot)) as copy:
            db.backup(copy)
            rows = copy.execute("SELECT visit, name, sha256 FROM files").fetchall()
        archive.write(snapshot, DATABASE, zipfile.ZIP_DEFLATED)
        for visit, name, checksum in track(rows, "Backing up", len(rows)):
            path = store.visit_folder(visit) / name
            try:
                data = path.read_bytes()
            except OSError as error:
                faults.append(f"{path}: {one_line(error)}")
                continue
            if sha256(data) != checksum:
                faults.append(f"{path}: it has changed since it was saved")
            archive.writestr(path.relative_to(store.folder).as_posix(), data)
    audit.note(store, actor, audit.Action.BACKED_UP, "records")
    return faults


def restore(backup: Path, folder: Path, actor: str) -> list[str]:
    """Unpack into an empty or new folder, and return what `verify` finds there."""
    folder = folder.resolve()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise RecordsError(f"{folder}: not empty; move it aside, or choose another --data-dir")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".restore-", dir=folder.parent) as scratch:
        unpacked = Path(scratch, "records")
        _unpack(backup, unpacked)
        try:
            if (unpacked / DATABASE).stat().st_size == 0:  # it would open as a new, empty store
                raise RecordsError(f"{backup}: its database is empty")
            audit.note(Store(unpacked, create=False), actor, audit.Action.RESTORED, "records")
        except RecordsError as error:
            raise RecordsError(str(error).replace(str(unpacked / DATABASE), str(backup))) from error
        if folder.exists():
            folder.rmdir()
        unpacked.rename(folder)
    return verify(Store(folder, create=False))


def _unpack(backup: Path, folder: Path) -> None:
    try:
        with zipfile.ZipFile(backup) as archive:
            names = archive.namelist()
            if DATABASE not in names or any(
                n != DATABASE and not _VISIT_FILE.fullmatch(n) for n in names
            ):
                raise RecordsError(f"{backup}: not a Funduscope backup")
            for name in track(names, "Restoring", len(names)):
                make_private_folder((folder / name).parent)
                with (
                    archive.open(name) as source,
                    open(folder / name, "wb", opener=open_private) as target,
                ):
                    shutil.copyfileobj(source, target)
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError) as error:
        raise RecordsError(f"{backup}: damaged, or not a backup ({one_line(error)})") from error
