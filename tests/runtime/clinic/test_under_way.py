import os
import random
import signal
import subprocess
import sys
import time
from datetime import date

import pytest
from PIL import ImageFilter

from funduscope import AccessError, Answer, Clinic, Eye, Grade, Patient, PhotoFile, Role, Store
from funduscope.clinic import audit
from funduscope.clinic.upkeep.verification import verify
from funduscope.clinic.visits import drafts
from funduscope.clinic.visits.drafts import ReviewDraft
from funduscope.errors import RecordsError, StaleError
from funduscope.system.storage import sha256
from tests.support.hospital import photograph, screened
from tests.support.pictures import dicom, retina, saved
from tests.support.visits import readable_in

LEFT, RIGHT = (PhotoFile(f"{eye}.jpg", saved(retina(eye))) for eye in ("left", "right"))


@pytest.fixture
def clinic(store, screener):
    return Clinic(store, screener)


def test_a_visit_outlives_its_process_and_only_one_screen_holds_it(clinic, store, screener):
    first = clinic.start_visit("7")
    first.patient = Patient(id="7", name="Ana")
    first.add(Eye.LEFT, LEFT)
    first.mark(Eye.RIGHT, "absent")
    later = Clinic(Store(store.folder), screener)
    (work,) = later.visits_under_way()
    assert (work.patient.name, work.photographs) == ("Ana", 1)
    second = later.start_visit("7")
    assert (second.id, second.photos[Eye.LEFT][0].file) == (first.id, LEFT)
    for change in (lambda: first.add(Eye.RIGHT, RIGHT), first.save, first.discard):
        with pytest.raises(StaleError, match="another screen"):
            change()
    assert not first.photos[Eye.RIGHT]
    assert second.save().standing.outcome == "no_referral"
    assert later.visits_under_way() == []


def test_others_see_it_but_only_a_senior_may_take_it_over(staff):
    draft = staff[Role.ADMIN].start_visit("7")
    staff[Role.ADMIN].log_out()
    (work,) = staff[Role.OPERATOR].visits_under_way()
    assert (work.owner_name, staff[Role.OPERATOR].is_own(work)) == ("The admin", False)
    for role, take_over in ((Role.OPERATOR, True), (Role.CLINICIAN, False)):
        with pytest.raises(AccessError):
            staff[role].resume_visit(draft.id, take_over)
    assert staff[Role.CLINICIAN].resume_visit(draft.id, take_over=True).id == draft.id


def test_the_first_account_gets_the_visit_that_was_begun_without_one(clinic):
    draft = clinic.start_visit("7")
    clinic.add_account("ada", "Ada", Role.ADMIN, "correct horse")
    assert clinic.log_in("ada", "correct horse").start_visit("7").id == draft.id


@pytest.mark.parametrize("how", ["discard", "expire", "erase"])
def test_nothing_of_it_stays_behind(clinic, store, add_visit, monkeypatch, how):
    visit, draft = add_visit("7"), clinic.start_visit("7")
    draft.add(Eye.LEFT, PhotoFile("telltale.jpg", LEFT.data + b"a telltale ending"))
    assert b"telltale" in readable_in(store)
    if how == "expire":
        later = time.time() + drafts.KEPT_FOR.total_seconds() + 1
        monkeypatch.setattr(time, "time", lambda: later)
    else:
        draft.discard() if how == "discard" else clinic.erase_patient(visit.patient)
    assert clinic.visits_under_way() == []
    assert b"telltale" not in readable_in(store)
    assert audit.entries(store)[-1].action == ("erased" if how == "erase" else "discarded")


def test_a_half_written_review_is_its_writers_until_signed(staff, add_visit):
    visit, clinician = add_visit(), staff[Role.CLINICIAN]
    answers = {eye: Answer(Grade.SEVERE, False) for eye in Eye}
    clinician.keep_review(visit.id, begun := ReviewDraft(reviews=0, answers=answers, note="Half"))
    clinician.lock()
    assert clinician.log_in("clinician", "correct horse").kept_review(visit.id) == begun
    assert [work.owner_name for work in staff[Role.ADMIN].reviews_under_way()] == ["The clinician"]
    clinician.sign(visit, answers, "Whole")
    assert clinician.reviews_under_way() == []


def test_a_retake_keeps_the_details_that_a_blurred_file_brought(clinic):
    tags = {"PatientName": "Quill^Ana", "PatientBirthDate": "19610423", "PatientSex": "F"}
    data = dicom(
        retina().filter(ImageFilter.GaussianBlur(9)), PatientID="7", Laterality="L", **tags
    )
    draft = clinic.start_visit(PhotoFile("a.dcm", data))
    draft.remove(Eye.LEFT, draft.photos[Eye.LEFT][0])
    assert draft.patient == Patient(
        id="7", name="Ana Quill", birth_date=date(1961, 4, 23), sex="female"
    )


def test_the_issuer_is_remembered_and_another_name_and_sex_is_remarked_on(clinic):
    def file(issuer, name, sex):
        tags = {"IssuerOfPatientID": issuer, "PatientName": name, "PatientSex": sex}
        data = dicom(retina(), PatientID="7", Laterality="L", PatientBirthDate="19610423", **tags)
        return PhotoFile("a.dcm", data)

    clinic.start_visit(file("A", "Doe^Jo", "F")).save()
    with pytest.raises(RecordsError, match="different issuer"):
        clinic.start_visit(file("B", "Doe^Jo", "F"))
    (photo,) = clinic.start_visit(file("A", "Roe^Al", "M")).save().screening.eyes[Eye.LEFT].photos
    assert "another name and sex" in photo.advice[-1]


def test_a_correction_during_the_visit_is_shown_before_it_is_saved(clinic, add_visit):
    seen = add_visit(Patient(id="7", name="Ann")).patient
    draft = clinic.start_visit("7")
    draft.add(Eye.LEFT, LEFT)
    clinic.correct_patient(seen, Patient(id="7", name="Anne"))
    with pytest.raises(StaleError, match="check it"):
        draft.save()
    assert draft.save().patient.name == "Anne"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_kill_at_any_moment_loses_no_photograph(store):
    program = [sys.executable, "-m", "tests.support.endless_adder", store.folder]
    pipes, rng = (
        {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True},
        random.Random(0),
    )
    done = {"added": set(), "saved": set()}
    with subprocess.Popen(program, **pipes) as worker:
        for _ in range(25):
            print(file=worker.stdin, flush=True)
            pid = int(worker.stdout.readline().split()[1])
            lines = [worker.stdout.readline() for _ in range(rng.randrange(6))]
            time.sleep(rng.uniform(0, 0.03))
            os.kill(pid, signal.SIGKILL)
            while not (line := worker.stdout.readline()).startswith("died"):
                lines.append(line)
            assert line.split()[1] == str(signal.SIGKILL.value)
            for step, what in map(str.split, lines):
                done[step].add(what)
    assert all(done.values())
    assert verify(Store(store.folder)) == []
    with store.reading() as db:
        assert done["saved"] <= {each for (each,) in db.execute("SELECT id FROM visits")}
        held = {sha256(data) for (data,) in db.execute("SELECT data FROM draft_files")}
        stored = {checksum for (checksum,) in db.execute("SELECT sha256 FROM files")}
    assert done["added"] <= held | stored
    assert not held & stored


def test_a_late_photograph_starts_that_eyes_half_written_answers_again(store, screener):
    (visit,) = screened(screener, store, *(photograph(eye) for eye in Eye))
    mild = dict.fromkeys(Eye, Answer(Grade.MILD, False))
    begun = ReviewDraft.untouched(visit).model_copy(update={"answers": mild, "note": "Half"})
    assert begun.continued(ReviewDraft.untouched(visit)) == begun
    (visit,) = screened(screener, store, photograph("left", ill=True))
    now = begun.continued(ReviewDraft.untouched(visit))
    assert now.answers[Eye.LEFT].refers
    assert (now.answers[Eye.RIGHT], now.note) == (mild[Eye.RIGHT], "Half")
