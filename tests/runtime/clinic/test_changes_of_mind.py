"""What follows when an outcome, a measurement or a day is changed."""

from datetime import date, timedelta

import numpy as np
import pytest
from PIL import Image

from funduscope import Clinic, Condition, Grade, Query
from funduscope.clinical import Eye
from funduscope.errors import RecordsError, StaleError
from funduscope.intervals import Interval
from funduscope.photo.files.source import PhotoFile
from funduscope.records.patient import Patient
from funduscope.records.referral import Stage
from funduscope.result.answer import Answer
from funduscope.vision import Vision, WarningSign
from tests.support.hospital import photograph
from tests.support.pages import words_of
from tests.support.pictures import retina, saved
from tests.support.visits import sign

TODAY, MODERATE, SEVERE = date.today(), Answer(Grade.MODERATE, False), Answer(Grade.SEVERE, False)


@pytest.fixture
def clinic(store, screener):
    return Clinic(store, screener)


def needs(clinic):
    return [(task.visit.patient.id, task.need) for task in clinic.referrals.work_list().tasks]


@pytest.mark.parametrize(
    ("then", "left"), [(Stage.CANCELLED, []), (Stage.KEPT, [("1", "waiting")])]
)
def test_a_referral_that_is_withdrawn_is_told_and_its_appointment_settled(
    clinic, store, add_visit, then, left
):
    visit = sign(store, add_visit(), "Blots", left=MODERATE)
    clinic.mark_told(visit)
    visit = clinic.referrals.follow_up(visit, Stage.BOOKED, TODAY + timedelta(9), name="Ana")
    with pytest.raises(RecordsError, match="add a note"):
        sign(store, visit)
    visit = sign(store, visit, "It was dust")
    assert (visit.standing.outcome, needs(clinic)) == ("no_referral", [("1", "tell")])
    clinic.mark_told(visit)
    assert needs(clinic) == [("1", "cancel")]
    visit = clinic.referrals.follow_up(visit, then, name="Ana")
    assert needs(clinic) == left
    assert ("Your appointment is on" in words_of(clinic.letter(visit.id))) == bool(left)


def test_a_patient_who_was_seen_needs_no_telling_and_no_acting_now(clinic, store, add_visit):
    first, second = (
        sign(store, add_visit(photographed=TODAY - timedelta(days)), "Blots", left=MODERATE)
        for days in (500, 400)
    )
    assert "act now" in first.standing.worded
    clinic.referrals.follow_up(second, Stage.SEEN, name="Ana")
    assert needs(clinic) == []
    assert "act now" not in clinic.visit(first.id).standing.worded


def test_only_an_emergency_sorts_above_the_urgent(clinic, store, add_visit):
    days = (Interval(latest=6).deadline(TODAY - timedelta(n)) for n in range(175, 190))
    old = TODAY - timedelta(175 + next(n for n, day in enumerate(days) if day <= TODAY))
    sign(store, add_visit("routine", photographed=old), "Blots", left=MODERATE)
    sign(store, add_visit("urgent"), "Many blots", left=SEVERE)
    clinic.correct_visit(add_visit("today"), Vision(warning_signs={WarningSign.CURTAIN}))
    assert [patient for patient, _need in needs(clinic)] == ["today", "urgent", "routine"]


def test_a_signed_visits_vision_and_day_are_corrected(clinic, store, add_visit):
    signed = sign(store, add_visit())
    visit = clinic.correct_visit(signed, Vision(pressure={Eye.LEFT: 30}), TODAY - timedelta(3))
    assert (visit.review.outcome, visit.review.signed_by) == ("refer", "Dr Okafor")
    assert visit.deadline == Interval(latest=3).deadline(TODAY - timedelta(3))
    assert (needs(clinic), clinic.review_queue().total) == ([("1", "tell")], 0)
    assert any(e.subject.endswith("vision and day corrected") for e in clinic.audit_log())
    with pytest.raises(StaleError):
        clinic.correct_visit(signed, Vision())
    with pytest.raises(RecordsError, match="give a day from"):
        clinic.correct_visit(visit, photographed=TODAY + timedelta(1))


def test_a_corrected_birth_date_decides_who_is_a_child(clinic, add_visit):
    visit, baby = add_visit(), Patient(id="1", birth_date=TODAY - timedelta(weeks=7))
    clinic.correct_patient(visit.patient, baby)
    assert clinic.visit(visit.id).standing.outcome == "inconclusive"
    assert "not made for children" in words_of(clinic.letter(visit.id))
    clinic.correct_patient(baby, Patient(id="1", birth_date=date(1961, 4, 23)))
    assert clinic.visit(visit.id).standing.outcome == "no_referral"


@pytest.mark.parametrize(("age", "outcome"), [("007W", "inconclusive"), ("012Y", "no_referral")])
def test_so_does_a_dicom_age(screener, age, outcome):
    left, right = (
        photograph(eye, PatientBirthDate="", PatientAge=age) for eye in ("left", "right")
    )
    assert screener.screen(left, right).outcome == outcome


def test_lists_go_by_the_day_of_the_photographs(clinic, add_visit):
    new, old = add_visit(), add_visit(photographed=date(2024, 2, 3))
    assert [each.visit_id for each in clinic.search(Query()).visits] == [new.id, old.id]
    assert [each.id for each in clinic.same_patient(new.id)] == [old.id, new.id]
    assert [
        v.id for v in clinic.visits(Query(since=date(2024, 1, 1), until=date(2024, 3, 31)))
    ] == [old.id]
    assert [period.start for period in clinic.trends(date.min)] == ["2024-02", f"{TODAY:%Y-%m}"]


def test_the_letter_says_where_to_go_and_whom_to_ring(clinic, store, add_visit):
    clinic.change_settings(clinic_phone="0113 496 0000", referral_hospital="St Lucy's, Ward 4")
    cleared, referred = add_visit(), sign(store, add_visit("2"), "Blots", left=MODERATE)
    assert [
        "0113 496 0000" in (w := words_of(clinic.letter(v.id))) and "Ward 4" in w
        for v in (cleared, referred)
    ] == [False, True]
    assert "0113 496 0000" in words_of(clinic.letter(cleared.id))


@pytest.mark.parametrize("left", [Answer(Grade.NONE, False), Answer()], ids=["clear", "unjudged"])
def test_only_a_kept_appointment_is_in_the_letter_of_a_visit_that_no_longer_refers(
    clinic, store, add_visit, left
):
    clinic.change_settings(referral_hospital="Ward 4")
    visit = sign(store, add_visit(), "Blots", left=MODERATE)
    visit = clinic.referrals.follow_up(visit, Stage.BOOKED, name="Ana")
    visit = sign(store, visit, "Dust", left=left)
    assert "Ward 4" not in words_of(clinic.letter(visit.id))
    clinic.referrals.follow_up(visit, Stage.KEPT, name="Ana")
    words = words_of(clinic.letter(visit.id))
    assert ("Ward 4" in words, "Your appointment is on" in words) == (True, True)


def test_a_burnt_out_disc_is_named_on_every_paper(clinic):
    draft = clinic.start_visit("1")
    for eye in Eye:
        draft.add(eye, PhotoFile(eye, saved(with_burnt_disc(clinic._screener, retina(eye)))))
    visit = draft.save()
    assert (visit.standing.outcome, Condition.GLAUCOMA in visit.screened_for) == (
        "no_referral",
        False,
    )
    assert "flash burnt out" in words_of(clinic.pdf(visit.id))
    assert "could not check this eye for glaucoma" in words_of(clinic.letter(visit.id))
    judged = {eye: Answer(Grade.NONE, False) for eye in Eye}
    assert (
        Condition.GLAUCOMA in clinic.sign(visit, judged, "The cups show", name="Dr O").screened_for
    )


def with_burnt_disc(screener, image):
    reading = screener.examine(saved(image))[0].result.reading
    y, x = np.mgrid[-1 : 1 : image.height * 1j, -1 : 1 : image.width * 1j]
    away = np.hypot(x - reading.disc.x, y - reading.disc.y) / reading.disc_radius
    gain = 1 + 1.6 * np.exp(-((away / 1.1) ** 4))
    return Image.fromarray((np.asarray(image) * gain[..., None]).clip(0, 255).astype(np.uint8))
