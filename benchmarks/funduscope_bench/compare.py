"""Find the figures that got worse between two reports of the same kind."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from funduscope.conditions import Condition
from funduscope.errors import FunduscopeError, one_line
from funduscope_bench.report import Report

_KNOWN_BY = {
    "stages_ms": "latency",
    "dr": "accuracy",
    "queries_ms": "records",
    "images_per_second": "loader",
    "folders": "folder",
    "http_ms": "service",
    "result_ms": "kiosk",
    "images": "cache",
}
_MUST_MATCH = ("data", "split", "recipe", "size", "visits", "photographs", "importing")
# Rivals and tails say more about the machine's mood than about Funduscope.
_SKIPPED = {"pipelines", "networks", "croppers", "preparing", "floor", "intervals", "p95", "p99"}
_SKIPPED |= {"subgroups"}  # too small to tell a regression from chance
_COSTS = {"median", "seconds", "peak_mb", "ms_per_photograph", "mean_ms", "memory_mb_after_patient"}
_RATES = {"patients_per_second", "images_per_second"}
_SCORES = ("auc", "sensitivity", "specificity", "kappa", "aca", "f1", "f2", "accuracy")
_GOOD_SHARES = {
    "share_with_result",
    "peak_on_lesion",
    "sensitivity_by_stage",
    "gate",
    "healthy_cleared",
    "same_outcome_per_patient",
    "same_referral_per_image",
}
_BAD_SHARES = {"inconclusive", "healthy_referred", "referable_cleared", "spoilt_copies_graded"}
_BAD_SHARES |= {f"{condition}_cleared" for condition in Condition}
_NOISE_MS = 2


@dataclass(frozen=True)
class Change:
    name: str
    old: float
    new: float | None  # None if the figure is gone
    regressed: bool


def read_report(path: Path) -> Report:
    try:
        report = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise FunduscopeError(f"{path}: cannot read it as JSON: {one_line(error)}") from error
    if not isinstance(report, dict) or report.get("schema") != 1 or not _kind(report):
        raise FunduscopeError(f"{path}: not a report that bench --json wrote")
    return report


def _kind(report: Report) -> str | None:
    return next((kind for key, kind in _KNOWN_BY.items() if key in report), None)


def compare(old: Report, new: Report, speed: float, accuracy: float) -> list[Change]:
    """Time and memory may worsen by the share `speed`, and accuracy by the amount `accuracy`."""
    if _kind(old) != _kind(new):
        raise FunduscopeError(f"cannot compare a report of {_kind(old)} with one of {_kind(new)}")
    for key in _MUST_MATCH:
        if old.get(key) != new.get(key):
            raise FunduscopeError(f"the reports differ in {key}: {old.get(key)} and {new.get(key)}")
    now, changes = dict(_figures(new)), []
    for path, before in _figures(old):
        after = now.get(path)
        worse = math.inf if after is None else after - before
        if _COSTS & {*path}:
            regressed = worse > max(speed * before, _NOISE_MS * (path[-1] == "median"))
        elif _RATES & {*path}:
            regressed = after is None or -worse > speed * before
        elif _BAD_SHARES & {*path}:
            regressed = worse > accuracy
        elif isinstance(before, float) and (_GOOD_SHARES & {*path} or path[-1].endswith(_SCORES)):
            regressed = after is None or -worse > accuracy
        else:
            continue
        changes.append(Change(" / ".join(path), before, after, regressed))
    if not changes:
        raise FunduscopeError("the reports have no figure to compare")
    return changes


def _figures(value: object, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], float]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            if key not in _SKIPPED:
                yield from _figures(inner, (*path, key))
    elif isinstance(value, int | float) and math.isfinite(value):
        yield path, value
