"""Labels beside findings, as the table that each condition's figures are read from."""

from collections.abc import Sequence

import polars as pl

from funduscope.conditions import Condition
from funduscope.conditions.base import Finding
from funduscope.evaluation.metrics import Metrics, binary_metrics
from funduscope_bench.accuracy.bootstrap import Statistic, auc_of, intervals, share_of
from funduscope_bench.accuracy.levels import Group, worst_finding, worst_label
from funduscope_bench.accuracy.predictions import Case
from funduscope_bench.report import Report

ILL, SCORE, FLAGGED = pl.col("ill"), pl.col("score"), pl.col("flagged")
SCORED = ILL.is_not_null() & SCORE.is_not_null()

_LABEL = {"label": pl.Int8, "ill": pl.Boolean}
_FINDING = {"given": pl.Int8, "score": pl.Float64, "flagged": pl.Boolean}


def judge(
    groups: Sequence[Group], condition: Condition, findings: Sequence[Finding | None] = ()
) -> pl.DataFrame:
    """A row for each group, null where it has no label or no result.

    `findings` stand in for each group's worst.
    """
    labels = (worst_label(group, condition) for group in groups)
    found = findings or [worst_finding(group, condition) for group in groups]
    rows = [
        (
            str(group[0].row.person),
            *((None, None) if label is None else (int(label), condition.definition.refers(label))),
            *((int(own.value), own.probability, own.refers) if own else (None, None, None)),
        )
        for group, label, own in zip(groups, labels, found, strict=True)
    ]
    return pl.DataFrame(rows, {"patient": pl.String, **_LABEL, **_FINDING}, orient="row")


def judge_images(cases: Sequence[Case], condition: Condition) -> pl.DataFrame:
    own = [case.photo.dr for case in cases] if condition is Condition.DR else ()
    return judge([[case] for case in cases], condition, own)


def figures_of(table: pl.DataFrame) -> Metrics:
    return binary_metrics(*table.filter(SCORED).select(ILL, SCORE, FLAGGED))


def intervals_of(table: pl.DataFrame, auc: str = "auc", **more: Statistic) -> Report:
    """Of those figures that every condition has, and of `more`."""
    ill, score, flagged, scored = table.select(
        ILL.fill_null(False), SCORE.fill_null(0), FLAGGED.fill_null(False), scored=SCORED
    )
    statistics = {
        "share_with_result": share_of(table["score"].is_not_null()),
        auc: auc_of(ill, score, scored),
        "sensitivity": share_of(flagged, scored & ill),
        "specificity": share_of(~flagged, scored & ~ill),
    }
    return intervals(table["patient"].to_list(), statistics | more)
