"""Referral on vision, and findings that an eye clinic knows of."""

from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from funduscope import Condition, Eye, Grade, Outcome, Unphotographed
from funduscope.intervals import SAME_DAY, STANDARD, Interval, Intervals, Unit
from funduscope.result.answer import Answer
from funduscope.result.known import Known
from funduscope.screening.referral import conclude
from funduscope.screening.rules import Case
from funduscope.vision import Scale, Symptoms, entered_vision

L, R = Eye.LEFT, Eye.RIGHT
BOTH = [Condition.DR, Condition.GLAUCOMA]
CLEAR = Answer(Grade.NONE, False)


def decided(left=CLEAR, right=CLEAR, acuity=None, symptoms=None, pressure=None, **options):
    vision = entered_vision({L: acuity}, symptoms and Symptoms(symptoms), {L: pressure})
    return conclude(Case({L: left, R: right}, BOTH, vision=vision, **options), date.today())


def codes(decision):
    return [reason.tag for reason in decision.reasons]


def known(discharged=False, **found):
    return [Known(reason, date(2025, 3, 1), discharged) for reason in decided(**found).reasons]


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        *(({"acuity": a}, []) for a in ("6/12", "20/40", "0.5 decimal", "0.3 logMAR", "6/12+1")),
        *(
            ({"acuity": a}, ["vision:left"])
            for a in ("6/12-1", "6/15", "20/50", "0.49 decimal", "0.32 logMAR", "CF", "NPL")
        ),
        ({"acuity": "unable"}, ["vision_not_measurable:left"]),
        ({"symptoms": "none", "pressure": "23.9"}, []),
        ({"symptoms": "new"}, ["symptoms"]),
        ({"pressure": "24"}, ["pressure:left"]),
        ({"left": Unphotographed.ABSENT, "acuity": "NPL"}, []),
    ],
)
def test_what_refers_a_patient_with_clear_photographs(found, expected):
    decision = decided(**found)
    assert codes(decision) == expected
    assert decision.outcome == ("refer" if expected else "no_referral")


def test_sudden_loss_is_today_whatever_the_photographs_show():
    for left in (CLEAR, None, Answer(Grade.PROLIFERATIVE, True)):
        decision = decided(left, symptoms="sudden_loss", day=date(2020, 1, 1))
        assert (decision.outcome, decision.interval) == (Outcome.REFER_URGENT, SAME_DAY)
        assert decision.advice.startswith(
            "Refer as an emergency, to be seen by an ophthalmologist today. The patient has had"
        )


def test_a_clinicians_own_referral_may_be_urgent_and_in_weeks():
    intervals = Intervals(proliferative=Interval.of(0, 2, Unit.WEEKS))
    decision = decided(Answer(Grade.MODERATE, True), intervals=intervals, urgently=True)
    assert (decision.outcome, codes(decision)[0]) == (Outcome.REFER_URGENT, "clinician")
    assert "to be seen within 2 weeks" in decision.advice


MODERATE, SUSPECT = Answer(Grade.MODERATE, False), Answer(Grade.NONE, True)


@pytest.mark.parametrize(
    ("then", "now", "refers"),
    [
        ({"left": MODERATE}, {"left": MODERATE}, False),
        ({"left": MODERATE}, {"right": MODERATE}, True),
        ({"left": MODERATE}, {"left": MODERATE, "side_in_doubt": [L]}, True),
        ({"left": MODERATE}, {"left": Answer(Grade.SEVERE, False)}, True),
        ({"left": MODERATE}, {"left": Answer(Grade.MODERATE, True)}, True),
        ({"left": MODERATE}, {"left": MODERATE, "symptoms": "new"}, True),
        ({"left": MODERATE}, {"left": MODERATE, "refer_anyway": True}, True),
        ({"left": Answer(Grade.PROLIFERATIVE, False)}, {"left": Answer(Grade.SEVERE, False)}, True),
        ({"symptoms": "new"}, {"symptoms": "new"}, True),
        ({"acuity": "6/18"}, {"acuity": "20/60"}, False),
        ({"acuity": "6/18"}, {"acuity": "6/24"}, True),
        ({"acuity": "0.5 logMAR"}, {"acuity": "0.6 logMAR"}, True),
        ({"acuity": "CF"}, {"acuity": "HM"}, True),
        ({"pressure": "25"}, {"pressure": "27"}, False),
        ({"pressure": "25"}, {"pressure": "28"}, True),
        ({"left": SUSPECT, "discharged": True}, {"left": SUSPECT}, False),
        ({"left": MODERATE, "discharged": True}, {"left": MODERATE}, True),
    ],
)
def test_only_the_same_finding_is_held_back(then, now, refers):
    decision = decided(**now, known=known(**then))
    if refers:
        assert decision == decided(**now)
    else:
        assert decision.outcome is Outcome.NO_REFERRAL
        assert [note.about for note in decision.notes] == [r.code for r in decided(**now).reasons]


def test_a_known_finding_is_said_and_shortens_recall_but_clears_no_gap():
    decision = decided(MODERATE, known=known(left=MODERATE))
    assert decision.interval == STANDARD.mild
    assert "keep its appointments: The left eye shows moderate" in decision.advice
    assert decided(MODERATE, None, known=known(left=MODERATE)).outcome is Outcome.INCONCLUSIVE


eyes = st.none() | st.builds(Answer, st.sampled_from(Grade), st.booleans())
measured = st.fixed_dictionaries(
    {
        "acuity": st.sampled_from([None, *Scale.METRES.lines]),
        "symptoms": st.sampled_from([None, *Symptoms]),
        "pressure": st.sampled_from([None, "12", "24", "40"]),
    }
)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(eyes, eyes, measured)
def test_vision_never_weakens_an_outcome_and_nothing_urgent_is_held_back(left, right, vision):
    alone, both = decided(left, right), decided(left, right, **vision)
    assert list(Outcome).index(both.outcome) <= list(Outcome).index(alone.outcome)
    if alone.outcome in (Outcome.REFER, Outcome.REFER_URGENT):
        assert set(alone.reasons) <= set(both.reasons)
        assert both.interval.span[1] <= alone.interval.span[1]
    if both.outcome is Outcome.REFER_URGENT:
        assert decided(left, right, **vision, known=known(left=left, right=right, **vision)) == both
