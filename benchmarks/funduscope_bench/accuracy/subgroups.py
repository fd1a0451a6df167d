"""Each condition's figures by sex, age and camera, where the labels give those."""

from collections import defaultdict
from collections.abc import Sequence

from funduscope.conditions import Condition
from funduscope.evaluation.metrics import binary_metrics
from funduscope.evaluation.validation.comparison import groups_of
from funduscope_bench.accuracy.bootstrap import intervals
from funduscope_bench.accuracy.levels import screening_statistics
from funduscope_bench.accuracy.predictions import Case
from funduscope_bench.accuracy.referrals import judged_images
from funduscope_bench.report import Report


def subgroup_report(cases: Sequence[Case], conditions: Sequence[Condition]) -> Report:
    """Per image, by condition and then by group."""
    groups: dict[str, list[Case]] = defaultdict(list)
    for case in cases:
        for kind, name in groups_of([case.row.camera], case.row.sex, case.row.age).items():
            groups[f"{kind} {name}"].append(case)
    return {
        condition.value: {name: _figures(groups[name], condition) for name in sorted(groups)}
        for condition in conditions
        if groups and any(case.row.ill(condition) is not None for case in cases)
    }


def _figures(cases: Sequence[Case], condition: Condition) -> Report:
    scored = [judged for judged in judged_images(cases, condition) if judged.scored]
    ill = [bool(judged.ill) for judged in scored]
    found = binary_metrics(ill, [j.score or 0 for j in scored], [j.flagged for j in scored])
    wanted = {name: found[name] for name in ("auc", "sensitivity", "specificity")}
    statistics = {n: each for n, each in screening_statistics(scored, "auc").items() if n in wanted}
    bounds = intervals([judged.patient for judged in scored], statistics)
    return {"count": len(scored), "diseased": sum(ill), **wanted, "intervals": bounds}
