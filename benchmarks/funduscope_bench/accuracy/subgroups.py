"""Each condition's figures by sex, age and camera, where the labels give those."""

from collections.abc import Sequence

import polars as pl

from funduscope.conditions import Condition
from funduscope.evaluation.validation.comparison import groups_of
from funduscope_bench.accuracy.judged import SCORED, figures_of, intervals_of, judge_images
from funduscope_bench.accuracy.predictions import Case
from funduscope_bench.report import Report

_FIGURES = ("auc", "sensitivity", "specificity")


def subgroup_report(cases: Sequence[Case], conditions: Sequence[Condition]) -> Report:
    """Per image, by condition and then by group."""
    own = (groups_of([case.row.camera], case.row.sex, case.row.age) for case in cases)
    names = [[f"{kind} {name}" for kind, name in groups.items()] for groups in own]
    if not any(names):
        return {}
    tables = {c: judge_images(cases, c).with_columns(group=pl.Series(names)) for c in conditions}
    return {c.value: _by_group(table) for c, table in tables.items() if table["ill"].count()}


def _by_group(table: pl.DataFrame) -> Report:
    members = table.explode("group").drop_nulls("group").sort("group", maintain_order=True)
    groups = members.group_by("group", maintain_order=True)
    return {name: _figures(group.filter(SCORED)) for (name,), group in groups}


def _figures(scored: pl.DataFrame) -> Report:
    found, bounds = figures_of(scored), intervals_of(scored)
    return {
        "count": len(scored),
        "diseased": scored["ill"].sum(),
        **{name: found[name] for name in _FIGURES},
        "intervals": {name: bounds[name] for name in _FIGURES},
    }
