"""What becomes of DICOM files that are sent to us."""

import time
from datetime import date, timedelta

import pytest
from pydicom import uid

from funduscope import AccessError, Clinic, Eye, FunduscopeError, Patient, Query, Role, StaleError
from funduscope.clinic.arrivals import receiving
from funduscope.clinic.visits import drafts
from funduscope.clinic.visits import outcomes as outcomes_module
from funduscope.photo.files.source import PhotoFile
from funduscope.records.order import Appointment, Order
from funduscope.reports import dicom
from funduscope.reports.fhir import fhir_bundle
from tests.support.hospital import arrive, photograph, screened, unsettled
from tests.support.visits import readable_in, sign


@pytest.fixture
def clinic(store, screener):
    return Clinic(store, screener)


def both(patient="1", **tags):
    return [photograph(eye, patient, **tags) for eye in Eye]


def outcomes(clinic):
    return [(v.patient.id, v.standing.outcome) for v in clinic.visits(Query())]


def test_a_study_waits_until_it_is_quiet_and_is_one_visit_however_often_sent(
    clinic, store, screener
):
    files = both()
    arrive(store, *files)
    assert list(receiving.screen_quiet(screener, store, 600)) == []
    (visit,) = screened(screener, store, *files)
    assert (visit.patient.name, visit.order.accession) == ("Ana Maria de la Cruz", "A1")
    assert (visit.cameras, len(visit.screening.checksums)) == (["Lumen F45"], 2)
    assert screened(screener, store, *files) == []
    assert (outcomes(clinic), unsettled(store)) == ([("1", "no_referral")], [])


@pytest.mark.parametrize(
    "tags",
    [{}, {"StudyInstanceUID": "1.2.9"}, {"SOPInstanceUID": "1.2.8"}],
    ids=["same study", "a study of its own", "a UID used twice"],
)
def test_a_late_photograph_joins_the_visit_and_the_patient_must_be_told(
    clinic, store, screener, tags
):
    files = photograph("left", SOPInstanceUID="1.2.8"), photograph("right")
    (first,) = screened(screener, store, *files)
    assert not clinic.must_be_told(first.id)
    (second,) = screened(screener, store, photograph("left", ill=True, **tags))
    assert (second.id, len(second.screening.checksums)) == (first.id, 3)
    assert second.screening.reasons[0].eye is Eye.LEFT
    assert [each.outcome for each in clinic.to_tell().visits] == [second.standing.outcome]
    assert (clinic.review_queue().total, clinic.verify()) == (1, [])
    with pytest.raises(StaleError, match="screened again"):
        clinic.sign(first, {eye: first.answer(eye) for eye in Eye}, name="Dr Okafor")


def test_a_signed_visit_stays_and_the_late_photograph_makes_another(clinic, store, screener):
    signed = sign(store, screened(screener, store, *both())[0])
    (again,) = screened(screener, store, photograph("left", ill=True))
    assert clinic.visit(signed.id) == signed
    assert (len(again.screening.checksums), clinic.must_be_told(again.id)) == (3, True)


def test_a_study_for_each_eye_is_one_visit_but_two_whole_ones_are_two(clinic, store, screener):
    screened(screener, store, *(photograph(e, StudyInstanceUID=uid.generate_uid()) for e in Eye))
    screened(screener, store, *both("2"), *both("2", StudyInstanceUID="1.2.9"))
    assert outcomes(clinic) == [(each, "no_referral") for each in "122"]


def test_an_old_study_does_not_set_the_recall(clinic, store, screener):
    (recent,) = screened(screener, store, *both())
    (old,) = screened(screener, store, *both(StudyDate="20190304", StudyInstanceUID="1.2.9"))
    assert (old.photographed, clinic.due_for_recall(date.today()).total) == (date(2019, 3, 4), 0)
    assert [each.visit_id for each in clinic.due_for_recall(date.max).visits] == [recent.id]


def test_a_scan_is_no_error(clinic, store, screener):
    scan = photograph("left", SOPClassUID=uid.OphthalmicTomographyImageStorage)
    screened(screener, store, scan, *both())
    assert (outcomes(clinic), clinic.inbox.entries()) == ([("1", "no_referral")], [])


@pytest.mark.parametrize("late", [False, True])
@pytest.mark.parametrize("blank", ["ImageLaterality", "PatientID"])
def test_what_lies_in_the_inbox_keeps_its_study_from_being_cleared(
    clinic, store, screener, blank, late
):
    if late:
        screened(screener, store, *both())
    screened(screener, store, photograph("left", ill=True, **{blank: ""}), *both() * (not late))
    (((held,),), (visit,)) = clinic.inbox.entries(), clinic.visits(Query())
    assert visit.standing.outcome == "inconclusive"
    assert held.name in visit.standing.worded
    assigned = clinic.inbox.assign({held: Eye.LEFT}, "1")
    assert (assigned.id, assigned.screening.reasons[0].eye) == (visit.id, Eye.LEFT)
    assert held.name not in assigned.standing.worded
    assert clinic.inbox.entries() == []
    with pytest.raises(StaleError):
        clinic.inbox.discard([held])


def test_discarding_the_doubtful_file_concludes_the_visit(clinic, store, screener):
    screened(screener, store, photograph("left", HorizontalFieldOfView=200), *both())
    (study,) = clinic.inbox.entries()
    with pytest.raises(FunduscopeError, match="wide-field"):
        clinic.inbox.assign({study[0]: Eye.LEFT}, "1")
    clinic.inbox.discard(study)
    assert (outcomes(clinic), clinic.count_to_tell()) == ([("1", "no_referral")], 0)


@pytest.mark.parametrize(
    ("tags", "cause"),
    [
        ({"PatientBirthDate": "19700101"}, "another birth date"),
        ({"PatientName": "Okoro^Ben", "PatientSex": "M"}, "another name"),
    ],
)
def test_a_conflict_waits_for_somebody_who_may_correct(staff, store, screener, tags, cause):
    screened(screener, store, *both())
    assert screened(screener, store, *both(StudyInstanceUID="1.2.9", **tags)) == []
    (study,) = staff[Role.OPERATOR].inbox.entries()
    assert [cause in each.held for each in study] == [True, True]
    eyes = {each: each.tags.eye for each in study}
    with pytest.raises(AccessError):
        Clinic(store).inbox.preview(study[0])
    with pytest.raises(AccessError):
        staff[Role.OPERATOR].inbox.assign(eyes, "2")
    assert staff[Role.CLINICIAN].inbox.assign(eyes, "2").order is None
    assert "against the tags" in staff[Role.ADMIN].audit_log(1)[0].subject


def test_the_rest_of_a_moved_study_waits(clinic, store, screener):
    (visit,) = screened(screener, store, *both())
    clinic.move_visit(clinic.plan_move(visit.id, "2"))
    assert screened(screener, store, photograph("left", ill=True)) == []
    assert "under another patient" in clinic.inbox.entries()[0][0].held


def test_an_open_visit_takes_its_patients_files_and_never_saves_one_unseen(clinic, store, screener):
    draft, files = clinic.start_visit("1"), both()
    assert screened(screener, store, files[0], *both("2"))[0].patient.id == "2"
    assert (draft.collect(), draft.patient.name) == (True, "Ana Maria de la Cruz")
    arrive(store, files[1])
    with pytest.raises(FunduscopeError, match="has just come"):
        draft.save()
    assert draft.save().standing.outcome == "no_referral"
    assert screened(screener, store, *files) == []


def test_an_open_visit_is_not_cleared_past_a_file_with_no_eye(clinic, store):
    draft = clinic.start_visit("1")
    arrive(store, *both(), photograph("left", ill=True, ImageLaterality=""))
    draft.collect()
    assert draft.result().outcome == "inconclusive"
    draft.add_arrival(Eye.LEFT, *draft.doubtful())
    assert draft.save().screening.reasons[0].eye is Eye.LEFT


def test_a_discarded_visits_files_go_to_the_inbox(clinic, store):
    draft = clinic.start_visit("1")
    arrive(store, *both())
    draft.collect()
    draft.remove(Eye.LEFT, *draft.photos[Eye.LEFT])
    assert [each.tags.eye for each in draft.doubtful()] == [Eye.LEFT]
    draft.discard()
    causes = {each.held for study in clinic.inbox.entries() for each in study}
    assert causes == {
        "it was removed from a visit",
        "the visit that it came for was never saved",
    }


def test_what_a_forgotten_visit_took_keeps_the_rest_from_being_cleared(
    clinic, store, screener, monkeypatch
):
    draft = clinic.start_visit("1")
    arrive(store, photograph("left", ill=True))
    draft.collect()
    later = time.time() + 2 * receiving.AT_THE_DESK.total_seconds()
    monkeypatch.setattr(drafts.time, "time", lambda: later)
    (visit,) = screened(screener, store, *both())
    assert visit.standing.outcome == "inconclusive"


def test_a_late_photograph_goes_to_its_own_study_of_the_days_two(store, screener):
    (first,) = screened(screener, store, *both())
    screened(screener, store, *both(StudyInstanceUID="1.2.9"))
    assert screened(screener, store, photograph("left", ill=True))[0].id == first.id


def test_a_doubtful_file_counts_however_the_visit_came(clinic, store, screener):
    def handed_in(patient):
        files = {eye: [PhotoFile(eye, photograph(eye, patient))] for eye in Eye}
        return clinic.store_visit(Patient(), files)[0].standing.outcome

    def doubt(patient):
        arrive(store, photograph("left", patient, ImageLaterality="", StudyInstanceUID="1.2.9"))

    assert handed_in("1") == "no_referral"
    doubt("1"), doubt("2")
    assert handed_in("2") == "inconclusive"
    assert outcomes(clinic) == [("1", "inconclusive"), ("2", "inconclusive")]


def test_a_revised_report_follows_the_first(store, screener, monkeypatch):
    (first,) = screened(screener, store, *both())
    later = first.time + timedelta(minutes=5)
    monkeypatch.setattr(outcomes_module, "now", lambda: later)
    (second,) = screened(screener, store, photograph("left", ill=True))
    reports = [dicom.report(visit, b"%PDF") for visit in (first, second, sign(store, second))]
    assert [each.InstanceNumber for each in reports] == [1, 2, 3]
    assert len({each.SOPInstanceUID for each in reports}) == 3
    assert (reports[1].ContentTime, reports[1].DocumentTitle[-8:]) == (
        f"{later:%H%M%S}",
        "revised)",
    )
    assert fhir_bundle(second)["entry"][0]["resource"]["issued"] == later.isoformat()


def test_the_hospitals_spelling_of_an_id_goes_back_to_it(store, screener, add_visit):
    add_visit("ab12")
    (visit,) = screened(screener, store, *both("AB12", PatientName="", PatientBirthDate=""))
    assert visit.patient.id == "ab12"
    assert fhir_bundle(visit)["entry"][1]["resource"]["identifier"][0]["value"] == "AB12"


def test_an_old_study_takes_nobody_off_the_worklist(clinic, store, screener):
    screened(screener, store, *both(StudyDate="20190304", AccessionNumber=""))
    booked = [Appointment(patient=Patient(id="1"), order=Order(accession="A9"))]
    assert clinic.still_to_see(booked) == booked


def test_a_forgotten_visit_does_not_hold_a_study_for_ever(clinic, store, screener, monkeypatch):
    clinic.start_visit("1")
    assert screened(screener, store, *both()) == []
    later = time.time() + 2 * receiving.AT_THE_DESK.total_seconds()
    monkeypatch.setattr(drafts.time, "time", lambda: later)
    assert len(screened(screener, store)) == 1


def test_erasure_takes_what_was_received(clinic, store, screener):
    screened(screener, store, *both("Q-771"), photograph("left", "Q-771", ImageLaterality=""))
    screened(screener, store, photograph("left", "Q-771"))
    clinic.erase_patient(clinic.patient("Q-771"))
    assert b"q-771" not in readable_in(store).lower()


def test_a_study_that_named_no_patient_does_not_follow_a_moved_visit(clinic, store, screener):
    screened(screener, store, *(photograph(eye, "") for eye in Eye))
    (study,) = clinic.inbox.entries()
    visit = clinic.inbox.assign({each: each.eye for each in study}, "1")
    assert visit.order.accession == "A"
    clinic.move_visit(clinic.plan_move(visit.id, "2"))
    assert clinic.visit(visit.id).order is None


def test_a_signature_made_again_after_a_restore_is_another_instance(store, add_visit):
    lost = sign(store, add_visit())
    later = lost.review.model_copy(update={"time": lost.review.time + timedelta(hours=1)})
    again = lost.model_copy(update={"reviews": (later,)})
    uids = [dicom.report(each, b"%PDF").SOPInstanceUID for each in (lost, lost, again)]
    assert uids[0] == uids[1] != uids[2]
