import itertools
import re
from dataclasses import replace
from typing import NamedTuple

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from funduscope import Caution, Condition, Eye, Grade, Outcome, Problem, Unphotographed
from funduscope.conditions.retinopathy import DrFinding
from funduscope.gate.reading import Landmark, Reading
from funduscope.intervals import LOW_RESOURCE, STANDARD, Interval, Intervals
from funduscope.result.answer import Answer
from funduscope.result.eyes import EyeResult, PhotoResult
from funduscope.screening.referral import case_of, conclude
from funduscope.screening.rules import Case

L, R = Eye.LEFT, Eye.RIGHT


class Taken(NamedTuple):
    grade: int | None  # None if refused
    side: Eye
    macula: bool = True


def eye(photographs):
    def photo(taken):
        if taken.grade is None:
            return PhotoResult("x", None, (Problem.BLURRED,))
        spot = Landmark(0, 0, 1)
        reading = Reading(1, 1, 1, 1, float(taken.side is R), spot, spot, 0.15)
        finding = DrFinding(Grade(taken.grade), tuple(float(g == taken.grade) for g in range(5)))
        warnings = () if taken.macula else (Caution.MACULA_NOT_VISIBLE,)
        return PhotoResult(
            "x",
            None,
            (),
            warnings,
            reading=reading,
            findings={Condition.DR: finding} if finding else {},
        )

    return EyeResult(tuple(map(photo, photographs))) if photographs else None


def decision(left, right):
    return conclude(case_of({L: eye(left), R: eye(right)}))


@pytest.mark.parametrize(
    ("left", "right", "outcome", "advice"),
    [
        ([Taken(0, L)], [Taken(0, R)], "no_referral", "1 to 2 years"),
        ([Taken(1, L)], [Taken(0, R)], "no_referral", "6 to 12 months"),
        ([Taken(0, L), Taken(2, L)], [Taken(0, R)], "refer", "within 6 months"),
        (
            [Taken(2, L)],
            [Taken(3, R)],
            "refer_urgent",
            "within 1 month. The right eye shows severe",
        ),
        ([Taken(4, L, macula=False)], [], "refer_urgent", "(grade 4). The right eye has no"),
        ([Taken(0, L)], [], "inconclusive", "right eye has no photograph"),
        ([Taken(None, L)], [Taken(1, R)], "inconclusive", "left eye could not be judged"),
        ([Taken(0, L, macula=False)], [Taken(0, R)], "inconclusive", "dilate and retake"),
        ([Taken(0, L)], [Taken(0, L)], "inconclusive", "same eye"),
        ([Taken(0, R)], [Taken(0, L)], "no_referral", "1 to 2 years"),
        ([], [], "inconclusive", "no photograph"),
    ],
)
def test_rules(left, right, outcome, advice):
    decided = decision(left, right)
    assert decided.outcome == outcome
    assert advice in decided.advice


photographs = st.lists(
    st.builds(
        Taken,
        st.sampled_from([0, 0, 0, 1, 1, None, None, 2, 3, 4]),
        st.sampled_from(Eye),
        st.booleans(),
    ),
    max_size=3,
)


@settings(derandomize=True, max_examples=1500, deadline=None)
@given(photographs, photographs)
@example([Taken(0, L)], [Taken(0, L), Taken(0, R, macula=False)])
def test_only_the_rules_clear_a_patient(left, right):
    worst = max((taken.grade for taken in left + right if taken.grade is not None), default=0)
    may_clear = any(
        a.side != b.side and a.macula and b.macula and None not in (a.grade, b.grade)
        for a in left
        for b in right
    )
    expected = Outcome.NO_REFERRAL if may_clear else Outcome.INCONCLUSIVE
    if worst >= 2:
        expected = Outcome.REFER_URGENT if worst >= 3 else Outcome.REFER
    assert decision(left, right).outcome is expected


def test_the_worst_photograph_decides_even_without_the_macula():
    assert eye([Taken(0, L), Taken(1, L, macula=False), Taken(None, L)]).dr.grade == 1


HEALTHY, BOTH = Answer(Grade.NONE, False), (Condition.DR, Condition.GLAUCOMA)


@pytest.mark.parametrize(
    ("left", "right", "intervals", "advice"),
    [
        (
            Answer(Grade.MODERATE, True),
            HEALTHY,
            STANDARD,
            "within 3 months. The left eye is a glauc",
        ),
        (Answer(Grade.PROLIFERATIVE, True), HEALTHY, STANDARD, "urgently .* within 1 month"),
        (Answer(Grade.MODERATE, False), HEALTHY, LOW_RESOURCE, "seen within 1 year"),
        (Answer(Grade.MILD, False), HEALTHY, LOW_RESOURCE, "again in 1 to 2 years"),
        (Answer(Grade.NONE), HEALTHY, STANDARD, "left eye was not assessed for glaucoma"),
        (Unphotographed.ABSENT, HEALTHY, STANDARD, "rests on the right eye alone"),
        (Unphotographed.IMPOSSIBLE, HEALTHY, STANDARD, "^Refer .* cannot be photographed"),
    ],
)
def test_advice(left, right, intervals, advice):
    assert re.search(advice, conclude(Case({L: left, R: right}, BOTH, intervals)).advice)


@pytest.mark.parametrize("conditions", [BOTH, BOTH[:1], BOTH[1:]])
def test_every_combination_of_two_eyes(conditions):
    grades = [None, *Grade] if Condition.DR in conditions else [None]
    suspects = [None, False, True] if Condition.GLAUCOMA in conditions else [None]
    states = [
        None,
        *Unphotographed,
        *itertools.starmap(Answer, itertools.product(grades, suspects)),
    ]
    for left, right in itertools.product(states, repeat=2):
        present = [state for state in (left, right) if state is not Unphotographed.ABSENT]
        seen = [state for state in present if isinstance(state, Answer)]
        answered = sum(
            (s.grade if Condition.DR in conditions else s.suspect) is not None for s in seen
        )
        if any(s.grade in (3, 4) for s in seen):
            expected = Outcome.REFER_URGENT
        elif any(s.grade == 2 or s.suspect for s in seen) or Unphotographed.IMPOSSIBLE in present:
            expected = Outcome.REFER
        elif present and answered == len(present):
            expected = Outcome.NO_REFERRAL
        else:
            expected = Outcome.INCONCLUSIVE
        assert conclude(Case({L: left, R: right}, conditions)).outcome is expected, (left, right)


def test_the_reason_that_sets_the_deadline_comes_first():
    left = Answer.of({"dr": Grade.PROLIFERATIVE, "oedema": True})
    decided = conclude(Case({L: left, R: Answer(Grade.MODERATE, True)}, BOTH))
    assert [r.tag for r in decided.reasons] == [
        "dr:left",
        "glaucoma:right",
        "oedema:left",
        "dr:right",
    ]
    assert "within 1 month. The left eye shows proliferative" in decided.advice
    assert [note.tag for note in decided.notes] == ["not_judged:left"]


def test_the_headline_doubts_the_side_of_a_photograph_that_looks_exchanged():
    (photo,) = eye([Taken(4, R)]).photos
    exchanged = EyeResult((replace(photo, warnings=(Caution.WRONG_EYE,)),))
    decided = conclude(case_of({L: exchanged, R: None}))
    assert "(grade 4). A photograph given as the left eye may show the right" in decided.advice
    assert decided.reasons[0].to_dict() == {"code": "dr", "eye": "left", "side_in_doubt": True}


def test_grade_3_waits_no_longer_than_grade_4_whatever_the_clinic_stored():
    stored = Intervals(severe=Interval(latest=6), proliferative=Interval(latest=2))
    assert conclude(Case({L: Answer(Grade.SEVERE)}, BOTH, stored)).interval == stored.proliferative


answers = st.fixed_dictionaries(
    {c: st.sampled_from([None, *c.definition.choices().values()]) for c in Condition}
)
months = st.builds(Interval, latest=st.integers(1, 12))


@settings(derandomize=True, max_examples=500, deadline=None)
@given(answers, answers, st.sets(st.sampled_from(Condition), min_size=1), months)
def test_every_finding_is_a_reason_and_every_gap_stops_clearing(left, right, conditions, wait):
    eyes = {
        e: {c: v for c, v in given.items() if c in conditions}
        for e, given in ((L, left), (R, right))
    }
    intervals = Intervals(suspects={"oedema": wait})
    decided = conclude(
        Case({e: Answer.of(v) for e, v in eyes.items()}, tuple(conditions), intervals)
    )
    ill = {(c, e) for e in Eye for c, v in eyes[e].items() if v is True or (v or 0) >= 2}
    needed = conditions - {Condition.GLAUCOMA} or conditions
    complete = all(
        values[condition] is not None for values in eyes.values() for condition in needed
    )
    assert (decided.outcome is Outcome.NO_REFERRAL) == (complete and not ill)
    if ill:
        assert {(reason.code, reason.eye) for reason in decided.reasons} == ill
        waits = [r.code.definition.interval(r.value, intervals).latest for r in decided.reasons]
        assert [decided.interval.latest, *waits[1:]] == sorted(waits)


def test_two_absent_eyes_are_not_told_to_retake():
    decision = conclude(Case(dict.fromkeys(Eye, Unphotographed.ABSENT)))
    assert decision.outcome == "inconclusive"
    assert "Retake" not in decision.advice
