"""The fields in which vision, symptoms and pressure are entered."""

from collections.abc import Callable, Mapping
from typing import TypeVar

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from funduscope.clinical import Eye
from funduscope.errors import FunduscopeError
from funduscope.locale import _
from funduscope.vision import (
    Scale,
    Symptoms,
    Vision,
    WarningSign,
    parse_acuity,
    parse_pressure,
    word_acuity,
)


def vision_fields(kept: Vision, scale: Scale, key: str) -> tuple[Vision, list[str]]:
    """Each entry that can be read, and what is wrong with each of the others."""
    with st.container(key="vision"):
        right, left, symptom, right_pressure, left_pressure = st.columns([3, 3, 3, 2, 2])
        with st.container(horizontal=True, key="warning-signs"):
            signs = [
                s
                for s in WarningSign
                if st.checkbox(s.label, s in kept.warning_signs, f"{s}-{key}")
            ]
            pregnant = st.checkbox(_("Pregnant"), kept.pregnant, f"pregnant-{key}")
    columns = {Eye.RIGHT: (right, right_pressure), Eye.LEFT: (left, left_pressure)}
    written = {eye: _acuity(columns[eye][0], kept, scale, eye, key) for eye in Eye}
    answers = {_("Not asked"): None} | {each.label: each for each in Symptoms}
    position = [*answers.values()].index(kept.symptoms)
    symptoms = answers[
        symptom.selectbox(_("Symptoms"), answers, position, key=f"symptoms-{key}", filter_mode=None)
    ]
    typed = {eye: _pressure(columns[eye][1], kept, eye, key) for eye in Eye}
    faults: list[str] = []
    vision = Vision(
        acuity=_readable(written, lambda text: parse_acuity(text, scale), kept.acuity, faults),
        symptoms=symptoms,
        pressure=_readable(typed, parse_pressure, kept.pressure, faults),
        warning_signs=frozenset(signs),
        pregnant=pregnant,
    )
    return vision, faults


T = TypeVar("T")


def _readable(
    typed: Mapping[Eye, str | None],
    parse: Callable[[str], T],
    kept: Mapping[Eye, T],
    faults: list[str],
) -> dict[Eye, T]:
    found = {}
    for eye, text in typed.items():
        try:
            if text and text.strip():
                found[eye] = parse(text)
        except FunduscopeError as error:
            faults.append(str(error))
            found |= {eye: kept[eye]} if eye in kept else {}
    return found


def _pressure(column: DeltaGenerator, kept: Vision, eye: Eye, key: str) -> str | None:
    return column.text_input(
        _("Pressure, {eye}").format(eye=eye.word),
        f"{kept.pressure[eye]:g}" if eye in kept.pressure else "",
        key=f"pressure-{eye}-{key}",
        placeholder="mmHg",
        autocomplete="off",
    )


def _acuity(column: DeltaGenerator, kept: Vision, scale: Scale, eye: Eye, key: str) -> str | None:
    """The list takes no typing, since it would drop what was typed unless Enter followed."""
    chart = [parse_acuity(line, scale).written for line in scale.lines]
    options = {_("Not measured"): "", **{word_acuity(line): line for line in chart}}
    written = kept.acuity[eye].written if eye in kept.acuity else ""
    label = _("Vision, {eye} eye").format(eye=eye.word)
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
