import errno
import os
import random
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from funduscope.clinic import migrations
from funduscope.clinic.upkeep.verification import verify
from funduscope.clinic.visits import archive, history, saving
from funduscope.clinic.visits.history import Query
from funduscope.errors import RecordsError
from funduscope.store import Store, database, schema
from tests.support import visits as support
from tests.support.visits import copied, everything_in

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX")


def test_a_visit_comes_back_as_it_was_saved(store, screened):
    visit, files = screened
    saving.save(store, visit, files, "test")
    again = Store(store.folder, create=False)
    assert archive.load(again, visit.id) == visit
    assert dict(archive.StoredFiles(again, visit.id)) == files


@posix_only
def test_only_the_owner_can_read_anything(store, add_visit):
    add_visit()
    assert {path.stat().st_mode & 0o077 for path in [store.folder, *store.folder.rglob("*")]} == {0}


def test_a_double_click_saves_one_visit(store, screened):
    with ThreadPoolExecutor(4) as pool:
        saved = list(pool.map(lambda _: saving.save(store, *screened, "test"), range(4)))
    assert saved == [screened[0]] * 4
    assert history.search(store, Query()).total == 1
    assert verify(store) == []


def test_a_photograph_belongs_to_one_patient(store, screened):
    visit, files = screened
    saving.save(store, visit, files, "test")
    other = copied(screened, "2")[0].model_copy(update={"screening": visit.screening})
    with pytest.raises(RecordsError, match="under another patient"):
        saving.save(store, other, files, "test")
    assert verify(store) == []


@pytest.mark.parametrize("full_at", ["a file", "the database"])
def test_a_full_disk_saves_nothing_and_says_so(store, screened, monkeypatch, full_at):
    def no_space(descriptor, real=os.fsync):
        if any(store.folder.rglob("left-1.jpg.age")):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        real(descriptor)

    def capped(*args, real=database.connect, **options):
        db = real(*args, **options)
        db.execute("PRAGMA max_page_count = 1")  # no more than it has
        return db

    visit, files = copied(screened, advice="x" * 50_000)
    store.close()
    with monkeypatch.context() as patch:
        patch.setattr(
            *((os, "fsync", no_space) if full_at == "a file" else (database, "connect", capped))
        )
        with pytest.raises(RecordsError, match="the disk is full, so nothing was saved"):
            saving.save(store, visit, files, "test")
    store.close()
    assert not any(store.folder.rglob("*.age"))
    assert history.search(store, Query()).total == 0
    assert saving.save(store, visit, files, "test") == visit


@posix_only
def test_being_killed_loses_no_confirmed_visit_and_leaves_no_partial_one(store, screened, tmp_path):
    (tmp_path / "visit.json").write_text(screened[0].model_dump_json())
    saver = Path(support.__file__).with_name("endless_saver.py")
    rng, confirmed, interrupted = random.Random(0), set(), 0
    with subprocess.Popen(
        [sys.executable, saver, store.folder, tmp_path / "visit.json"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        bufsize=1,
    ) as process:
        for _ in range(200):
            print(file=process.stdin)
            child = int(process.stdout.readline().removeprefix("saving"))
            started = time.monotonic()
            confirmed.add(process.stdout.readline().strip())
            time.sleep(rng.uniform(0, time.monotonic() - started))  # into the next save
            os.kill(child, signal.SIGKILL)
            while not (line := process.stdout.readline().strip()).startswith("died"):
                confirmed.add(line)
            assert line == f"died {signal.SIGKILL.value}"
            interrupted += any((store.folder / "unsettled").iterdir())
    reopened = Store(store.folder)
    stored = set(history.matching_ids(reopened, Query()))
    assert interrupted > 10
    assert confirmed <= stored
    assert {len(archive.StoredFiles(reopened, visit)) for visit in stored} == {4}
    assert verify(reopened) == []


@pytest.mark.parametrize(
    ("change", "cause"),
    [("user_version = 99", "format 99.*upgrade"), ("application_id = 7", "another program's")],
)
def test_a_store_that_is_not_ours_is_refused_untouched(store, add_visit, change, cause):
    store.mark(add_visit().id)
    with store.connection() as db:
        db.execute(f"PRAGMA {change}")
    before = everything_in(store.folder), sorted(store.folder.rglob("*"))
    for attempt in (lambda: Store(store.folder), add_visit):
        with pytest.raises(RecordsError, match=cause):
            attempt()
    assert (everything_in(store.folder), sorted(store.folder.rglob("*"))) == before


def test_a_damaged_or_missing_database_is_one_line(store):
    store.database.write_bytes(b"not a database" * 99)
    with pytest.raises(RecordsError, match=r"records\.sqlite: file is not a database"):
        Store(store.folder)
    with pytest.raises(RecordsError, match="no records here"):
        Store(store.folder / "elsewhere", create=False)


def test_a_lost_database_is_not_replaced_by_an_empty_one(store, add_visit):
    add_visit()
    store.database.unlink()
    for attempt in (lambda: Store(store.folder), add_visit):
        with pytest.raises(RecordsError, match=r"records\.sqlite"):
            attempt()
    assert not store.database.exists()


def test_migrations_apply_together_or_not_at_all(store, add_visit, monkeypatch):
    visit, released = add_visit(), migrations.MIGRATIONS
    next_one = ("ALTER TABLE patients ADD COLUMN phone TEXT",)
    monkeypatch.setattr(schema, "FORMAT", len(released) + 1)
    monkeypatch.setattr(migrations, "MIGRATIONS", [*released, next_one, ("not SQL",)])
    with pytest.raises(RecordsError):
        Store(store.folder)
    monkeypatch.setattr(migrations, "MIGRATIONS", [*released, next_one])
    with Store(store.folder).reading() as db:
        assert [row["phone"] for row in db.execute("SELECT * FROM patients")] == [None]
    assert archive.load(store, visit.id) == visit


@pytest.mark.parametrize("transaction", ["reading", "writing"])
def test_an_error_that_is_still_held_holds_no_lock(store, transaction):
    def fail_amid_rows():
        with getattr(store, transaction)() as db:
            rows = db.execute("SELECT name FROM sqlite_master")
            raise RecordsError(next(rows)[0])

    with pytest.raises(RecordsError) as held:
        fail_amid_rows()
    assert "rows" in held.traceback[-1].locals
    other = database.connect(store.database, store.key)
    other.execute("PRAGMA busy_timeout = 0")
    other.execute("BEGIN EXCLUSIVE")
    assert other.in_transaction
    other.close()
