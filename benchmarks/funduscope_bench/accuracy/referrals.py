"""The part of an accuracy report that is about what patients are told."""

from collections.abc import Sequence

import numpy as np

from funduscope.clinical import REFERABLE, URGENT, Outcome
from funduscope.conditions import Condition
from funduscope.evaluation.metrics import auc, share
from funduscope.result.eyes import EyeResult
from funduscope_bench.accuracy.bootstrap import intervals, share_of
from funduscope_bench.accuracy.levels import Judged, by_level
from funduscope_bench.accuracy.predictions import Case
from funduscope_bench.accuracy.retinopathy import judged_for_dr, worst_grade
from funduscope_bench.accuracy.suspects import judged_for
from funduscope_bench.report import Report


def outcome_report(cases: Sequence[Case]) -> Report:
    """For patients with both eyes photographed. An inconclusive patient counts as not referred."""
    patients = [group for group in by_level(cases)["per_patient"] if group[0].outcome]
    grades = np.array([-1 if (g := worst_grade(group)) is None else g for group in patients])
    urgent, routine, unsettled, cleared = (
        np.array([group[0].outcome is outcome for group in patients], dtype=bool)
        for outcome in (
            Outcome.REFER_URGENT,
            Outcome.REFER,
            Outcome.INCONCLUSIVE,
            Outcome.NO_REFERRAL,
        )
    )
    shares = {
        "urgent_sensitivity": (urgent, grades >= URGENT),
        "urgent_referred_sensitivity": (urgent | routine, grades >= URGENT),
        "referable_sensitivity": (urgent | routine, grades >= REFERABLE),
        "referable_cleared": (cleared, grades >= REFERABLE),
        "inconclusive": (unsettled, np.ones_like(unsettled)),
        "healthy_referred": (urgent | routine, grades == 0),
    }
    statistics = {name: share_of(*pair) for name, pair in shares.items()}
    return {
        "count": len(patients),
        **{name: share(flags[among]) for name, (flags, among) in shares.items()},
        "intervals": intervals(range(len(patients)), statistics),
    }


def eye_report(cases: Sequence[Case], conditions: Sequence[Condition]) -> Report:
    """The share of eyes cleared of every condition, for which the false alarms add up."""
    eyes = by_level(cases)["per_eye"]
    findings = [EyeResult(tuple(case.photo for case in eye)).findings for eye in eyes]
    cleared = np.array(
        [all(c in f and not f[c].refers for c in conditions) for f in findings], bool
    )
    ill = {
        c: np.array([any(case.row.ill(c) for case in eye) for eye in eyes], bool) for c in Condition
    }
    healthy = np.array([worst_grade(eye) == 0 for eye in eyes], bool) & ~np.any(
        [*ill.values()], axis=0
    )
    return {
        "count": len(eyes),
        "healthy_cleared": share(cleared[healthy]),
        **{f"{condition}_cleared": share(cleared[ill[condition]]) for condition in Condition},
    }


def against_fp32(cases: Sequence[Case], exact: Sequence[Case]) -> Report:
    """How a faster precision's answers differ from FP32's on the same photographs."""
    pairs = list(zip(cases, exact, strict=True))
    outcomes = {a.row.person: a.outcome is b.outcome for a, b in pairs if a.outcome}
    report: Report = {
        "same_outcome_per_patient": share(list(outcomes.values())),
        "same_referral_per_image": share([_referral(a) == _referral(b) for a, b in pairs]),
    }
    for disease in Condition:
        judged = judged_images(cases, disease), judged_images(exact, disease)
        scores = [(a.score, b.score) for a, b in zip(*judged, strict=True)]
        gaps = [abs(a - b) for a, b in scores if a is not None and b is not None]
        ours, theirs = map(_auc, judged)
        report[f"{disease}_auc_change"] = None if ours is None or theirs is None else ours - theirs
        report[f"{disease}_largest_probability_change"] = max(gaps, default=None)
    return report


def judged_images(cases: Sequence[Case], disease: Condition) -> list[Judged]:
    if disease is Condition.DR:
        return [judged_for_dr([case], case.photo.dr) for case in cases]
    return [judged_for([case], disease) for case in cases]


def _referral(case: Case) -> bool | None:
    """Whether this photograph refers. None if it neither refers nor has any result."""
    findings = case.photo.findings.values()
    return any(finding.refers for finding in findings) if findings else None


def _auc(groups: Sequence[Judged]) -> float | None:
    scored = [group for group in groups if group.scored]
    return auc([bool(group.ill) for group in scored], [group.score or 0 for group in scored])
