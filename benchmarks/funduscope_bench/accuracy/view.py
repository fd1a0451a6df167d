"""An accuracy report's tables, plots and gallery of errors."""

import io
from collections.abc import Iterator, Mapping, Sequence

import polars as pl
from PIL import Image
from rich.table import Table

from funduscope.conditions import Condition
from funduscope.conditions.base import YesNo
from funduscope.evaluation.screened import examine_row
from funduscope.photo.overlay import overlay
from funduscope.screener import Screener
from funduscope.system.console import cell_text, number_table
from funduscope_bench.accuracy.judged import FLAGGED, ILL, SCORE, SCORED, judge_images
from funduscope_bench.accuracy.predictions import Case
from funduscope_bench.report import Picture, Report

_LEVELS = {"per_image": "Per image", "per_eye": "Per eye", "per_patient": "Per patient"}
_WORST = 8  # misses, and as many false alarms
_THUMBNAIL = 240


def _table(title: str, columns: Mapping[str, Report]) -> Table:
    """Each figure, with its 95% interval where it has one."""

    def cell(figures: Report, name: str) -> str:
        bounds = figures[name] is not None and figures.get("intervals", {}).get(name)
        return cell_text(figures[name]) + (" ({:.2f}-{:.2f})".format(*bounds) if bounds else "")

    first = next(iter(columns.values()))
    names = [name for name, value in first.items() if not isinstance(value, dict | list)]
    rows = ([name, *(cell(figures, name) for figures in columns.values())] for name in names)
    return number_table([title, *columns], (row for row in rows if any(row[1:])))


def accuracy_tables(report: Report) -> list[Table]:
    tables, dr, rows = [], report["dr"], report.get("rows", {})
    levels = dict(_LEVELS)
    if rows and rows["with_no_known_patient"] == rows["scored"]:
        levels = {"per_image": levels["per_image"]}  # the others would be the same, misnamed
    if dr["per_image"]["count"]:
        columns = levels | {"per_image_without_gate": "Without gate"}
        tables.append(_table("Retinopathy", {title: dr[key] for key, title in columns.items()}))
    for condition in Condition:
        heading = condition.definition.heading
        if isinstance(condition.definition, YesNo) and (own := report.get(condition)):
            tables.append(_table(heading, {title: own[key] for key, title in levels.items()}))
            tables.append(_table(f"{heading} stage", {"Sensitivity": own["sensitivity_by_stage"]}))
        if groups := report.get("subgroups", {}).get(condition):
            tables.append(_table(f"{heading} by group", groups))
    for title, key in (
        ("Eyes", "eyes"),
        ("Patients' outcomes", "outcomes"),
        ("Evidence maps", "evidence"),
        ("Lesion outlines", "lesions"),
    ):
        if report.get(key, {}).get("count"):
            tables.append(_table(title, {"": report[key]}))
    if changes := report["against_fp32"]:
        exact = {name: None if v is None else f"{v:.4f}" for name, v in changes.items()}
        tables.append(_table(f"{report['precision'].upper()} against FP32", {"": exact}))
    gate = {
        prefix + name: value
        for section, prefix in (
            ("gate", ""),
            ("refused_by_grade", "refused at grade "),
            ("problems", "images with "),
            ("spoilt_copies_graded", "graded though "),
        )
        for name, value in report[section].items()
    }
    tables += [_table("Gate", {"": gate}), *([_table("Rows", {"": rows})] if rows else [])]
    return [table for table in tables if table.row_count]


def accuracy_pictures(
    screener: Screener, report: Report, cases: Sequence[Case]
) -> Iterator[Picture]:
    from funduscope_bench import charts

    for condition in Condition:
        scored = judge_images(cases, condition).with_row_index("case").filter(SCORED)
        if scored.is_empty():
            continue
        truth, scores, flags = (column.to_list() for column in scored.select(ILL, SCORE, FLAGGED))
        title = f"{condition.label.capitalize()}, per image"
        if len(set(truth)) > 1:
            yield Picture(charts.roc(truth, scores, flags), "ROC; the dot is the threshold.", title)
        yield Picture(charts.calibration(truth, scores), "Calibration, in equal groups.", title)
        calls = list(zip(truth, flags, strict=True))
        counts = [[calls.count((ill, flag)) for flag in (False, True)] for ill in (False, True)]
        counts = report["dr"]["per_image"]["confusion"] if condition is Condition.DR else counts
        yield Picture(charts.confusion(counts), "Confusion, shaded by row.", title)
        yield from _gallery(screener, condition, cases, scored)


def _gallery(
    screener: Screener, condition: Condition, cases: Sequence[Case], scored: pl.DataFrame
) -> Iterator[Picture]:
    for ill, kind in ((True, "misses"), (False, "false alarms")):
        wrong = scored.filter(ill=ill, flagged=not ill)
        worst = wrong.sort(SCORE, descending=not ill, maintain_order=True).head(_WORST)
        for number, score in worst.select("case", SCORE).rows():
            row = cases[number].row
            # Crops are not kept while scoring, so the few that are shown are made again.
            photo = examine_row(screener, row, row.path, screener.conditions).result
            crop, finding = photo.crop_for(condition), photo.findings.get(condition)
            evidence = finding.evidence if finding else None
            label = condition.definition.text(row.label(condition.definition.column)).lower()
            if crop is not None and evidence is not None:
                saved = io.BytesIO()
                picture = Image.fromarray(overlay(crop, evidence, score))
                picture.resize((_THUMBNAIL, _THUMBNAIL)).save(saved, "PNG")
                caption = f"{row.image}: labelled {label}, given {score:.0%}"
                yield Picture(saved.getvalue(), caption, f"Worst {kind}: {condition.label}")
