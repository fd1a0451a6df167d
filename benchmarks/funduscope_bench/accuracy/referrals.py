"""The part of an accuracy report that is about what patients are told."""

from collections.abc import Sequence

import polars as pl

from funduscope.clinical import URGENT, Outcome
from funduscope.conditions import Condition
from funduscope.evaluation.metrics import share
from funduscope.result.eyes import EyeResult
from funduscope_bench.accuracy.bootstrap import intervals, share_of
from funduscope_bench.accuracy.judged import ILL, figures_of, judge, judge_images
from funduscope_bench.accuracy.levels import Group, by_level, worst_label
from funduscope_bench.accuracy.predictions import Case
from funduscope_bench.report import Report

_GRADE, _OUTCOME = pl.col("label"), pl.col("outcome")
_REFERRED = _OUTCOME.is_in([Outcome.REFER_URGENT, Outcome.REFER])
_SHARES = {  # who is counted, and among whom
    "urgent_sensitivity": (_OUTCOME == Outcome.REFER_URGENT, _GRADE >= URGENT),
    "urgent_referred_sensitivity": (_REFERRED, _GRADE >= URGENT),
    "referable_sensitivity": (_REFERRED, ILL),
    "referable_cleared": (_OUTCOME == Outcome.NO_REFERRAL, ILL),
    "inconclusive": (_OUTCOME == Outcome.INCONCLUSIVE, _OUTCOME.is_not_null()),
    "healthy_referred": (_REFERRED, _GRADE == 0),
}


def outcome_report(cases: Sequence[Case]) -> Report:
    """For patients with both eyes photographed. An inconclusive patient counts as not referred."""
    patients = [group for group in by_level(cases)["per_patient"] if group[0].outcome]
    outcomes = pl.Series([group[0].outcome for group in patients], dtype=pl.String)
    table = judge(patients, Condition.DR).with_columns(outcome=outcomes)
    shares = {name: hit.filter(among).mean() for name, (hit, among) in _SHARES.items()}
    statistics = {
        name: share_of(*table.select(hit=hit, among=among.fill_null(False)))
        for name, (hit, among) in _SHARES.items()
    }
    figures = table.select(count=pl.len(), **shares).row(0, named=True)
    return figures | {"intervals": intervals(range(len(patients)), statistics)}


def eye_report(cases: Sequence[Case], conditions: Sequence[Condition]) -> Report:
    """The share of eyes cleared of every condition, for which the false alarms add up."""

    def row(eye: Group) -> list[bool]:
        found = EyeResult(tuple(case.photo for case in eye)).findings
        ill = [any(case.row.ill(condition) for case in eye) for condition in Condition]
        healthy = worst_label(eye, Condition.DR) == 0 and not any(ill)
        return [all(c in found and not found[c].refers for c in conditions), healthy, *ill]

    kinds = ["healthy", *(condition.value for condition in Condition)]
    columns = dict.fromkeys(["cleared", *kinds], pl.Boolean)
    table = pl.DataFrame([*map(row, by_level(cases)["per_eye"])], columns, orient="row")
    shares = {f"{kind}_cleared": pl.col("cleared").filter(pl.col(kind)).mean() for kind in kinds}
    return table.select(count=pl.len(), **shares).row(0, named=True)


def against_fp32(cases: Sequence[Case], exact: Sequence[Case]) -> Report:
    """How a faster precision's answers differ from FP32's on the same photographs."""
    pairs = list(zip(cases, exact, strict=True))
    outcomes = {a.row.person: a.outcome is b.outcome for a, b in pairs if a.outcome}
    report: Report = {
        "same_outcome_per_patient": share(list(outcomes.values())),
        "same_referral_per_image": share([_referral(a) == _referral(b) for a, b in pairs]),
    }
    for disease in Condition:
        tables = judge_images(cases, disease), judge_images(exact, disease)
        ours, theirs = (figures_of(table)["auc"] for table in tables)
        gaps = (tables[0]["score"] - tables[1]["score"]).abs()
        report[f"{disease}_auc_change"] = None if ours is None or theirs is None else ours - theirs
        report[f"{disease}_largest_probability_change"] = gaps.max()
    return report


def _referral(case: Case) -> bool | None:
    """Whether this photograph refers. None if it neither refers nor has any result."""
    findings = case.photo.findings.values()
    return any(finding.refers for finding in findings) if findings else None
