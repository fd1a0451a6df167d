"""The retinopathy part of an accuracy report."""

from collections.abc import Callable, Sequence

import numpy as np

from funduscope.clinical import REFERABLE, URGENT, Grade
from funduscope.conditions import Condition
from funduscope.conditions.retinopathy import DrFinding
from funduscope.evaluation.metrics import confusion_counts, grading_metrics, share
from funduscope.photo.lesions import Lesion
from funduscope_bench.accuracy.bootstrap import intervals, kappa_of, share_of
from funduscope_bench.accuracy.levels import (
    Group,
    Judged,
    by_level,
    screening_statistics,
    worst_finding,
    worst_label,
)
from funduscope_bench.accuracy.predictions import Case
from funduscope_bench.report import Report


def retinopathy_report(cases: Sequence[Case]) -> Report:
    levels = by_level(cases)
    return {
        "per_image": _figures(levels["per_image"], lambda group: group[0].photo.dr),
        "per_eye": _figures(levels["per_eye"], _finding),
        "per_patient": _figures(levels["per_patient"], _finding),
        "read_twice": share([case.read_twice for case in cases if case.read_twice is not None]),
        "per_image_without_gate": _figures(levels["per_image"], lambda group: group[0].ungated),
    }


def worst_grade(group: Group) -> Grade | None:
    return None if (grade := worst_label(group, Condition.DR)) is None else Grade(grade)


def judged_for_dr(group: Group, found: DrFinding | None) -> Judged:
    grade = worst_grade(group)
    return Judged(
        group[0].row.person,
        None if grade is None else grade >= REFERABLE,
        found.referable_probability if found else None,
        bool(found and found.referable),
    )


def _finding(group: Group) -> DrFinding | None:
    return found if isinstance(found := worst_finding(group, Condition.DR), DrFinding) else None


def _figures(groups: Sequence[Group], finding: Callable[[Group], DrFinding | None]) -> Report:
    pairs = [(worst_grade(group), finding(group)) for group in groups]
    judged = [judged_for_dr(group, found) for group, (_, found) in zip(groups, pairs, strict=True)]
    scored = [(truth, found) for truth, found in pairs if truth is not None and found]
    truths, grades = [truth for truth, _ in scored], [found.grade for _, found in scored]
    labels = np.array([truth or 0 for truth, _ in pairs])
    given = np.array([found.grade if found else 0 for _, found in pairs])
    counted = np.array([group.scored for group in judged], dtype=bool)
    statistics = screening_statistics(judged, "referable_auc") | {
        "quadratic_kappa": kappa_of(labels, given, counted),
        "urgent_sensitivity": share_of(given >= URGENT, counted & (labels >= URGENT)),
    }
    return {
        "count": len(pairs),
        "share_with_result": share([found is not None for _, found in pairs]),
        **grading_metrics(truths, np.array([found.probabilities for _, found in scored]), grades),
        "intervals": intervals([group.patient for group in judged], statistics),
        "confusion": confusion_counts(truths, grades),
    }


def evidence_report(cases: Sequence[Case]) -> Report:
    """How often the map's highest cell holds an outlined lesion, and how often any cell does."""
    marked = [case.peak for case in cases if case.peak]
    return {
        "count": len(marked),
        "peak_on_lesion": share([hit for hit, _ in marked]),
        "chance": float(np.mean([chance for _, chance in marked])) if marked else None,
    }


def lesion_report(cases: Sequence[Case]) -> Report:
    """Precision and recall by lesion where graders drew them, and marks on eyes of grade 0."""
    drawn = [(m, m.right) for case in cases if (m := case.marks) and m.right]
    healthy = [sum(c.marks.shown.values()) for c in cases if c.marks and c.row.dr_grade == 0]

    def ratio(part: int, whole: int) -> float | None:
        return part / whole if whole else None

    return {
        "count": len(drawn) + len(healthy),
        "lesions_drawn": (lesions := sum(marks.drawn for marks, _ in drawn)),
        "recall": ratio(sum(marks.found for marks, _ in drawn), lesions),
        **{
            f"precision_{kind}": ratio(
                sum(right[kind] for _, right in drawn), sum(marks.shown[kind] for marks, _ in drawn)
            )
            for kind in Lesion
        },
        "healthy_with_a_mark": share([count > 0 for count in healthy]),
        "marks_per_healthy_image": ratio(sum(healthy), len(healthy)),
    }
