"""The audit log, searches, passwords, and exports when things go wrong."""

import json
import subprocess
import sys
import zipfile
from pathlib import Path

import pypdfium2
import pytest

from funduscope import AccessError, Answer, Clinic, Eye, Grade, Patient, Query, Role
from funduscope.clinic.audit import Action, search
from funduscope.clinic.audit.search import AuditQuery
from funduscope.clinic.visits import archive, saving
from funduscope.errors import RecordsError
from funduscope.records.visit import new_id
from tests.support.visits import sign


def test_the_log_says_who_changed_what(staff, add_visit, monkeypatch):
    admin, first = staff[Role.ADMIN], add_visit("1")
    add_visit("2")
    admin.change_account("operator", role=Role.CLINICIAN, name="Olu")
    assert not staff[Role.OPERATOR].is_open()
    admin.change_settings(idle_minutes=5)
    admin.correct_patient(first.patient, Patient(id="1", name="Secret"))
    admin.csv(Query())
    staff[Role.CLINICIAN].log_out()
    found = admin.search_audit_log(AuditQuery())
    lines = [
        f"{e.actor} {e.action} {about}" for e, about in zip(found.entries, found.about, strict=True)
    ]
    assert lines[:2] == ["clinician logged_out account clinician", "admin exported 2 visits as csv"]
    assert lines[2].endswith(" name")
    assert lines[3:6] == [
        "admin changed settings idle minutes from '10' to '5'",
        "operator locked account operator when it was changed",
        "admin changed account operator role from operator to clinician; "
        "name from 'The operator' to 'Olu'",
    ]
    assert "Secret" not in str(found)

    def actions(page=0, **query):
        return [e.action for e in admin.search_audit_log(AuditQuery(**query), page).entries]

    assert actions(login="Operator") == ["locked", "changed", "logged_in", "changed"]
    assert actions(patient_id="1") == ["exported", "changed", "screened"]
    assert actions(action=Action.SCREENED) == ["screened"] * 2
    monkeypatch.setattr(search, "AUDIT_PAGE_SIZE", 2)
    assert actions(1) == [entry.action for entry in found.entries[2:4]]


def test_an_export_that_failed_is_not_logged(store, add_visit, tmp_path):
    clinic, visit = Clinic(store), add_visit()
    (tmp_path / "file").touch()
    with pytest.raises(OSError, match="file"):
        clinic.pdf(visit.id, tmp_path / "file" / "out.pdf")
    with pytest.raises(RecordsError, match="no signed visit"):
        clinic.training_set(Query(), tmp_path / "set")
    assert clinic.search_audit_log(AuditQuery(action=Action.EXPORTED)).total == 0


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("obrien", "Pat O'Brien"),
        ("o\u2019brien", "Pat O'Brien"),
        ("soren", "Søren Wałęsa"),
        ("WALESA", "Søren Wałęsa"),
        ("Wright, Helen", "Helen Wright"),
    ],
)
def test_a_name_is_found_as_people_type_it(store, add_visit, text, name):
    for number, each in enumerate(("Pat O'Brien", "Søren Wałęsa", "Helen Wright", "Helen Roe")):
        add_visit(Patient(id=str(number), name=each))
    assert [each.patient.name for each in Clinic(store).search(Query(text)).visits] == [name]


def test_people_change_their_own_password(staff, store):
    operator = staff[Role.OPERATOR]
    with pytest.raises(RecordsError, match="password is wrong"):
        operator.change_own_password("a guess", "battery staple")
    operator.change_own_password("correct horse", "battery staple")
    assert operator.is_open()
    assert Clinic(store).log_in("operator", "battery staple").is_open()


def test_a_refresh_does_not_put_off_the_lock(staff):
    operator = staff[Role.OPERATOR]
    operator._access.last_active -= 9 * 60
    with operator.passively():
        operator.search(Query())
    operator._access.last_active -= 2 * 60
    with pytest.raises(AccessError):
        operator.search(Query())


def test_a_report_keeps_the_clinics_name_of_its_day(store, add_visit):
    clinic = Clinic(store)
    clinic.change_settings(clinic_name="Hillside")
    visit = add_visit()
    clinic.change_settings(clinic_name="Lakeside")
    text = pypdfium2.PdfDocument(clinic.pdf(visit.id))[0].get_textpage().get_text_range()
    assert "Hillside" in text
    assert b"Hillside" in clinic.fhir(visit.id)


def test_the_training_set_takes_the_latest_label_and_passes_a_missing_file(
    store, add_visit, tmp_path
):
    first = add_visit()
    files = dict(archive.StoredFiles(store, first.id))
    retake = saving.save(store, first.model_copy(update={"id": new_id()}), files, "test")
    sign(store, retake)
    sign(store, first, "Blots", left=Answer(Grade.SEVERE, False))
    store.file_path(first.id, first.screening.eyes[Eye.RIGHT].photos[0].original).unlink()
    done = Clinic(store).training_set(Query(), tmp_path / "set")
    assert (done.images, len(done.faults)) == (1, 1)
    assert (tmp_path / "set/labels.csv").read_text().splitlines()[1].split(",")[4] == "3"


FULL_DISK = """
import errno, sys, tempfile
from funduscope.store import database
from funduscope_ui.cli import main

def connect(*arguments, opened=database.connect, **options):
    db = opened(*arguments, **options)
    if str(arguments[0].parent) == sys.argv[-1]:  # no new page fits, and each entry needs one
        db.execute("CREATE TEMP TRIGGER grow AFTER INSERT ON audit BEGIN "
            "INSERT INTO touched VALUES ('', hex(zeroblob(500000))); END")
        db.execute("PRAGMA max_page_count = 1")
    return db

def mkdtemp(suffix, prefix, dir, made=tempfile.mkdtemp):
    if str(dir) == sys.argv[-1]:
        raise OSError(errno.ENOSPC, "No space left on device")
    return made(suffix, prefix, dir)

database.connect, tempfile.mkdtemp = connect, mkdtemp
main()
"""


def test_records_can_be_read_and_backed_up_from_a_full_disk(store, add_visit, tmp_path):
    visit = add_visit()

    def run(*arguments):
        program = [
            sys.executable,
            "-c",
            FULL_DISK,
            "records",
            *arguments,
            "--data-dir",
            store.folder,
        ]
        done = subprocess.run(program, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        assert "the audit log lacks an entry" in done.stderr
        return done.stdout

    assert json.loads(run("list", "--json"))["visit"] == visit.id
    run("pdf", visit.id, tmp_path / "out.pdf")
    run("backup", tmp_path / "out.zip")
    assert (tmp_path / "out.pdf").read_bytes().startswith(b"%PDF")
    assert "records.sqlite" in zipfile.ZipFile(tmp_path / "out.zip").namelist()


def test_a_restore_keeps_the_folder_that_it_fills(store, add_visit, tmp_path, monkeypatch):
    add_visit()
    Clinic(store).back_up(tmp_path / "out.zip")
    (tmp_path / "disk/lost+found").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "disk")
    assert Clinic.restore(tmp_path / "out.zip", Path()) == []
    assert Path("records.sqlite").is_file()
