from typing import NamedTuple

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from funduscope import Caution, Eye, Grade, Outcome, Problem
from funduscope.findings import EyeResult, PhotoResult
from funduscope.gate.reading import Landmark, Reading
from funduscope.grading import DrFinding
from funduscope.referral import decide

L, R = Eye.LEFT, Eye.RIGHT


class Shot(NamedTuple):
    grade: int | None  # None if refused
    side: Eye
    macula: bool = True


def eye(shots):
    def photo(shot):
        if shot.grade is None:
            return PhotoResult("x", None, (Problem.BLURRED,))
        spot = Landmark(0, 0, 1)
        reading = Reading(1, 1, 1, 1, float(shot.side is R), spot, spot, 0.15)
        finding = DrFinding(Grade(shot.grade), tuple(float(g == shot.grade) for g in range(5)))
        warnings = () if shot.macula else (Caution.MACULA_NOT_VISIBLE,)
        return PhotoResult("x", None, (), warnings, reading=reading, dr=finding)

    return EyeResult(tuple(map(photo, shots))) if shots else None


def decision(left, right):
    return decide({L: eye(left), R: eye(right)})


@pytest.mark.parametrize(
    ("left", "right", "outcome", "advice"),
    [
        ([Shot(0, L)], [Shot(0, R)], "no_referral", "1 to 2 years"),
        ([Shot(1, L)], [Shot(0, R)], "no_referral", "6 to 12 months"),
        ([Shot(0, L), Shot(2, L)], [Shot(0, R)], "refer", "3 to 6 months"),
        ([Shot(2, L)], [Shot(3, R)], "refer_urgent", "under 3 months"),
        ([Shot(4, L, macula=False)], [], "refer_urgent", "under 1 month. The right eye has no"),
        ([Shot(0, L)], [], "inconclusive", "right eye has no photograph"),
        ([Shot(None, L)], [Shot(1, R)], "inconclusive", "left eye could not be judged"),
        ([Shot(0, L, macula=False)], [Shot(0, R)], "inconclusive", "dilate and retake"),
        ([Shot(0, L)], [Shot(0, L)], "inconclusive", "same eye"),
        ([Shot(0, R)], [Shot(0, L)], "no_referral", "1 to 2 years"),
        ([], [], "inconclusive", "no photograph"),
    ],
)
def test_rules(left, right, outcome, advice):
    decided = decision(left, right)
    assert decided.outcome == outcome
    assert advice in decided.advice


shots = st.lists(
    st.builds(
        Shot,
        st.sampled_from([0, 0, 0, 1, 1, None, None, 2, 3, 4]),
        st.sampled_from(Eye),
        st.booleans(),
    ),
    max_size=3,
)


@settings(derandomize=True, max_examples=1500, deadline=None)
@given(shots, shots)
@example([Shot(0, L)], [Shot(0, L), Shot(0, R, macula=False)])
def test_only_the_rules_clear_a_patient(left, right):
    worst = max((shot.grade for shot in left + right if shot.grade is not None), default=0)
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
    assert eye([Shot(0, L), Shot(1, L, macula=False), Shot(None, L)]).dr.grade == 1
