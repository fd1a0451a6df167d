"""Each condition's figures by sex, age and camera, where the labels give those."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from funduscope.conditions import Condition
from funduscope.datasets.labels import Row
from funduscope.evaluation.metrics import binary_metrics
from funduscope_bench.predictions import Case
from funduscope_bench.referrals import judged_images
from funduscope_bench.report import Report

_OLDER = 60  # years; about the median of those screened


def subgroup_report(cases: Sequence[Case], conditions: Sequence[Condition]) -> Report:
    """Per image, by condition and then by group."""
    groups: dict[str, list[Case]] = defaultdict(list)
    for case in cases:
        for name in _groups(case.row):
            groups[name].append(case)
    return {
        condition.value: {name: _figures(groups[name], condition) for name in sorted(groups)}
        for condition in conditions
        if groups and any(case.row.ill(condition) is not None for case in cases)
    }


def _groups(row: Row) -> Iterator[str]:
    if row.sex:
        yield f"sex {row.sex}"
    if row.age is not None:
        yield f"age {_OLDER} or over" if row.age >= _OLDER else f"age under {_OLDER}"
    if row.camera:
        yield f"camera {row.camera}"


def _figures(cases: Sequence[Case], condition: Condition) -> Report:
    scored = [judged for judged in judged_images(cases, condition) if judged.scored]
    ill = [bool(judged.ill) for judged in scored]
    found = binary_metrics(ill, [j.score or 0 for j in scored], [j.flagged for j in scored])
    wanted = {name: found[name] for name in ("auc", "sensitivity", "specificity")}
    return {"count": len(scored), "diseased": sum(ill), **wanted}
