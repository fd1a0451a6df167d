"""An upgrade, and the copy of the database that it keeps."""

import os
import sqlite3
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from PIL import Image

from funduscope.clinic import migrations
from funduscope.clinic.patients import erasure
from funduscope.clinic.upkeep.backup import back_up
from funduscope.clinic.upkeep.restoring import restore
from funduscope.clinic.visits import archive, history
from funduscope.errors import RecordsError, UnwritableError
from funduscope.store import Store, database
from funduscope.store.layout import BEFORE_UPGRADE, DATABASE
from tests.support.visits import readable_in


@pytest.fixture
def old(tmp_path):
    folder = tmp_path / "old"
    folder.mkdir()
    with closing(sqlite3.connect(folder / DATABASE)) as db:
        db.executescript(Path(__file__).with_name("format_1.sql").read_text("utf-8"))
    return folder


def dump(path, key=None):
    with closing(database.connect(path, key)) as db:
        tables = sorted(map(tuple, db.execute("SELECT name, type, sql FROM sqlite_master")))
        queries = (f"SELECT * FROM {name}" for name, kind, _ in tables if kind == "table")
        return tables, [[*map(tuple, db.execute(q))] for q in ("PRAGMA user_version", *queries)]


def copies(folder):
    return sorted(path for path in folder.rglob("*.sqlite") if path != folder / DATABASE)


def test_the_old_database_is_kept_whole_once_and_privately(old, caplog):
    before = dump(old / DATABASE)
    with caplog.at_level("INFO", "funduscope"), ThreadPoolExecutor(3) as pool:
        (key,) = {store.key for store in pool.map(Store, [old] * 3)}
    (copy,) = copies(old)
    assert copy == old / BEFORE_UPGRADE / "format-1.sqlite"
    assert dump(copy, key) == before != dump(old / DATABASE, key)
    assert copy.stat().st_mode & 0o077 == 0
    assert caplog.text.count(str(copy)) == 1


def test_new_records_have_no_copy(store):
    assert not copies(store.folder)


def test_erasing_a_patient_removes_it_but_a_backup_does_not(old, tmp_path):
    store = Store(old)
    back_up(store, tmp_path / "backup.zip", "test")
    assert copies(old)
    visit = archive.load(store, history.to_tell(store).visits[0].visit_id)
    assert b"Sample" in readable_in(store)
    erasure.erase(store, visit.patient.id, "ada")
    assert b"Sample" not in readable_in(store)
    assert not copies(old)


@pytest.mark.parametrize(("days", "kept"), [(29, True), (31, False)])
def test_it_is_not_kept_for_ever(old, days, kept):
    Store(old)
    then = time.time() - days * 86400
    os.utime(copies(old)[0], (then, then))
    Store(old)
    assert bool(copies(old)) == kept


def test_with_no_room_for_it_nothing_is_upgraded(old, monkeypatch):
    def small_disk(path, key, create=database.create):
        (db := create(path, key)).execute("PRAGMA max_page_count = 3")
        return db

    before = dump(old / DATABASE)
    with monkeypatch.context() as patch:
        patch.setattr(database, "create", small_disk)
        with pytest.raises(UnwritableError, match=r"no room .* unchanged; free 1 MB"):
            Store(old)
    assert (dump(old / DATABASE), list(old.glob("[!.]*"))) == (before, [old / DATABASE])
    assert copies(Store(old).folder)


def test_a_failed_migration_leaves_no_copy_for_the_old_version_to_miss(old, monkeypatch):
    monkeypatch.setattr(migrations, "MIGRATIONS", [*migrations.MIGRATIONS, ("nonsense",)])
    before = dump(old / DATABASE)
    with pytest.raises(RecordsError):
        Store(old)
    assert (copies(old), dump(old / DATABASE)) == ([], before)


def test_restoring_an_old_backup_makes_no_second_copy(old, tmp_path):
    with zipfile.ZipFile(tmp_path / "old.zip", "w") as backup:
        backup.write(old / DATABASE, DATABASE)
    assert restore(tmp_path / "old.zip", tmp_path / "new", "test") == []
    assert not copies(tmp_path / "new")


def test_the_first_formats_cameras_are_read_from_its_photographs(old, tmp_path):
    with closing(sqlite3.connect(old / DATABASE)) as db, db:
        change = "json_set(record, '$.eyes.left.photos[0].original', 'left-1.jpg')"
        db.execute(f"UPDATE screenings SET record = {change}")
        (visit,) = db.execute("SELECT id FROM visits").fetchone()
    (own := old / "visits" / visit[:2] / visit).mkdir(parents=True)
    Image.new("RGB", (640, 480)).save(own / "left-1.jpg")
    with zipfile.ZipFile(tmp_path / "old.zip", "w") as backup:
        for path in old.rglob("*.*"):
            backup.write(path, path.relative_to(old))
    restore(tmp_path / "old.zip", tmp_path / "new", "test")
    for folder in (old, tmp_path / "new"):
        with Store(folder).reading() as db:
            assert "640x480" in [each for (each,) in db.execute("SELECT signature FROM signatures")]
