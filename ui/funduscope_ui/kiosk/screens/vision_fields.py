"""The row in which a nurse records vision, and what an eye clinic already knows of the patient."""

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from funduscope.clinic.kept_draft import KeptDraft
from funduscope.clinical import Eye
from funduscope.locale import _
from funduscope.vision import Symptoms, entered_vision, parse_acuity, word_acuity
from funduscope_ui.kiosk import parts
from funduscope_ui.kiosk.screens.known_findings import show_marks
from funduscope_ui.kiosk.tab import Tab


def show_vision(tab: Tab, draft: KeptDraft) -> bool:
    """Returns whether all that was entered could be read, and so is kept."""
    key, kept = tab.key("vision"), draft.vision
    with st.container(key="vision"):
        right, left, symptom, right_pressure, left_pressure = st.columns([3, 3, 3, 2, 2])
    acuity = {
        Eye.RIGHT: _acuity(right, draft, Eye.RIGHT, key),
        Eye.LEFT: _acuity(left, draft, Eye.LEFT, key),
    }
    answers = {_("Not asked"): None} | {each.label: each for each in Symptoms}
    position = [*answers.values()].index(kept.symptoms)
    symptoms = answers[
        symptom.selectbox(_("Symptoms"), answers, position, key=f"symptoms-{key}", filter_mode=None)
    ]
    pressure: dict[Eye, str | None] = {
        eye: column.text_input(
            _("Pressure, {eye}").format(eye=eye.word),
            f"{kept.pressure[eye]:g}" if eye in kept.pressure else "",
            key=f"pressure-{eye}-{key}",
            placeholder="mmHg",
            autocomplete="off",
        )
        for eye, column in zip(Eye, (right_pressure, left_pressure), strict=True)
    }
    readable = False
    with st.container(key="vision-problem"):
        if symptoms is Symptoms.SUDDEN_LOSS:
            text = _("This patient must see an ophthalmologist today. Do not wait for photographs.")
            parts.notice(text)
        with parts.errors_shown():
            draft.vision = entered_vision(acuity, symptoms, pressure, draft.settings.acuity_scale)
            readable = True
        show_marks(tab, draft.patient.id)
    return readable


def _acuity(column: DeltaGenerator, draft: KeptDraft, eye: Eye, key: str) -> str | None:
    """The list takes no typing, since it would drop what was typed unless Enter followed."""
    scale, kept = draft.settings.acuity_scale, draft.vision.acuity.get(eye)
    chart = [parse_acuity(line, scale).written for line in scale.lines]
    options = {_("Not measured"): "", **{word_acuity(line): line for line in chart}}
    written, label = kept.written if kept else "", _("Vision, {eye} eye").format(eye=eye.word)
    chosen = column.selectbox(
        label,
        [*options, _("Another value")],
        [*options.values(), written].index(written),
        key=f"acuity-{eye}-{key}",
        filter_mode=None,
        help=_("With the patient's glasses, or a pinhole."),
    )
    if chosen in options:
        return options[chosen]
    return column.text_input(
        f"{label}: {chosen}",
        written,
        key=f"typed-acuity-{eye}-{key}",
        autocomplete="off",
        label_visibility="collapsed",
    )
