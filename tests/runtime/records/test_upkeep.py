import shutil
import zipfile
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta

import pytest

from funduscope import Condition
from funduscope.clinic import audit
from funduscope.clinic.patients import corrections, erasure
from funduscope.clinic.settings import Settings, change_settings, load_settings
from funduscope.clinic.upkeep.backup import back_up, back_up_if_due, is_overdue
from funduscope.clinic.upkeep.restoring import restore
from funduscope.clinic.upkeep.verification import verify
from funduscope.clinic.visits import archive, exports
from funduscope.errors import RecordsError
from funduscope.records.patient import Patient
from funduscope.store import Store
from tests.support.visits import readable_in, sign

ANA = Patient(id="ID-4711", name="Anastasia Quill", birth_date=date(1961, 4, 23))


def test_erasure_leaves_no_trace_but_opaque_ids(store, add_visit):
    kept, gone = add_visit("other"), add_visit(ANA)
    sign(store, gone, "Lives on Zebra Street")
    exports.pdf(store, gone.id, "test")
    corrections.correct(store, ANA.id, ANA.model_copy(update={"name": "Anastasia Nib"}), "test")
    (store.folder / ".backup-killed").mkdir()
    shutil.copy(store.database, store.folder / ".backup-killed")
    personal = [b"-4711", b"nastasia", b"1961-04-23", b"Zebra"]
    assert all(text in readable_in(store) for text in personal)

    assert erasure.erase(store, "id-4711", "admin") == 1
    assert not any(text in readable_in(store) for text in personal)
    assert not store.visit_folder(gone.id).exists()
    assert archive.load(store, kept.id) == kept
    logged = [entry.action for entry in audit.entries(store) if gone.id in entry.subject]
    assert logged == ["screened", "signed", "exported", "erased"]
    assert verify(store) == []


def test_a_visit_fills_blanks_but_changes_no_details(store, add_visit):
    add_visit(Patient(id=ANA.id, name=ANA.name))
    assert add_visit(Patient(id="id-4711", birth_date=ANA.birth_date)).patient == ANA
    with pytest.raises(RecordsError, match="other details under this ID"):
        add_visit(Patient(id=ANA.id, name="Someone Else"))
    add_visit("2")
    with pytest.raises(RecordsError, match="another patient has this ID"):
        corrections.correct(store, "2", ANA, "test")


@pytest.mark.parametrize(
    "edit",
    [
        "UPDATE audit SET actor = 'x' WHERE number = 2",
        "DELETE FROM audit WHERE number = 2",
        "DELETE FROM audit WHERE number = 3",
    ],
)
def test_the_audit_log_refuses_edits_and_shows_forced_ones(store, add_visit, edit):
    for _ in range(3):
        add_visit()
    with pytest.raises(RecordsError, match="append-only"), store.writing() as db:
        db.execute(edit)
    with store.connection() as db:
        db.executescript(f"DROP TRIGGER audit_no_update; DROP TRIGGER audit_no_delete; {edit}")
    (fault,) = verify(store)
    assert fault.startswith("audit entry")


def test_verify_and_backup_name_each_bad_file(store, add_visit, tmp_path):
    folder = store.visit_folder(add_visit().id)
    (folder / "left-1.jpg.age").write_bytes(b"changed")
    (folder / "right-1.jpg.age").unlink()
    faults = back_up(store, tmp_path / "b.zip", "test")
    assert [fault.partition(": ")[0] for fault in sorted(faults)] == [
        f"{folder}/{e}-1.jpg.age" for e in ("left", "right")
    ]
    store.visit_folder("0" * 32).mkdir(parents=True)
    assert sorted(verify(store)) == sorted(
        [*faults, f"{store.visit_folder('0' * 32)}: it belongs to no visit"]
    )


def test_a_backup_made_during_saves_restores_whole(store, add_visit, tmp_path):
    first = sign(store, add_visit(ANA))
    with ThreadPoolExecutor(1) as pool:
        saves = [pool.submit(add_visit) for _ in range(15)]
        saves[2].result()
        assert back_up(store, tmp_path / "b.zip", "test") == []
    assert restore(tmp_path / "b.zip", tmp_path / "new", "test") == []
    assert archive.load(Store(tmp_path / "new"), first.id) == first
    with pytest.raises(RecordsError, match="not empty"):
        restore(tmp_path / "b.zip", store.folder, "test")
    with pytest.raises(RecordsError, match="already exists"):
        back_up(store, tmp_path / "b.zip", "test")


@pytest.mark.parametrize(
    "content",
    [
        None,
        {"other.txt": "x"},
        {"records.sqlite": "x" * 999},
        {"records.sqlite": ""},
        {"records.sqlite": "", "../x": ""},
    ],
)
def test_a_bad_backup_restores_nothing(tmp_path, content):
    (tmp_path / "b.zip").write_bytes(b"PK cut short")
    if content:
        with zipfile.ZipFile(tmp_path / "b.zip", "w") as archive:
            for name, text in content.items():
                archive.writestr(name, text)
    with pytest.raises(RecordsError, match=r"b\.zip: "):
        restore(tmp_path / "b.zip", tmp_path / "new", "test")
    assert [path.name for path in tmp_path.iterdir()] == ["b.zip"]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"switched_off": set(Condition)}, "at least one"),
        ({"backup_folder": "relative"}, "full path"),
        ({"retention_years": 0}, "1 to 100 whole years"),
        ({"camera_folder": "relative"}, "full path"),
        ({"camera_folder": "/"}, "holds the records"),
        ({"intervals": {"proliferative": {"latest": 12}}}, "worse grade"),
        ({"intervals": {"mild": {"earliest": 9, "latest": 6}}}, "end before"),
    ],
)
def test_bad_settings_change_nothing(store, changes, cause):
    with pytest.raises(RecordsError, match=cause):
        change_settings(store, "test", **changes)
    assert load_settings(store) == Settings()


def test_daily_backups_keep_a_few_but_drop_none_while_a_file_is_damaged(store, add_visit, tmp_path):
    visit, days = add_visit(), [date.today() + timedelta(n) for n in range(9)]
    assert back_up_if_due(store, days[0]) is None
    assert [is_overdue(store, day) for day in days[6:8]] == [False, True]
    (stick := tmp_path / "stick").mkdir()
    (own := stick / "funduscope-by-hand.zip").touch()
    change_settings(store, "test", backup_folder=stick)
    made = [back_up_if_due(store, day) for day in days[:7]]
    assert back_up_if_due(store, days[6]) is None
    assert set(stick.iterdir()) == {own, *made[2:]}
    assert restore(made[-1], tmp_path / "new", "test") == []

    store.file_path(visit.id, "left-1.jpg").write_bytes(b"rotten")
    for _hour in range(2):
        with pytest.raises(RecordsError, match="older backups are kept"):
            back_up_if_due(store, days[7])
    assert made[2].exists()
    stick.rename(tmp_path / "taken out")
    with pytest.raises(RecordsError, match="is its disk in"):
        back_up_if_due(store, days[8])
    assert not stick.exists()
