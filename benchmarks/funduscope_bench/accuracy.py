"""Accuracy figures, each beside the share of cases that got a result."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from rich import box
from rich.console import Group
from rich.table import Table
from rich.text import Text

from funduscope.clinical import Condition, Grade
from funduscope.evaluation.gate_metrics import gate_metrics
from funduscope.evaluation.labels import Framing
from funduscope.evaluation.metrics import Metrics, grading_metrics, share
from funduscope.findings import EyeResult
from funduscope.grading import DrFinding
from funduscope.screener import Screener
from funduscope_bench.context import context
from funduscope_bench.glaucoma import glaucoma_report
from funduscope_bench.predictions import Case


def accuracy_report(screener: Screener, cases: Sequence[Case]) -> dict[str, Any]:
    eyes: dict[object, list[Case]] = defaultdict(list)
    for index, case in enumerate(cases):
        row = case.row
        eyes[(row.folder, row.patient, row.eye) if row.patient and row.eye else index].append(case)
    per_eye = [
        (
            max((c.row.dr_grade for c in eye if c.row.dr_grade is not None), default=None),
            EyeResult(tuple(case.photo for case in eye)).dr,
        )
        for eye in eyes.values()
        if any(case.row.framing is Framing.FIELD for case in eye)
    ]
    fields = [case for case in cases if case.row.framing is Framing.FIELD]
    glaucoma = Condition.GLAUCOMA in screener.conditions
    faults = dict.fromkeys(name for case in cases for name in case.spoilt_graded)
    return context(screener) | {
        "data": sorted({case.row.folder.resolve().name for case in cases}),
        "split": cases[0].row.split.value,
        "dr": {
            "per_image": _grading([(case.row.dr_grade, case.photo.dr) for case in fields]),
            "per_eye": _grading(per_eye),
            "per_image_without_gate": _grading([(c.row.dr_grade, c.ungated) for c in fields]),
        },
        "glaucoma": glaucoma_report(cases, eyes.values()) if glaucoma else None,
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


def _grading(cases: Sequence[tuple[Grade | None, DrFinding | None]]) -> Metrics:
    scored = [(truth, found) for truth, found in cases if truth is not None and found]
    return {
        "count": len(cases),
        "share_with_result": share([found is not None for _, found in cases]),
        **grading_metrics(
            [truth for truth, _ in scored],
            np.array([found.probabilities for _, found in scored]),
            [found.grade for _, found in scored],
        ),
    }


def accuracy_table(report: dict[str, Any]) -> Group:
    def cell(value: float | None) -> str:
        return "" if value is None else str(value) if isinstance(value, int) else f"{value:.3f}"

    grading = Table("Retinopathy", "Per image", "Per eye", "Without gate", box=box.SIMPLE_HEAD)
    for name in report["dr"]["per_image"]:
        grading.add_row(name, *(cell(figures[name]) for figures in report["dr"].values()))
    glaucoma = Table("Glaucoma", "Per image", "Per eye", "Per patient", box=box.SIMPLE_HEAD)
    if found := report["glaucoma"]:
        levels = [found[f"per_{level}"] for level in ("image", "eye", "patient")]
        for name in levels[0]:
            glaucoma.add_row(name, *(cell(figures[name]) for figures in levels))
        for stage, value in found["sensitivity_by_stage"].items():
            glaucoma.add_row(Text(f"sensitivity, {stage}"), cell(value))
    gate = Table("Gate", "", box=box.SIMPLE_HEAD)
    for section, prefix in (
        ("gate", ""),
        ("refused_by_grade", "refused at grade "),
        ("problems", "images with "),
        ("spoilt_copies_graded", "graded though "),
    ):
        for name, value in report[section].items():
            if value is not None:
                gate.add_row(prefix + name, cell(value))
    title = Text(f"{', '.join(report['data'])}, {report['split']} split, on {report['backend']}")
    tables = [grading] if report["dr"]["per_image"]["count"] else []
    return Group(title, *tables, *(table for table in (glaucoma, gate) if table.row_count))
