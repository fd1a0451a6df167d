from datetime import date, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ImageFilter

from funduscope import (
    Clinic,
    Condition,
    Eye,
    FunduscopeError,
    Grade,
    PhotoFile,
    Screener,
    Unphotographed,
)
from funduscope.clinic.patients import moving
from funduscope.clinic.settings import change_settings
from funduscope.clinic.visits import archive, history, saving
from funduscope.clinic.visits.draft import Draft
from funduscope.errors import RecordsError
from funduscope.intervals import LOW_RESOURCE
from funduscope.photo.files.identity import difference
from funduscope.records.patient import Patient, id_key, new_patient, parse_birth_date
from funduscope.result.answer import Answer
from funduscope.vision import entered_vision
from tests.support.pictures import dicom, retina, saved
from tests.support.visits import sign

LEFT, RIGHT = (PhotoFile(f"{eye}.jpg", saved(retina(eye))) for eye in ("left", "right"))
BLURRED = PhotoFile("blurred.jpg", saved(retina().filter(ImageFilter.GaussianBlur(9))))
BORN = date(1961, 4, 23)


def tagged(**tags):
    return PhotoFile("a.dcm", dicom(retina(), **tags))


@pytest.fixture
def start(screener, store):
    def start(patient="1", **photos):
        draft = Draft(screener, store, patient, "test")
        for eye, photo in photos.items():
            draft.add(Eye(eye), photo)
        return draft

    return start


def test_a_swap_and_a_save(start, store, screener):
    draft = start(left=RIGHT, right=LEFT)
    assert draft.looks_exchanged
    draft.swap()
    assert (draft.looks_exchanged, draft.gaps()) == (False, [])
    assert history.search(store, history.Query()).total == 0
    visit = draft.save()
    assert draft.save() == visit
    assert archive.StoredFiles(store, visit.id)["left-1.jpg"] == LEFT.data
    assert visit.screening.bundle_sha256 == screener.bundle.sha256
    direct = screener.screen(LEFT, RIGHT).eyes[Eye.LEFT].dr
    assert visit.screening.eyes[Eye.LEFT].dr.probabilities == pytest.approx(
        direct.probabilities, abs=1e-4
    )


def test_a_retake_keeps_the_good_eye(start, store):
    draft = start(left=BLURRED, right=RIGHT)
    assert draft.gaps() == ["The left eye could not be judged."]
    assert draft.save().standing.outcome == "inconclusive"
    again = draft.again()
    assert [len(again.photos[eye]) for eye in Eye] == [1, 0]
    again.add(Eye.LEFT, LEFT)
    assert (again.save().standing.outcome, again.started) == ("no_referral", draft.started)
    assert draft.id not in [visit.visit_id for visit in history.review_queue(store).visits]
    moving.move(store, again.id, "2", "test")
    assert archive.load(store, draft.id).patient.id == "2"


def test_a_retake_runs_no_network_again_unless_the_conditions_changed(start, store, monkeypatch):
    draft = start(left=BLURRED, right=RIGHT)
    draft.save()
    examined, examine = [], Screener.examine
    monkeypatch.setattr(Screener, "examine", lambda *args: examined.append(1) or examine(*args))
    assert (len(draft.again().photos[Eye.RIGHT]), examined) == (1, [])
    change_settings(store, "test", switched_off={"glaucoma"})
    (added,) = draft.again().photos[Eye.RIGHT]
    assert (added.examined.result.glaucoma, examined) == (None, [1])


def test_an_old_photograph_does_not_clear_a_patient_again(start, store, screened):
    visit, files = screened
    saving.save(store, visit.model_copy(update={"time": visit.time - timedelta(15)}), files, "test")
    with pytest.raises(RecordsError, match=r"from the visit of .*take a new one"):
        start(left=LEFT)
    saved_visit = start(right=tagged(StudyDate="20200105", ImageLaterality="L")).save()
    assert saved_visit.screening.eyes[Eye.RIGHT].photos[0].remarks == (
        "Its DICOM tag says left eye.",
        "Its DICOM tags say it was taken on 2020-01-05.",
    )


def test_one_refused_photograph_for_both_eyes_cannot_be_signed_clear(start, store):
    healthy = Answer(Grade.NONE, False)
    visit = start(left=BLURRED, right=BLURRED).save()
    assert (
        sign(store, visit, "Fine", left=healthy, right=healthy).standing.outcome == "inconclusive"
    )


def test_a_prosthesis_is_questioned_and_reviewed(start, store):
    start(left=LEFT, right=RIGHT).save()
    draft = start(right=LEFT)
    draft.mark(Eye.LEFT, Unphotographed.ABSENT)
    assert len(draft.doubts_about_absence(Eye.LEFT)) == 2
    draft.id = "1" * 32  # not among the random tenth
    draft.save()
    assert draft.id in [visit.visit_id for visit in history.review_queue(store).visits]


def test_a_removed_file_takes_its_details_with_it(start):
    draft = start()
    draft.patient = Patient(id="1", sex="male")
    draft.add(Eye.LEFT, tagged(PatientName="Quill^Ana", PatientBirthDate="19610423"))
    assert draft.patient.birth_date == parse_birth_date("1961/4/23") == BORN
    draft.remove(Eye.LEFT, draft.photos[Eye.LEFT][0])
    assert draft.patient == Patient(id="1", sex="male")


def test_a_returning_patient_and_another_patients_photograph(start):
    first = start("ab-1", left=LEFT)
    first.patient = Patient(id="ab-1", name="Ana")
    first.save()
    assert start(" AB-1\r\n").on_record == first.patient
    with pytest.raises(RecordsError, match=r"left\.jpg: .* another patient"):
        start("2", right=LEFT)


@pytest.mark.parametrize(("why", "outcome"), [("absent", "no_referral"), ("impossible", "refer")])
def test_an_eye_without_a_photograph(start, why, outcome):
    draft = start(left=LEFT)
    with pytest.raises(RecordsError, match="remove the left"):
        draft.mark(Eye.LEFT, Unphotographed(why))
    draft.mark(Eye.RIGHT, Unphotographed(why))
    assert draft.save().standing.outcome == outcome


def test_the_settings_apply(start, store):
    change_settings(store, "test", switched_off={Condition.GLAUCOMA}, intervals=LOW_RESOURCE)
    screening = start(left=LEFT, right=RIGHT).save().screening
    assert (screening.screened_for, screening.intervals) == (
        ("dr", "oedema", "other_disease"),
        LOW_RESOURCE,
    )
    assert screening.eyes[Eye.LEFT].glaucoma is None


def test_an_unreadable_file_is_not_kept(start):
    draft = start()
    with pytest.raises(FunduscopeError, match=r"half\.jpg: .*export it"):
        draft.add(Eye.LEFT, PhotoFile("half.jpg", LEFT.data[:9000]))
    assert draft.is_empty


def test_dicom_fills_the_form_and_stops_another_patient(start, screener, store):
    file = tagged(
        PatientID="7",
        PatientName="Quill^Ana",
        PatientBirthDate="19610423",
        PatientSex="F",
        ImageLaterality="L",
    )
    draft = Clinic(store, screener).start_visit(file)
    assert draft.patient == Patient(id="7", name="Ana Quill", birth_date=BORN, sex="female")
    assert [len(draft.photos[eye]) for eye in Eye] == [0, 1]
    with pytest.raises(RecordsError, match="different ID"):
        start("8", left=file)
    draft.patient = Patient(id="7", birth_date=date(1970, 1, 1))
    with pytest.raises(RecordsError, match="different birth date"):
        draft.save()


@pytest.mark.parametrize(
    ("named", "found"),
    [
        (Patient(), None),
        (Patient(id="a7", name="NUNEZ JOSE MARIA"), None),
        (Patient(id="A7", name="王小明", birth_date=BORN), None),
        (Patient(id="A07"), "ID"),
        (Patient(id="A7", birth_date=date(1961, 4, 24)), "birth date"),
        (Patient(id="A7", name="Juan Núñez"), "name"),
        (Patient(name="Juan Núñez", birth_date=BORN), "name"),
    ],
)
def test_whose_file_it_is(named, found):
    assert difference(named, Patient(id="A7", name="José Núñez", birth_date=BORN)) == found


@settings(derandomize=True, deadline=None)
@given(st.text(max_size=70), st.text("0123456789-/. W", max_size=11))
def test_anything_typed_is_a_patient_or_a_clear_error(patient_id, born):
    try:
        patient = new_patient(id=patient_id, birth_date=parse_birth_date(born))
    except RecordsError:
        return
    assert id_key(patient.id) == id_key(patient_id)
    assert Patient.model_validate_json(patient.model_dump_json()) == patient
    assert patient.birth_date is None or born.strip()[:4] == str(patient.birth_date.year)


def test_what_was_typed_outlasts_a_corrected_id(store, screener, add_visit):
    add_visit(Patient(id="17", name="Ana Quill", training_consent="given"))
    draft = Clinic(store, screener).start_visit("71")
    typed = {"birth_date": date(2020, 1, 2), "language": "es", "training_consent": "declined"}
    draft.patient = Patient(id="71", **typed)
    draft.correct_id("17")
    assert draft.patient == Patient(id="17", name="Ana Quill", **typed)


def test_a_retake_follows_a_visit_that_was_moved_and_corrected(store, screener):
    clinic = Clinic(store, screener)
    draft = clinic.start_visit("71")
    draft.add(Eye.LEFT, LEFT)
    clinic.correct_visit(draft.save(), vision := entered_vision({Eye.LEFT: "6/9"}, None, {}))
    clinic.move_visit(clinic.plan_move(draft.id, "17"))
    retake = draft.again()
    assert (retake.patient.id, retake.vision, len(retake.photos[Eye.LEFT])) == ("17", vision, 1)
