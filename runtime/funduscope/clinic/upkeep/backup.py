"""Back a store up to one ZIP file while the kiosk runs, and restore it."""

import re
import shutil
import sqlite3
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from funduscope.clinic import audit
from funduscope.clinic.upkeep.verification import verify
from funduscope.errors import RecordsError, UnwritableError, one_line
from funduscope.store import (
    DATABASE,
    RESTORING_PREFIX,
    SNAPSHOT_PREFIX,
    Store,
    check_place,
    make_private_folder,
    open_private,
    sync_folder,
)
from funduscope.system.progress import track
from funduscope.system.storage import atomic_file, scratch_folder, sha256, sync

_RESTORED = {"visits", "languages", "reserve"}
_ON_EMPTY_DISKS = {"lost+found", "System Volume Information", "$RECYCLE.BIN"}
_KEPT_FILE = re.compile(r"visits/[0-9a-f]{2}/[0-9a-f]{32}/\w[\w.-]*|languages/\w+\.po")


def back_up(store: Store, out: Path, actor: str) -> list[str]:
    """Write the backup, and return a line for each file that was missing or had changed.

    The database is copied at one instant, and files never change, so later saves do no harm.
    """
    if out.exists():
        raise RecordsError(f"{out}: already exists; choose another name")
    store.remove_snapshots(upgrades_too=False)
    faults = []
    with (
        atomic_file(out, private=True) as file,
        _snapshot(store, out.parent) as snapshot,
        zipfile.ZipFile(file, "w", strict_timestamps=False) as archive,
    ):
        with closing(sqlite3.connect(snapshot)) as copy:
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
        for path in store.folder.glob("languages/*.po"):  # the clinic's own catalogues
            if _KEPT_FILE.fullmatch(name := path.relative_to(store.folder).as_posix()):
                archive.write(path, name)
    audit.note_if_possible(store, actor, audit.Action.BACKED_UP, "records")
    return faults


@contextmanager
def _snapshot(store: Store, elsewhere: Path) -> Iterator[Path]:
    """Among the records, where an erasure finds one that was left behind, if there is room."""
    with ExitStack() as cleanup:

        def copy_into(folder: Path) -> Path:
            path = cleanup.enter_context(scratch_folder(folder, SNAPSHOT_PREFIX)) / DATABASE
            store.copy_database(path)
            return path

        try:
            snapshot = copy_into(store.folder)
        except (OSError, UnwritableError):
            cleanup.close()
            snapshot = copy_into(elsewhere)
        yield snapshot


def restore(backup: Path, folder: Path, actor: str) -> list[str]:
    """Unpack into an empty or new folder, and return what `verify` finds there."""
    folder = folder.resolve()
    check_place(folder)
    if folder.exists() and (not folder.is_dir() or not _is_free(folder)):
        raise RecordsError(f"{folder}: not empty; move it aside, or choose another --data-dir")
    # The folder itself stays, since it may be a mount point or the working directory.
    with ExitStack() as on_failure:
        if not folder.exists():
            make_private_folder(folder)
            on_failure.callback(folder.rmdir)
        _fill(folder, backup, actor)
        on_failure.pop_all()
    with suppress(PermissionError):  # not every file system has modes
        folder.chmod(0o700)
    return verify(Store(folder, create=False))


def _is_free(folder: Path) -> bool:
    """Whether it holds no more than an empty disk does, or than a restore that was killed left."""
    names = {path.name for path in folder.iterdir()} - _ON_EMPTY_DISKS
    scratch = {name for name in names if name.startswith(RESTORING_PREFIX)}
    return names <= scratch | _RESTORED if scratch else not names


def _fill(folder: Path, backup: Path, actor: str) -> None:
    """Until the database is in place, a scratch folder marks the restore as unfinished."""
    with scratch_folder(folder, RESTORING_PREFIX) as scratch, ExitStack() as on_failure:
        sync_folder(folder)
        _clear(folder, scratch)
        on_failure.callback(_clear, folder, scratch)
        unpacked = scratch / "records"
        _unpack(backup, unpacked)
        try:
            if (unpacked / DATABASE).stat().st_size == 0:  # it would open as a new, empty store
                raise RecordsError(f"{backup}: its database is empty")
            store = Store(unpacked, create=False, back_up_first=False)
            audit.note(store, actor, audit.Action.RESTORED, "records")
        except RecordsError as error:
            raise RecordsError(str(error).replace(str(unpacked / DATABASE), str(backup))) from error
        for path in sorted(unpacked.iterdir(), key=lambda path: path.name == DATABASE):
            path.rename(folder / path.name)  # the database last, as it makes them records
        on_failure.pop_all()


def _clear(folder: Path, scratch: Path) -> None:
    for path in folder.iterdir():
        if path != scratch and (path.name in _RESTORED or path.name.startswith(RESTORING_PREFIX)):
            shutil.rmtree(path) if path.is_dir() else path.unlink()


def _unpack(backup: Path, folder: Path) -> None:
    try:
        with zipfile.ZipFile(backup) as archive:
            names = archive.namelist()
            if DATABASE not in names or any(
                n != DATABASE and not _KEPT_FILE.fullmatch(n) for n in names
            ):
                raise RecordsError(f"{backup}: not a Funduscope backup")
            for name in track(names, "Restoring", len(names)):
                make_private_folder((folder / name).parent)
                with (
                    archive.open(name) as source,
                    open(folder / name, "wb", opener=open_private) as target,
                ):
                    shutil.copyfileobj(source, target)
                    target.flush()
                    sync(target.fileno())
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError) as error:
        raise RecordsError(f"{backup}: damaged, or not a backup ({one_line(error)})") from error
