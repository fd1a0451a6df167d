"""Back a store up to one ZIP file while the kiosk runs. What is in it stays encrypted."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import date, timedelta
from pathlib import Path

from funduscope.clinic import audit
from funduscope.clinic.settings import load_settings
from funduscope.clinic.upkeep import last_done
from funduscope.clinic.upkeep.last_done import Chore
from funduscope.errors import RecordsError, UnwritableError, one_line
from funduscope.locale import _
from funduscope.store import Store, database, schema
from funduscope.store.keys import KEYS, write_key_file
from funduscope.store.layout import DATABASE, SNAPSHOT_PREFIX
from funduscope.system.progress import track
from funduscope.system.storage import atomic_file, scratch_folder

KEPT_FILE = re.compile(r"visits/[0-9a-f]{2}/[0-9a-f]{32}/\w[\w.-]*|languages/\w+\.po")
DAILY_KEPT = 5
_OVERDUE = timedelta(days=7)


def back_up(store: Store, out: Path, actor: str) -> list[str]:
    """Write the backup, and return a line for each file that was missing or had changed.

    The database is copied at one instant, and files never change, so later saves do no harm.
    """
    if out.exists():
        raise RecordsError(f"{out}: already exists; choose another name")
    with store.locked():
        store.remove_snapshots(upgrades_too=False)
        # Always the same name, so that this takes the place of what a killed backup left.
        with atomic_file(out, private=True, partial_name=f".{_tag(store)}.partial") as file:
            with (
                _snapshot(store, out.parent) as snapshot,
                zipfile.ZipFile(file, "w", strict_timestamps=False) as archive,
            ):
                faults = _fill(archive, store, snapshot)
            file.flush()
            _read_back(Path(file.name), out)
    with suppress(UnwritableError), store.writing() as db:
        last_done.note(db, Chore.BACKUP, date.today())
        last_done.note(db, Chore.DAMAGE_FOUND, date.today() if faults else None)
    audit.note_if_possible(store, actor, audit.Action.BACKED_UP, "records")
    return faults


def _fill(archive: zipfile.ZipFile, store: Store, snapshot: Path) -> list[str]:
    with database.explained(snapshot), closing(database.connect(snapshot, store.key)) as copy:
        rows = copy.execute("SELECT visit, name, sha256 FROM files").fetchall()
        checked = copy.execute("PRAGMA quick_check")
        faults = [f"{store.database}: {line}" for (line,) in checked if line != "ok"]
        write_key_file(snapshot.parent, store.key, schema.key_holders(copy))
    for name in (KEYS, DATABASE):
        archive.write(snapshot.with_name(name), name)
    for visit, name, checksum in track(rows, "Backing up", len(rows)):
        path = store.file_path(visit, name)
        try:
            store.read_file(visit, name, checksum)
        except RecordsError as error:
            faults.append(str(error))
        try:
            data = path.read_bytes()
        except OSError:
            continue
        archive.writestr(path.relative_to(store.folder).as_posix(), data)
    for path in store.folder.glob("languages/*.po"):  # the clinic's own catalogues
        if KEPT_FILE.fullmatch(name := path.relative_to(store.folder).as_posix()):
            archive.write(path, name)
    return faults


def _read_back(written: Path, out: Path) -> None:
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(written) as archive:
        if archive.testzip() is None:
            return
    raise RecordsError(f"{out}: it does not read back as it was written; try another disk")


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


def back_up_if_due(store: Store, today: date) -> Path | None:
    """Today's backup, if the clinic has named a folder and there is none there yet."""
    if (folder := load_settings(store).backup_folder) is None:
        return None
    if not folder.is_dir():
        raise RecordsError(_("{folder}: it is not there; is its disk in?").format(folder=folder))
    made = not (out := folder / f"{_tag(store)}-{today}.zip").exists()
    try:
        if made:
            back_up(store, out, audit.SERVICE)
        with store.reading() as db:
            if last_done.day_of(db, Chore.DAMAGE_FOUND):  # an older one may have those files whole
                raise RecordsError(
                    _("the records are damaged, so older backups are kept; run `records verify`")
                )
        others = sorted({*folder.glob(f"{_tag(store)}-????-??-??.zip")} - {out}, reverse=True)
        for old in others[DAILY_KEPT - 1 :]:
            old.unlink()
    except OSError as error:
        raise RecordsError(f"{folder}: {one_line(error)}") from error
    return out if made else None


def is_overdue(store: Store, today: date) -> bool:
    """Whether there are visits, and a week has passed with no backup."""
    with store.reading() as db:
        first = db.execute("SELECT time FROM visits ORDER BY number LIMIT 1").fetchone()
        last = last_done.day_of(db, Chore.BACKUP)
    return bool(first) and today - (last or date.fromisoformat(first[0][:10])) >= _OVERDUE


def _tag(store: Store) -> str:
    """Several clinics may share a folder."""
    return f"funduscope-{store.key.name[-8:]}"
