"""The model's probabilities, for the clinician alone, with what they mean."""

import streamlit as st
from markupsafe import Markup

from funduscope.bundle.manifest import Calibration, GradeCalibration
from funduscope.clinic.accounts.roles import Right
from funduscope.clinical import Eye
from funduscope.conditions import Condition
from funduscope.conditions.base import Crop
from funduscope.locale import _
from funduscope.records.visit import DrRecord, Files, Screening, Visit
from funduscope.reports import wording
from funduscope_ui.kiosk import parts
from funduscope_ui.kiosk.parts import tag
from funduscope_ui.kiosk.server import shared_screener
from funduscope_ui.kiosk.tab import Tab


def show_numbers(tab: Tab, visit: Visit, files: Files) -> None:
    screening = visit.screening
    judged = [eye for eye in Eye if screening.eyes[eye].findings]
    if not (judged and tab.clinic.may(Right.SIGN)):
        return
    with st.popover(_("The model's numbers"), key="numbers"), parts.errors_shown():
        meaning = (tag("p", _(sentence)) for sentence in wording.NUMBERS_MEAN)
        cells = [tag("span"), *(tag("b", eye.label) for eye in Eye)]
        for condition in screening.conditions:
            cells.append(tag("b", _(condition.definition.probability_label)))
            cells += [_cell(tab, screening, files, eye, condition) for eye in Eye]
        origin = [
            _(wording.EVIDENCE_NOTE),
            _("Backend: {name}.").format(name=screening.backend),
            *screening.camera_lines,
        ]
        table, small_print = (
            tag("div", *cells, kind="table"),
            tag("p", " ".join(origin), kind="quiet"),
        )
        parts.show(*meaning, table, small_print, kind="numbers")


def _cell(tab: Tab, screening: Screening, files: Files, eye: Eye, condition: Condition) -> Markup:
    finding, definition = screening.eyes[eye].findings.get(condition), condition.definition
    if finding is None:
        return tag("div", definition.text(None), kind="quiet")
    figure = [
        tag(
            "b",
            wording.percent(finding.probability),
            kind="doubt" * definition.refers(finding.value),
        )
    ]
    if calibration := _calibration(tab, screening, eye, condition):
        if isinstance(calibration, GradeCalibration):
            threshold = calibration.referable_threshold
        else:
            threshold = calibration.threshold
        limit = _("flagged from {percent}").format(percent=f"{threshold:.1%}")
        figure.append(tag("span", f" ({limit})", kind="quiet"))
    if isinstance(finding, DrRecord):
        figure.append(_bars(finding))
    if definition.crop is Crop.DISC and finding.value:  # the viewer only rings the disc
        subject = _("The {eye} optic disc").format(eye=eye.word)
        figure.append(parts.image(wording.picture(finding, files, True), subject))
    return tag("div", *figure)


def _calibration(
    tab: Tab, screening: Screening, eye: Eye, condition: Condition
) -> Calibration | None:
    """The one that gave this finding: its camera's, or its bundle's if that is still in use."""
    record, bundle = screening.eyes[eye], shared_screener().bundle
    camera = record.photos[record.findings[condition].evidence.photo].taken_with
    if camera and camera.calibration:
        own = tab.clinic.cameras.calibration(camera.calibration).calibrations
        if condition in own:
            return own[condition]
    if screening.bundle_sha256 != bundle.sha256:
        return None
    return bundle.manifest.models.heads[condition].calibration


def _bars(dr: DrRecord) -> Markup:
    bars = (
        tag(
            "div",
            f"{probability:.0%}",
            tag("div", tag("i", style=f"height: {probability:.0%}"), kind="well"),
            tag("b", str(grade)),
            kind="given" * (grade == dr.grade),
        )
        for grade, probability in enumerate(dr.probabilities)
    )
    caption = tag("div", _("The probability of each grade"), kind="quiet")
    return tag("div", tag("div", *bars, kind="bars"), caption)
