"""The part of an accuracy report that is about what patients are told."""

from collections.abc import Sequence

import numpy as np

from funduscope.clinical import REFERABLE, URGENT, Condition, Outcome
from funduscope.evaluation.metrics import auc, share
from funduscope_bench.bootstrap import intervals, share_of
from funduscope_bench.glaucoma import judged_for_glaucoma
from funduscope_bench.levels import Judged, by_level
from funduscope_bench.predictions import Case
from funduscope_bench.report import Report
from funduscope_bench.retinopathy import judged_for_dr, worst_grade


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
    return [judged_for_glaucoma([case]) for case in cases]


def _referral(case: Case) -> bool | None:
    """Whether this photograph refers. None if it neither refers nor has any result."""
    dr, glaucoma = case.photo.dr, case.photo.glaucoma
    if (dr and dr.referable) or (glaucoma and glaucoma.suspect):
        return True
    return False if dr or glaucoma else None


def _auc(groups: Sequence[Judged]) -> float | None:
    scored = [group for group in groups if group.scored]
    return auc([bool(group.ill) for group in scored], [group.score or 0 for group in scored])
