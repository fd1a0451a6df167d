"""Small pieces of page. Users' text goes through `tag` or `show`, never through Markdown."""

import base64
import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import streamlit as st
from markupsafe import Markup
from PIL import Image
from streamlit.delta_generator import DeltaGenerator

from funduscope.clinic.visits.draft import Draft
from funduscope.clinical import Outcome
from funduscope.errors import FunduscopeError
from funduscope.reports.wording import COLOURS
from funduscope.system.arrays import Pixels
from funduscope_ui.kiosk.tab import Tab

SIGNS = {
    Outcome.REFER_URGENT: "!!",
    Outcome.REFER: "!",
    Outcome.INCONCLUSIVE: "?",
    Outcome.NO_REFERRAL: "✓",
}


def tag(name: str, *children: str, kind: str = "", **attributes: str) -> Markup:
    """Whatever is not `Markup` already is escaped."""
    named = {"class": kind, **attributes}
    opening = Markup().join(Markup(' {}="{}"').format(*pair) for pair in named.items() if pair[1])
    return Markup("<{0}{1}>{2}</{0}>").format(name, opening, Markup().join(children))


def show(*children: str, kind: str = "", width: Literal["stretch", "content"] = "stretch") -> None:
    st.html(tag("div", *children, kind=kind), width=width)


def image(pixels: Pixels, description: str) -> Markup:
    """Inline, so that no photograph has an address of its own or stays in the browser's cache."""
    source = f"data:image/jpeg;base64,{jpeg_text(pixels, 85)}"
    return Markup('<img src="{}" alt="{}">').format(source, description)


def jpeg_text(pixels: Pixels, quality: int) -> str:
    """In base 64. Colour keeps its full resolution, as a lesion is often only a change of it."""
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=quality, subsampling=0)
    return base64.b64encode(file.getvalue()).decode()


def colours(outcome: Outcome) -> str:
    strong, pale = COLOURS[outcome]
    return f"--strong: {strong}; --pale: {pale}"


def chip(outcome: Outcome) -> Markup:
    return tag("span", f"{SIGNS[outcome]} {outcome.label}", kind="chip", style=colours(outcome))


def notice(text: str, kind: str = "problem", turn: str = "") -> None:
    """`kind` is problem, caution or done."""
    sentence = text[:1].upper() + text[1:] if ":" not in text else text  # a name keeps its case
    st.html(tag("div", sentence, kind=f"notice {kind}", role="alert", **{"data-turn": turn}))


def show_notices(tab: Tab) -> None:
    if tab.notices:
        tab.rounds["notices"] += 1  # so that the page brings even a repeated one into view
    tab.shown, tab.notices = tab.shown + tab.notices, []
    with st.container(key="notices"):
        for kind, text in tab.shown:
            notice(text, kind, tab.key("notices"))


@contextmanager
def errors_shown() -> Iterator[None]:
    try:
        yield
    except FunduscopeError as error:
        notice(str(error))


@contextmanager
def errors_kept(tab: Tab) -> Iterator[None]:
    """For an action that a rerun follows."""
    try:
        yield
    except FunduscopeError as error:
        tab.notices.append(("problem", str(error)))


@contextmanager
def changing(tab: Tab, draft: Draft) -> Iterator[None]:
    """For adding or removing a photograph, whose DICOM tags may change the form."""
    before = draft.patient
    with errors_kept(tab):
        yield
    tab.rounds["details"] += draft.patient != before


def focus_first_field() -> None:
    """A barcode scanner types into whatever has the focus. Whoever is typing by then keeps it."""
    field = "document.querySelector('.st-key-page-Visit input[type=text]')"
    script = f"setTimeout(() => document.activeElement.matches('input') || {field}?.focus(), 200)"
    st.html(f"<script>{script}</script>", unsafe_allow_javascript=True)


def row(key: str | None = None, border: bool = False) -> DeltaGenerator:
    """Text and buttons on one line. The text wraps, so that the buttons stay where they are."""
    return st.container(
        horizontal=True, wrap=False, vertical_alignment="center", key=key, border=border
    )
