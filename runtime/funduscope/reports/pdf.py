"""A visit as a one-page PDF."""

import io
import threading
from collections.abc import Sequence
from typing import Any

from PIL import Image
from reportlab import platypus
from reportlab.lib import colors
from reportlab.lib.pagesizes import A4
from reportlab.lib.styles import ParagraphStyle
from reportlab.lib.units import mm
from reportlab.platypus import Flowable, Paragraph, Spacer, Table

from funduscope.clinical import Eye
from funduscope.conditions import Condition
from funduscope.locale import _
from funduscope.records.visit import Files, Visit
from funduscope.reports import wording
from funduscope.reports.fonts import BOLD, REGULAR, markup
from funduscope.system.arrays import Pixels

_MARGIN = 16 * mm
_WIDTH = A4[0] - 2 * _MARGIN
_INK, _QUIET, _RULE = "#16232e", "#4f5f6b", colors.HexColor("#c9d3da")
_one_at_a_time = threading.Lock()  # ReportLab's fonts are shared by the whole process


def pdf_report(visit: Visit, files: Files, clinic_name: str = "") -> bytes:
    file = io.BytesIO()
    with _one_at_a_time:
        story = [
            _heading(visit, clinic_name),
            Spacer(0, 4 * mm),
            _outcome(visit),
            Spacer(0, 4 * mm),
            _eyes(visit, files),
            Spacer(0, 3 * mm),
            *_closing(visit),
        ]
        margins: dict[str, Any] = {
            f"{side}Margin": _MARGIN - 6 for side in ("left", "right", "top", "bottom")
        }
        document = platypus.SimpleDocTemplate(
            file, pagesize=A4, title=_("Retinal screening report"), author="Funduscope", **margins
        )
        # However long the names and notes, it shrinks to one page.
        document.build([platypus.KeepInFrame(_WIDTH, A4[1] - 2 * _MARGIN, story, mode="shrink")])
    return file.getvalue()


def _text(text: str, size: float = 9, bold: bool = False, colour: str = _INK) -> Paragraph:
    font = BOLD if bold else REGULAR
    style = ParagraphStyle(
        "", fontName=font, fontSize=size, leading=1.35 * size, textColor=colors.HexColor(colour)
    )
    return Paragraph(markup(text, font), style)


def _table(rows: Sequence[Sequence[object]], shares: Sequence[float], *styles: Any) -> Table:
    widths = [share * _WIDTH for share in shares]
    return Table(
        [list(row) for row in rows], widths, style=[("VALIGN", (0, 0), (-1, -1), "TOP"), *styles]
    )


def _heading(visit: Visit, clinic_name: str) -> Table:
    patient = visit.patient
    title = [
        _text(_("Retinal screening report"), 16, bold=True),
        _text(clinic_name, 10, colour=_QUIET),
    ]
    who = [
        _text(
            _("Patient {id}").format(id=patient.id) if patient.id else _("Patient not named"),
            11,
            bold=True,
        ),
        _text(patient.details, 10),
    ]
    days = [_("Screened {time}").format(time=f"{visit.time:%Y-%m-%d %H:%M}")]
    if taken := visit.screening.photographed:
        days.insert(0, _("Photographed {day}").format(day=taken))
    if visit.order and visit.order.accession:
        days.append(_("Accession {number}").format(number=visit.order.accession))
    when = [_text(line, colour=_QUIET) for line in days]
    return _table(
        [[title, when], [who, ""]],
        (0.7, 0.3),
        ("LEFTPADDING", (0, 0), (0, -1), 0),
        ("SPAN", (0, 1), (1, 1)),
        ("LINEBELOW", (0, 0), (-1, 0), 0.5, _RULE),
        ("BOTTOMPADDING", (0, 0), (-1, 0), 7),
        ("TOPPADDING", (0, 1), (-1, 1), 7),
    )


def _outcome(visit: Visit) -> Table:
    standing = visit.standing
    strong, pale = wording.COLOURS[standing.outcome]
    lines = [
        _text(standing.outcome.label, 19, bold=True, colour=strong),
        _text(standing.worded, 11),
        _text(f"{visit.screening.scope} {wording.status_text(visit)}", 8.5, colour=_QUIET),
    ]
    return _table(
        [[lines]],
        (1,),
        ("BACKGROUND", (0, 0), (-1, -1), colors.HexColor(pale)),
        ("LINEBEFORE", (0, 0), (0, 0), 4, colors.HexColor(strong)),
        *((f"{side}PADDING", (0, 0), (-1, -1), 9) for side in ("LEFT", "RIGHT", "TOP", "BOTTOM")),
    )


def _eyes(visit: Visit, files: Files) -> Table:
    rows: list[list[object]] = [[_text(eye.label, 12, bold=True) for eye in Eye]]
    for condition in visit.screening.screened_for:
        rows.append([_finding(visit, files, eye, condition) for eye in Eye])
    advice = [wording.warnings(visit.screening.eyes[eye]) for eye in Eye]
    if any(advice):
        rows.append([[_text(line, 8, colour=_QUIET) for line in lines] for lines in advice])
    return _table(
        rows,
        (0.5, 0.5),
        ("GRID", (0, 0), (-1, -1), 0.5, _RULE),
        *((f"{side}PADDING", (0, 0), (-1, -1), 6) for side in ("TOP", "BOTTOM")),
    )


def _finding(visit: Visit, files: Files, eye: Eye, condition: Condition) -> list[Flowable]:
    record = visit.screening.eyes[eye]
    cell: list[Flowable] = [_text(_(condition.definition.heading), 8, colour=_QUIET)]
    if not record.photos:
        return [*cell, _text(wording.without_photo(record), 10, bold=True)]
    cell.append(_text(wording.answer_text(visit.answer(eye), condition), 10, bold=True))
    if change := wording.change_text(visit, eye, condition):
        cell.append(_text(change, 8.5))
    if finding := record.findings.get(condition):
        chance = _("{figure} (model): {percent}").format(
            figure=_(condition.definition.probability_label),
            percent=wording.percent(finding.probability),
        )
        cell.append(_text(chance, 8.5))
    if finding and wording.is_pictured(record, condition):
        pictures = [_image(wording.picture(finding, files, marked)) for marked in (False, True)]
        cell.append(Table([pictures], style=[("LEFTPADDING", (0, 0), (-1, -1), 0)], hAlign="LEFT"))
    return cell


def _image(pixels: Pixels) -> Flowable:
    file = io.BytesIO()
    Image.fromarray(pixels).resize((384, 384), Image.Resampling.BICUBIC).save(
        file, "JPEG", quality=92
    )
    return platypus.Image(file, 36 * mm, 36 * mm)


def _closing(visit: Visit) -> list[Flowable]:
    screening, lines = visit.screening, []
    if review := visit.review:
        lines.append(_text(wording.status_text(visit), 9, bold=True))
        lines.append(
            _text(_("The model's outcome: {outcome}.").format(outcome=screening.outcome.label))
        )
        lines += [_text(_("Note: {note}").format(note=review.note))] if review.note else []
    bundle = f"{screening.bundle_name} ({screening.bundle_sha256[:12]})"
    origin = _("Bundle {bundle} on {backend}. Visit {visit}.").format(
        bundle=bundle, backend=screening.backend, visit=visit.id
    )
    return [
        *lines,
        Spacer(0, 3 * mm),
        _text(f"{screening.disclaimer} {_(wording.EVIDENCE_NOTE)}", 8),
        _text(origin, 7, colour=_QUIET),
    ]
