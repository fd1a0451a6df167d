"""A change acts on what its caller saw, or not at all; and who must be told is worked out."""

import pytest

from funduscope import Answer, Clinic, Eye, Grade, Patient, Role
from funduscope.errors import RecordsError, StaleError
from funduscope.intervals import STANDARD
from tests.support.visits import sign

ANA, BOB = Patient(id="A", name="Ana", sex="female"), Patient(id="B", name="Bob")
CLEAR, MILD, MODERATE, SEVERE = (Answer(grade, False) for grade in list(Grade)[:4])


@pytest.fixture
def clinic(store):
    return Clinic(store)


def test_a_move_shows_whom_it_goes_to_and_loses_nobodys_details(clinic, add_visit):
    visit = add_visit(ANA)
    add_visit(BOB)
    move = clinic.plan_move(visit.id, "b")
    assert (move.to, move.known) == (BOB, True)
    clinic.move_visit(move)
    assert (clinic.visit(visit.id).patient, clinic.patient("A")) == (BOB, ANA)
    with pytest.raises(StaleError):
        clinic.move_visit(move)
    with pytest.raises(StaleError, match="patient has just been changed"):
        clinic.sign(visit, {eye: visit.answer(eye) for eye in Eye}, name="Dr Okafor")


def test_a_move_to_an_unknown_id_takes_the_details_along_and_can_be_undone(clinic, add_visit):
    visit = add_visit(ANA)
    move = clinic.plan_move(visit.id, "typo")
    assert (move.to.name, move.known) == ("Ana", False)
    clinic.move_visit(move)
    clinic.move_visit(clinic.plan_move(visit.id, "A"))
    assert (clinic.visit(visit.id).patient, clinic.patient("typo")) == (ANA, None)
    add_visit(ANA)
    assert clinic.plan_move(visit.id, "new").to == Patient(id="new")


def test_an_older_form_undoes_nothing(staff, add_visit):
    admin, seen = staff[Role.ADMIN], add_visit(ANA).patient
    settings, account = admin.settings(), admin.accounts()[-1]
    changes = [
        lambda name: admin.correct_patient(seen, Patient(id="A", name=name)),
        lambda name: admin.change_settings(settings, clinic_name=name),
        lambda name: admin.change_account(account.login, name=name, seen=account),
    ]
    for change in changes:
        change("First")
        with pytest.raises(StaleError, match="has just changed"):
            change("Second")
    with pytest.raises(StaleError):
        admin.erase_patient(seen)
    assert admin.patient("A").name == admin.name == admin.accounts()[-1].name == "First"
    assert admin.change_settings(settings, idle_minutes=5).clinic_name == "First"


def test_telling_an_older_outcome_does_not_clear_a_newer_one(clinic, store, add_visit):
    seen = sign(store, add_visit(), "Blots", left=MODERATE)
    sign(store, seen, "Many blots", left=SEVERE)
    with pytest.raises(StaleError):
        clinic.mark_told(seen)
    assert clinic.must_be_told(seen.id)


@pytest.mark.parametrize(
    ("heard", "left", "right", "due"),
    [
        (CLEAR, MILD, CLEAR, True),
        (MODERATE, Answer(Grade.MODERATE, True), CLEAR, True),
        (MODERATE, MODERATE, MODERATE, True),
        (SEVERE, Answer(Grade.NONE, True), CLEAR, True),
        (MODERATE, MODERATE, MILD, False),
        (SEVERE, MODERATE, CLEAR, True),
        (MODERATE, MILD, CLEAR, True),
    ],
)
def test_what_the_patient_must_hear(clinic, store, add_visit, heard, left, right, due):
    visit = sign(store, add_visit(), "First", left=heard)
    clinic.mark_told(visit)
    visit = sign(store, visit, "Second", left=left, right=right)
    assert clinic.must_be_told(visit.id) is due
    sign(store, visit, "Withdrawn", left=heard, right=CLEAR)
    assert not clinic.must_be_told(visit.id)


def test_the_right_patient_has_not_been_told(staff, store, add_visit):
    clinic, visit = staff[Role.CLINICIAN], sign(store, add_visit(ANA), "Blots", left=SEVERE)
    clinic.mark_told(visit)
    assert [telling.by for telling in clinic.tellings(visit.id)] == ["The clinician"]
    clinic.move_visit(clinic.plan_move(visit.id, "B"))
    assert [each.patient.id for each in clinic.to_tell().visits] == ["B"]
    assert clinic.tellings(visit.id) == []


@pytest.mark.parametrize(
    ("interval", "cause"),
    [
        ({"earliest": 1.5, "latest": 12}, "Mild non-proliferative: give whole months"),
        ({"earliest": 9, "latest": 6}, "Mild non-proliferative: an interval cannot end before"),
        ({"latest": 36}, "Intervals: a worse grade cannot wait longer"),
    ],
)
def test_errors_use_the_screens_words(clinic, interval, cause):
    with pytest.raises(RecordsError, match=cause):
        clinic.change_settings(intervals=dict(STANDARD) | {"mild": interval})


def test_a_camera_that_is_offline_blocks_no_other_setting(clinic, tmp_path):
    (folder := tmp_path / "camera").mkdir()
    clinic.change_settings(camera_folder=folder)
    folder.rmdir()
    assert clinic.change_settings(camera_folder=str(folder), clinic_name="A").clinic_name == "A"
