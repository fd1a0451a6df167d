"""The table of rules, as the manual gives it."""

import re
from dataclasses import replace
from datetime import date
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from funduscope import Condition, Grade
from funduscope.clinical import Eye, Outcome, Unphotographed
from funduscope.intervals import LOW_RESOURCE, Interval, Intervals
from funduscope.result.answer import Answer
from funduscope.result.reasons import assessed
from funduscope.screening.referral import conclude
from funduscope.screening.rules import RULES, Case
from funduscope.vision import Scale, Symptoms, WarningSign, entered_vision

L, R, DAY = Eye.LEFT, Eye.RIGHT, date(2026, 12, 31)
CLEAR = dict.fromkeys(Condition, False) | {Condition.DR: Grade.NONE}


def case(left=(), acuity=None, pressure=None, symptoms=None, signs=(), pregnant=False, **more):
    answer = left if isinstance(left, Unphotographed) else Answer.of(CLEAR | dict(left))
    vision = entered_vision({L: acuity}, symptoms, {L: pressure}, None, signs, pregnant)
    return Case({L: answer, R: Answer.of(CLEAR)}, tuple(Condition), vision=vision, day=DAY, **more)


EXAMPLES = [  # for each rule in turn
    [case(symptoms=Symptoms.SUDDEN_LOSS), *(case(signs=[sign]) for sign in WarningSign)],
    [case(pressure="40"), case(pressure="60", acuity="HM+", symptoms=Symptoms.NEW)],
    [case({"dr": Grade.SEVERE}), case({"dr": Grade.PROLIFERATIVE})],
    [case({"oedema": True}, "6/15"), case({"oedema": True}, "CF 1m")],
    [case(urgently=True)],
    [case({"dr": Grade.MODERATE})],
    [case({"glaucoma": True}), case({"oedema": True}, "6/12"), case({"other_disease": True})],
    [case(Unphotographed.IMPOSSIBLE)],
    [case(refer_anyway=True)],
    [case(acuity=each) for each in ("6/18p", "CFCF", "PL+", "PL-", "unable")],
    [case({"dr": Grade.MILD}, "6/12"), case({"dr": Grade.MILD}, "20/40")],
    [case(pressure="24"), case(pressure="39.9")],
    [case(symptoms=Symptoms.NEW)],
    [case(pregnant=True)],
    [case({"dr": Grade.MILD}), case({"dr": Grade.MILD}, "6/9p")],
]


def test_the_manuals_table_is_the_rules():
    page = (Path(__file__).parents[3] / "docs/screening.md").read_text("utf-8")
    rows = re.findall(r"(?m)^\| ([^|]+) \| `(refer_urgent|refer|no_referral)` \| ([^|]+) \|", page)
    for (when, outcome, wait), rule, examples in zip(rows, RULES, EXAMPLES, strict=True):
        assert (when, outcome) == (rule.when, rule.outcome)
        for each in examples:
            decision = conclude(each)
            assert any(rule.find(each))
            assert (decision.outcome, wait.lower() in decision.advice) == (outcome, True), when


def test_months_are_the_calendars():
    assert Interval(latest=3).deadline(DAY) == date(2027, 3, 31)
    assert Interval(latest=2).deadline(DAY) == date(2027, 2, 28)


def test_a_child_is_never_cleared_but_findings_still_refer():
    assert conclude(case(child=True)).outcome == "inconclusive"
    referred = conclude(case({"dr": Grade.MODERATE}, child=True))
    assert (referred.outcome, "retinopathy of prematurity" in referred.advice) == ("refer", True)


def test_a_burnt_out_disc_costs_only_glaucoma():
    burnt = case({"glaucoma": None}, burnt_out=[L])
    decision = conclude(burnt)
    assert (decision.outcome, "the flash burnt out" in decision.advice) == ("no_referral", True)
    assert Condition.GLAUCOMA not in assessed(Condition, decision.notes)
    alone = conclude(replace(burnt, conditions=(Condition.GLAUCOMA,)))
    assert (alone.outcome, "less flash" in alone.advice) == ("inconclusive", True)
    assert (
        conclude(case({"glaucoma": None, "oedema": None}, burnt_out=[L])).outcome == "inconclusive"
    )


LADDERS = {  # each from the best to the worst
    "dr": list(Grade),
    **{name: [False, True] for name in ("glaucoma", "oedema", "other_disease", "pregnant")},
    "acuity": [None, *Scale.METRES.lines[:-1]],
    "pressure": [None, "12", "24", "39", "40", "60"],
    "symptoms": [None, *Symptoms],
    "signs": [list(WarningSign)[:count] for count in range(4)],
}
months = st.builds(Interval, latest=st.integers(1, 12))
own_intervals = st.builds(Intervals, vision=months, glaucoma_suspect=months, other_referral=months)


@settings(derandomize=True, max_examples=600, deadline=None)
@given(
    st.fixed_dictionaries(
        {name: st.just(0) | st.integers(0, len(steps) - 1) for name, steps in LADDERS.items()}
    ),
    st.sampled_from(list(LADDERS)),
    st.just(LOW_RESOURCE) | own_intervals,
)
def test_nothing_worse_lengthens_a_deadline(rungs, worse, intervals):
    def decided(rungs):
        given = {
            name: LADDERS[name][min(rung, len(LADDERS[name]) - 1)] for name, rung in rungs.items()
        }
        found = {condition: given.pop(condition) for condition in Condition}
        return conclude(case(found, **given, intervals=intervals))

    before, after = decided(rungs), decided(rungs | {worse: rungs[worse] + 1})
    assert after.interval.deadline(DAY) <= before.interval.deadline(DAY)
    assert list(Outcome).index(after.outcome) <= list(Outcome).index(before.outcome)
