from datetime import date, timedelta

import pytest

from funduscope import Eye, Grade, Outcome
from funduscope.clinic.patients import moving, registry
from funduscope.clinic.review import signing
from funduscope.clinic.visits import archive, history
from funduscope.clinic.visits.history import Query
from funduscope.errors import RecordsError
from funduscope.records.patient import Patient
from funduscope.result.answer import Answer
from tests.support.visits import HOSTILE, sign

SEVERE = Answer(Grade.SEVERE, False)


def ids(page):
    return [visit.patient.id for visit in page.visits]


def test_an_override_changes_the_outcome_and_keeps_the_models(store, add_visit):
    visit = add_visit()
    sign(store, visit, "Four quadrants", left=SEVERE)
    stored = archive.load(store, visit.id)
    assert (stored.standing.outcome, stored.review.signed_by) == ("refer_urgent", "Dr Okafor")
    assert stored.screening == visit.screening
    assert ids(history.search(store, Query(outcome=Outcome.REFER_URGENT))) == ["1"]
    assert ids(history.due_for_recall(store, date.max)) == []
    assert ids(history.to_tell(store)) == ["1"]
    signing.mark_told(store, visit.id, "test")
    sign(store, stored, "Agreed", left=SEVERE)
    assert ids(history.to_tell(store)) == []


def test_what_cannot_be_signed(store, add_visit):
    visit = add_visit()
    with pytest.raises(RecordsError, match="add a note"):
        sign(store, visit, left=SEVERE)
    with pytest.raises(RecordsError, match="your name"):
        signing.sign(store, visit, dict.fromkeys(Eye, SEVERE), "x", " ", "test")
    with pytest.raises(RecordsError, match="each eye"):
        signing.sign(store, visit, {Eye.LEFT: SEVERE}, "x", "A", "test")
    sign(store, visit)
    with pytest.raises(RecordsError, match="just signed"):
        sign(store, visit)


def test_a_review_follows_the_referral_rules(store, add_visit):
    assert sign(store, add_visit(), "Hazy", left=Answer()).standing.outcome == "inconclusive"
    assert sign(store, add_visit(one_side=True)).standing.outcome == "inconclusive"
    visit = add_visit()
    answers = {eye: visit.answer(eye) for eye in Eye}
    signed = signing.sign(store, visit, answers, "Oedema", "A", "test", refer_anyway=True)
    assert signed.standing.outcome == "refer"


def test_the_queue_has_the_urgent_first_and_a_tenth_of_the_cleared(store, add_visit):
    for number in range(20):
        add_visit(f"clear {number}", visit_id=f"{number:032x}")
    waiting = {outcome: add_visit(outcome, outcome=outcome) for outcome in list(Outcome)[2::-1]}
    sign(store, waiting[Outcome.REFER])
    assert ids(history.review_queue(store)) == [
        "refer_urgent",
        "inconclusive",
        "clear 0",
        "clear 10",
    ]


@pytest.mark.parametrize(
    ("query", "found"),
    [
        (Query(), ["c%", "007", "7"]),
        (Query(text="7"), ["007", "7"]),
        (Query(patient_id="7"), ["7"]),
        (Query(text="NUNEZ jose"), ["7"]),
        (Query(text="ИВАН"), ["007"]),
        (Query(text="%"), ["c%"]),
        (Query(text=HOSTILE[-1]), []),
        (Query(since=date.today() - timedelta(5), until=date.today() - timedelta(5)), ["007"]),
        (Query(outcome=Outcome.REFER), ["c%"]),
    ],
)
def test_search(store, add_visit, query, found):
    add_visit(Patient(id="7", name="José Núñez"), days_ago=10)
    add_visit(Patient(id="007", name="Иванова"), days_ago=5)
    add_visit("c%", outcome=Outcome.REFER)
    assert ids(history.search(store, query)) == found


def test_recall_goes_by_each_patients_latest_visit(store, add_visit):
    earlier = add_visit("came back", days_ago=800)
    add_visit("overdue", days_ago=400)
    add_visit("came back", days_ago=10)
    add_visit("referred", days_ago=400, outcome=Outcome.REFER)
    add_visit("retake", outcome=Outcome.INCONCLUSIVE)
    sign(store, earlier)
    assert ids(history.due_for_recall(store, date.today())) == ["overdue", "retake"]


def test_a_visit_under_the_wrong_id_can_be_moved(store, add_visit):
    add_visit("1001", days_ago=400)
    wrong, typo = add_visit("1001"), add_visit("typo")
    moving.move(store, wrong.id, "1010", "test")
    moving.move(store, typo.id, "1010", "test")
    assert ids(history.search(store, Query())) == ["1010", "1010", "1001"]
    assert ids(history.due_for_recall(store, date.today())) == ["1001"]
    assert ids(history.due_for_recall(store, date.max)) == ["1001", "1010"]
    assert registry.find(store, "typo", "test") is None


def test_trends(store, add_visit, screened):
    add_visit(days_ago=1)
    sign(store, add_visit(outcome=Outcome.REFER))  # the clinician finds both eyes healthy
    sign(store, add_visit())
    sign(store, add_visit())
    eyes = screened[0].screening.eyes
    add_visit(eyes=eyes | {Eye.LEFT: eyes[Eye.LEFT].model_copy(update={"dr": None})})
    today = screened[0].time.date()
    before, period = history.trends(store, today - timedelta(1), daily=True)
    assert (before.visits, before.agreement) == (1, None)
    assert period == history.Period(str(today), 4, 1 / 4, 1 / 4, 2 / 3)
