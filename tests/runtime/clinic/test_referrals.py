"""Follow-up, the work list and known findings, through the clinic."""

import csv
import io
from datetime import date, timedelta

import pytest

from funduscope import Clinic, Eye, Grade, Outcome, Query, Role
from funduscope.clinic.follow_up import work_list
from funduscope.clinic.follow_up.referrals import Need, markable
from funduscope.errors import AccessError, RecordsError, StaleError
from funduscope.intervals import SAME_DAY, STANDARD, Interval
from funduscope.photo.files.source import PhotoFile
from funduscope.records.patient import Patient
from funduscope.records.referral import Stage
from funduscope.records.visit import new_id
from funduscope.result.answer import Answer
from funduscope.vision import Symptoms, entered_vision
from tests.support.pictures import retina, saved
from tests.support.visits import HOSTILE, readable_in, sign

TODAY = date.today()
MODERATE, SEVERE = Answer(Grade.MODERATE, False), Answer(Grade.SEVERE, False)


@pytest.fixture
def clinic(store, screener):
    return Clinic(store, screener)


@pytest.fixture
def referred(add_visit):
    """To be seen within 91 days."""

    def add(patient="1", days_ago=0, outcome=Outcome.REFER, interval=STANDARD.vision):
        return add_visit(patient, days_ago, outcome=outcome, interval=interval)

    return add


def step(clinic, visit, stage, days=0, **more):
    day = TODAY + timedelta(days)
    return clinic.referrals.follow_up(visit, Stage(stage), day, name="Ana", **more)


def lines(clinic):
    return [(t.visit.patient.id, t.need) for t in clinic.referrals.work_list(page=None).tasks]


def visit_with(clinic, acuity, patient="1"):
    photos = {e: [PhotoFile(f"{e}.jpg", saved(retina(e)) + new_id().encode())] for e in Eye}
    vision = entered_vision({Eye.LEFT: acuity}, None, {})
    return clinic.store_visit(Patient(id=patient), photos, vision=vision)[0]


def test_a_referral_is_open_until_the_patient_is_seen_and_then_they_are_recalled(
    clinic, store, referred
):
    visit = referred(days_ago=30)
    assert (visit.deadline, lines(clinic)) == (
        Interval(latest=3).deadline(TODAY - timedelta(30)),
        [("1", Need.BOOK)],
    )
    for stage, days, need in [
        ("booked", 63, Need.BOOK),
        ("booked", 5, Need.WAITING),
        ("booked", -2, Need.CONFIRM),
        ("missed", -2, Need.MISSED),
    ]:
        visit = step(clinic, visit, stage, days)
        assert lines(clinic) == [("1", need)]
    assert work_list.count(store, Interval(latest=2).deadline(TODAY)) == {Need.MISSED: 1}
    assert work_list.count(store, TODAY + timedelta(62)) == {Need.OVERDUE: 1}
    visit = step(clinic, visit, "seen", note="Laser")
    assert (lines(clinic), clinic.visit(visit.id)) == ([], visit)
    assert (visit.seen.by, visit.seen.note, len(visit.steps)) == ("Ana", "Laser", 5)
    assert work_list.count(store, TODAY + timedelta(365)) == {Need.RECALL: 1}
    step(clinic, visit, "referred")
    assert lines(clinic) == [("1", Need.BOOK)]


def test_one_line_for_each_patient_with_the_most_urgent_first(clinic, store, referred, add_visit):
    add_visit("recall", 400)
    add_visit("well")
    add_visit("retake", 3, outcome=Outcome.INCONCLUSIVE, interval=None)
    step(clinic, referred("booked"), "booked", 9)
    step(clinic, referred("declined"), "declined")
    referred("new")
    referred("overdue", 100)
    referred("longer overdue", 200)
    add_visit("longer overdue")  # a clear visit closes no referral
    referred("overdue")
    sign(store, add_visit("tell"), "Exudates", left=MODERATE)
    referred("urgent", 0, Outcome.REFER_URGENT, STANDARD.proliferative)
    referred("today", 0, Outcome.REFER_URGENT, SAME_DAY)
    assert lines(clinic) == [
        *[("today", "book"), ("urgent", "book"), ("tell", "tell")],
        *[("longer overdue", "overdue"), ("overdue", "overdue"), ("new", "book")],
        *[("retake", "retake"), ("recall", "recall"), ("booked", "waiting")],
    ]
    overdue = clinic.referrals.work_list(Need.OVERDUE)
    assert (overdue.total, len(overdue.tasks), overdue.counts[Need.BOOK]) == (2, 2, 3)
    assert overdue.counts == clinic.referrals.counts()


def test_an_appointment_serves_earlier_referrals_but_not_later_ones(clinic, referred):
    first, second, third = (referred(days_ago=days) for days in (50, 40, 5))
    step(clinic, second, "seen", -10, found={Eye.LEFT: MODERATE})
    first, third = clinic.visit(first.id), clinic.visit(third.id)
    assert (first.stage, first.seen.found, third.stage) == ("seen", {}, "referred")


def test_a_signature_moves_the_deadline_and_a_worse_one_reopens(clinic, store, add_visit):
    visit = step(clinic, sign(store, add_visit(), "Exudates", left=MODERATE), "declined")
    visit = sign(store, visit, "Again", left=MODERATE)
    assert (visit.stage, lines(clinic)) == ("declined", [])
    visit = sign(store, visit, "Worse", left=SEVERE)
    clinic.mark_told(visit)
    (task,) = clinic.referrals.work_list().tasks
    assert (visit.stage, task.need, task.day) == (
        "referred",
        "book",
        Interval(latest=1).deadline(TODAY),
    )
    assert (sign(store, visit, "Dust").stage, lines(clinic)) == (None, [("1", Need.TELL)])


def test_what_makes_no_sense_changes_nothing(clinic, referred, add_visit):
    visit = referred(days_ago=3)
    for arguments, more, cause in [
        ((add_visit("2"), "seen"), {}, "did not refer"),
        ((visit, "seen", 1), {}, "give a day from"),
        ((visit, "booked", -4), {}, "give a day from"),
        ((visit, "under_care"), {}, "choose one of"),
        ((visit, "missed"), {"found": {Eye.LEFT: MODERATE}}, "was seen"),
        ((visit, "seen"), {"note": "x" * 401}, "within 400"),
    ]:
        with pytest.raises(RecordsError, match=cause):
            step(clinic, *arguments, **more)
    with pytest.raises(RecordsError, match="your name"):
        clinic.referrals.follow_up(visit, Stage.SEEN)
    step(clinic, visit, "booked", 3)
    with pytest.raises(StaleError):
        step(clinic, visit, "declined")
    assert [each.stage for each in clinic.visit(visit.id).steps] == ["booked"]


def test_trends_give_the_share_seen_in_time_and_the_eye_clinics_agreement(clinic, referred):
    visits = [referred(str(number), 100) for number in range(5)]
    step(clinic, visits[0], "seen", -9, found={Eye.LEFT: Answer(Grade.MILD)})
    step(clinic, visits[1], "seen", -8, found={Eye.LEFT: MODERATE})  # the model cleared that eye
    step(clinic, visits[2], "seen", -50)
    step(clinic, visits[3], "declined")
    referred("not yet due")
    old, new = clinic.trends(TODAY - timedelta(200))
    assert (old.seen_in_time, old.confirmed) == (2 / 5, 1 / 2)
    assert (new.seen_in_time, new.confirmed) == (None, None)


def test_the_eye_clinics_findings_label_the_training_set(
    clinic, store, add_visit, referred, tmp_path
):
    signed = sign(store, add_visit("1", 10), "Exudates", left=MODERATE)
    step(clinic, signed, "seen", found={Eye.LEFT: Answer(Grade.SEVERE)})
    step(clinic, referred("2", 10), "seen", found={Eye.RIGHT: Answer(Grade.MILD)})
    step(clinic, referred("3", 300), "seen", found={Eye.RIGHT: Answer(Grade.PROLIFERATIVE)})
    clinic.training_set(Query(), tmp_path / "set")
    rows = csv.DictReader((tmp_path / "set/labels.csv").read_text("utf-8-sig").splitlines())
    assert sorted((row["eye"], row["dr_grade"], row["glaucoma"]) for row in rows) == [
        ("left", "3", ""),
        ("right", "", ""),
        ("right", "1", ""),
    ]


def test_the_list_exports_as_text_and_erasure_takes_the_notes(clinic, store, referred):
    for number, text in enumerate(HOSTILE):
        step(clinic, referred(str(number)), "missed", note=text)
    rows = list(csv.DictReader(io.StringIO(clinic.referrals.csv().decode("utf-8-sig"))))
    assert [row["referral_note"] for row in rows] == [
        f"'{t}" if t[0] == "=" else t for t in HOSTILE
    ]
    assert clinic.audit_log()[-1].subject.endswith(" as work-list")
    clinic.erase_patient(clinic.patient("0"))
    assert HOSTILE[0].encode() not in readable_in(store)


def test_a_known_finding_is_not_referred_afresh_until_it_worsens_or_the_mark_ends(staff):
    nurse, doctor = staff[Role.OPERATOR], staff[Role.CLINICIAN]
    first = visit_with(nurse, "6/18")
    with pytest.raises(AccessError):
        nurse.referrals.mark_known(first, markable(first))
    with pytest.raises(AccessError):
        nurse.referrals.csv()
    with pytest.raises(RecordsError, match="choose the findings"):
        doctor.referrals.mark_known(first, markable(first), discharged=True)
    first = doctor.referrals.mark_known(first, markable(first), name="Somebody else")
    assert (first.stage, first.steps[-1].by, lines(nurse)) == ("under_care", "The clinician", [])

    again = visit_with(nurse, "6/18")
    assert again.standing.outcome is Outcome.NO_REFERRAL
    assert again.id in [each.visit_id for each in doctor.review_queue().visits]
    signed = doctor.sign(again, {eye: again.answer(eye) for eye in Eye})
    assert "Already under an eye clinic" in signed.standing.worded
    assert visit_with(nurse, "6/36").standing.outcome is Outcome.REFER

    (mark,) = nurse.referrals.marks("1")
    nurse.referrals.end_mark("1", mark)
    assert visit_with(nurse, "6/18").standing.outcome is Outcome.REFER
    with pytest.raises(StaleError):
        nurse.referrals.end_mark("1", mark)


def test_a_moved_visit_leaves_the_first_patients_care_behind(clinic):
    first = visit_with(clinic, "6/18")
    clinic.referrals.mark_known(first, markable(first), name="Dr Okafor")
    held = visit_with(clinic, "6/18")
    clinic.sign(held, {eye: held.answer(eye) for eye in Eye}, name="Dr Okafor")
    for visit, patient in ((held, "2"), (first, "3")):
        clinic.move_visit(clinic.plan_move(visit.id, patient))
        moved = clinic.visit(visit.id)
        assert (moved.screening.outcome, moved.standing.outcome) == ("refer", "refer")
        assert (moved.stage, clinic.referrals.marks(patient)) == ("referred", [])
    assert sorted(lines(clinic)) == [("2", "tell"), ("3", "tell")]


def test_vision_outlives_a_restart_and_sudden_loss_needs_no_photograph(clinic, store, screener):
    draft = clinic.start_visit("1")
    draft.vision = entered_vision({Eye.RIGHT: "HM"}, Symptoms.SUDDEN_LOSS, {})
    visit = Clinic(store, screener).resume_visit(draft.id).save()
    assert (visit.screening.vision, visit.deadline) == (draft.vision, TODAY)
    assert visit.scope == "No photograph was screened."
    assert clinic.sign(visit, {}, name="Dr Okafor").standing.interval == SAME_DAY


def test_vision_binds_a_signature_but_not_the_agreement_figure(clinic):
    visit = visit_with(clinic, "6/60")
    answers = {eye: visit.answer(eye) for eye in Eye}
    assert clinic.sign(visit, answers, name="Dr Okafor").standing.outcome is Outcome.REFER
    assert clinic.trends(TODAY)[0].agreement == 1
    clinic.sign(clinic.visit(visit.id), answers | {Eye.LEFT: MODERATE}, "Missed", name="Dr Okafor")
    assert clinic.trends(TODAY)[0].agreement == 0
    urgent = clinic.sign(clinic.visit(visit.id), answers, "A tear", name="Dr Okafor", urgent=True)
    assert (urgent.standing.outcome, urgent.deadline) == (
        "refer_urgent",
        Interval(latest=1).deadline(TODAY),
    )


def test_an_ended_mark_no_longer_holds_the_latest_visit_back(clinic):
    first = visit_with(clinic, "6/18")
    clinic.referrals.mark_known(first, markable(first), name="Dr Okafor")
    held = visit_with(clinic, "6/18")
    clinic.referrals.end_mark("1", *clinic.referrals.marks("1"))
    held = clinic.visit(held.id)
    signed = clinic.sign(held, {eye: held.answer(eye) for eye in Eye}, name="Dr Okafor")
    assert (signed.standing.outcome, lines(clinic)) == ("refer", [("1", Need.TELL)])


def test_an_ended_mark_opens_the_referral_that_it_closed(clinic):
    first = visit_with(clinic, "6/18")
    clinic.referrals.mark_known(first, markable(first), name="Dr Okafor")
    clinic.referrals.end_mark("1", *clinic.referrals.marks("1"))
    assert lines(clinic) == [("1", Need.BOOK)]


def test_a_misfiled_visits_mark_no_longer_holds_the_first_patient_back(clinic):
    misfiled = visit_with(clinic, "6/18")
    clinic.referrals.mark_known(misfiled, markable(misfiled), name="Dr Okafor")
    own = visit_with(clinic, "6/18")
    clinic.move_visit(clinic.plan_move(misfiled.id, "2"))
    assert clinic.visit(own.id).standing.outcome is Outcome.REFER


@pytest.mark.parametrize("stage", ["booked", "seen"])
def test_a_misfiled_visits_appointment_no_longer_serves_the_first_patient(clinic, referred, stage):
    step(clinic, earlier := referred(days_ago=400), "seen", -380)
    own, misfiled = referred(days_ago=10), referred()
    step(clinic, misfiled, stage, note="Somebody else")
    clinic.move_visit(clinic.plan_move(misfiled.id, "2"))
    assert [clinic.visit(each.id).stage for each in (earlier, own)] == ["seen", "referred"]


def test_a_new_reason_in_corrected_vision_opens_a_closed_referral(clinic):
    visit = visit_with(clinic, "6/18")
    visit = clinic.referrals.mark_known(visit, markable(visit), name="Dr Okafor")
    worse = clinic.correct_visit(visit, entered_vision(dict.fromkeys(Eye, "6/18"), None, {}))
    assert (worse.stage, lines(clinic)) == ("referred", [("1", Need.TELL)])
