"""The retinopathy part of an accuracy report."""

from collections.abc import Sequence

import numpy as np

from funduscope.clinical import URGENT
from funduscope.conditions import Condition
from funduscope.conditions.base import Finding
from funduscope.conditions.retinopathy import DrFinding
from funduscope.evaluation.metrics import confusion_counts, grading_metrics, share
from funduscope.photo.lesions import Lesion
from funduscope_bench.accuracy.bootstrap import kappa_of, share_of
from funduscope_bench.accuracy.judged import SCORED, intervals_of, judge
from funduscope_bench.accuracy.levels import Group, by_level, worst_finding
from funduscope_bench.accuracy.predictions import Case
from funduscope_bench.report import Report


def retinopathy_report(cases: Sequence[Case]) -> Report:
    levels = by_level(cases)
    images = levels.pop("per_image")
    return {
        "per_image": _figures(images, [case.photo.dr for case in cases]),
        **{
            level: _figures(groups, [worst_finding(group, Condition.DR) for group in groups])
            for level, groups in levels.items()
        },
        "per_image_without_gate": _figures(images, [case.ungated for case in cases]),
    }


def _figures(groups: Sequence[Group], findings: Sequence[Finding | None]) -> Report:
    table = judge(groups, Condition.DR, findings).with_columns(scored=SCORED)
    label, given, scored = table.select("label", "given", "scored").fill_null(0)
    truths, grades = label.filter(scored).to_list(), given.filter(scored).to_list()
    graded = (found for found, counts in zip(findings, scored, strict=True) if counts)
    probabilities = np.array([f.probabilities for f in graded if isinstance(f, DrFinding)])
    return {
        "count": len(table),
        "share_with_result": share(table["score"].is_not_null()),
        **grading_metrics(truths, probabilities, grades),
        "intervals": intervals_of(
            table,
            "referable_auc",
            quadratic_kappa=kappa_of(label, given, scored),
            urgent_sensitivity=share_of(given >= URGENT, scored & (label >= URGENT)),
        ),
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
