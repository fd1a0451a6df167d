"""Accuracy figures, each beside the share of cases that got a result."""

from collections import Counter
from collections.abc import Sequence

from funduscope.clinical import Grade
from funduscope.conditions import Condition
from funduscope.conditions.base import Crop, YesNo
from funduscope.datasets.chosen import Chosen
from funduscope.datasets.labels import Framing
from funduscope.evaluation.gate_metrics import gate_metrics
from funduscope.evaluation.metrics import share
from funduscope.screener import Screener
from funduscope_bench.accuracy.predictions import Case
from funduscope_bench.accuracy.referrals import against_fp32, eye_report, outcome_report
from funduscope_bench.accuracy.retinopathy import evidence_report, lesion_report, retinopathy_report
from funduscope_bench.accuracy.subgroups import subgroup_report
from funduscope_bench.accuracy.suspects import suspect_report
from funduscope_bench.context import context
from funduscope_bench.report import Report


def accuracy_report(
    screener: Screener,
    cases: Sequence[Case],
    in_fp32: Sequence[Case] | None = None,
    chosen: Chosen | None = None,
) -> Report:
    """`chosen` accounts for the rows that were left out."""
    chosen = chosen or Chosen("", [case.row for case in cases])
    fields = [case for case in cases if case.row.framing is Framing.FIELD]
    faults = dict.fromkeys(name for case in cases for name in case.spoilt_graded)
    return context(screener) | {
        "kind": "accuracy",
        "data": sorted({folder.resolve().name for folder in {case.row.folder for case in cases}}),
        "split": cases[0].row.split.value,
        "rows": {
            "scored": len(cases),
            "left_out": sum(chosen.left_out.values()),
            "with_no_known_patient": chosen.unnamed,
        },
        "dr": retinopathy_report(fields),
        **{
            condition.value: suspect_report(
                cases if condition.definition.crop is Crop.DISC else fields, condition
            )
            if condition in screener.conditions
            else None
            for condition in Condition
            if isinstance(condition.definition, YesNo)
        },
        "eyes": eye_report(fields, screener.conditions),
        "subgroups": subgroup_report(fields, screener.conditions),
        "outcomes": outcome_report(fields),
        "evidence": evidence_report(fields),
        "lesions": lesion_report(fields),
        "against_fp32": against_fp32(cases, in_fp32) if in_fp32 else None,
        "gate": gate_metrics([case.gate for case in cases if case.gate]),
        "refused_by_grade": {
            str(int(grade)): share([c.photo.dr is None for c in fields if c.row.dr_grade is grade])
            for grade in Grade
        },
        "problems": dict(Counter(p.value for case in cases for p in case.photo.problems)),
        "spoilt_copies_graded": {
            name: share([case.spoilt_graded[name] for case in cases if case.spoilt_graded])
            for name in faults
        },
    }
