"""The part of an accuracy report for each yes/no condition."""

from collections.abc import Sequence

from funduscope.conditions import Condition
from funduscope.evaluation.metrics import binary_metrics, share
from funduscope_bench.accuracy.bootstrap import intervals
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


def suspect_report(cases: Sequence[Case], condition: Condition) -> Report:
    """`share_flagged` needs no labels: it shows how many referrals a clinic would get."""
    ill = [case for case in cases if case.row.ill(condition) and case.row.stage]
    levels = by_level(cases)
    return {level: _figures(groups, condition) for level, groups in levels.items()} | {
        "sensitivity_by_stage": {
            stage: share(
                [
                    f.refers
                    for c in ill
                    if c.row.stage == stage and (f := c.photo.findings.get(condition))
                ]
            )
            for stage in sorted({str(case.row.stage) for case in ill})
        },
    }


def judged_for(group: Group, condition: Condition) -> Judged:
    label, found = worst_label(group, condition), worst_finding(group, condition)
    return Judged(
        group[0].row.person,
        None if label is None else bool(label),
        found.probability if found else None,
        bool(found and found.refers),
    )


def _figures(groups: Sequence[Group], condition: Condition) -> Report:
    judged = [judged_for(group, condition) for group in groups]
    scored = [group for group in judged if group.scored]
    return {
        "count": len(judged),
        "share_with_result": share([group.score is not None for group in judged]),
        "share_flagged": share([group.flagged for group in judged if group.score is not None]),
        **binary_metrics(
            [bool(g.ill) for g in scored],
            [g.score or 0 for g in scored],
            [g.flagged for g in scored],
        ),
        "intervals": intervals([g.patient for g in judged], screening_statistics(judged, "auc")),
    }
