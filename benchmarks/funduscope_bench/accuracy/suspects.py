"""The part of an accuracy report for each yes/no condition."""

from collections.abc import Sequence

import polars as pl

from funduscope.conditions import Condition
from funduscope_bench.accuracy.judged import FLAGGED, SCORE, figures_of, intervals_of, judge
from funduscope_bench.accuracy.levels import by_level
from funduscope_bench.accuracy.predictions import Case
from funduscope_bench.report import Report


def suspect_report(cases: Sequence[Case], condition: Condition) -> Report:
    """`share_flagged` needs no labels: it shows how many referrals a clinic would get."""
    tables = {level: judge(groups, condition) for level, groups in by_level(cases).items()}
    stages = pl.Series("stage", [case.row.stage for case in cases], pl.String)
    staged = tables["per_image"].with_columns(stages).filter("ill", pl.col("stage") != "")
    by_stage = staged.group_by("stage").agg(FLAGGED.mean()).sort("stage")
    figures = {level: _figures(table) for level, table in tables.items()}
    return figures | {"sensitivity_by_stage": dict(by_stage.rows())}


def _figures(table: pl.DataFrame) -> Report:
    shares = table.select(
        count=pl.len(), share_with_result=SCORE.is_not_null().mean(), share_flagged=FLAGGED.mean()
    )
    return {**shares.row(0, named=True), **figures_of(table), "intervals": intervals_of(table)}
