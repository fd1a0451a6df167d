"""The server's half of browser.js."""

import json
import time
from pathlib import Path
from typing import Any

import streamlit as st

from funduscope.clinical import Eye
from funduscope.locale import _
from funduscope.photo.files.source import printable
from funduscope_ui.kiosk.parts import tag
from funduscope_ui.kiosk.tab import Tab

_SCRIPT = Path(__file__).with_suffix(".js").read_text("utf-8")


def start() -> None:
    st.html(f"<script>{_SCRIPT}</script>", unsafe_allow_javascript=True)


def tell(name: str, value: object) -> None:
    st.html(tag("i", ".", kind="for-script", **{f"data-{name}": json.dumps(value)}))


def pulse(idle_minutes: float) -> None:
    """While these keep coming, the page knows that the kiosk can still lock it."""
    lost = _(
        "The link to the kiosk is lost, so the page is hidden. Your work is kept. Reconnecting."
    )
    tell("pulse", {"count": time.monotonic(), "idleMs": 60_000 * idle_minutes, "lost": lost})


def listen() -> tuple[bool, dict[str, Any] | None]:
    """Whether the page has just reported typing or touching, and any uploads that it announces."""
    script = """export default ({ setTriggerValue }) => {
        window.funduscopeReport = setTriggerValue;
    }"""
    reporter = st.components.v2.component("activity", js=script)
    heard = reporter(key="active", on_active_change=lambda: None, on_coming_change=lambda: None)
    return bool(heard.active), heard.coming


def announce(tab: Tab, coming: dict[str, Any]) -> None:
    """Some may have arrived since the page spoke."""
    arrived = {name for key, (name, _kept) in tab.received.items() if key not in coming["seen"]}
    if tab.draft and tab.draft.id == coming["visit"]:
        for each in sorted(set(coming["names"]) - arrived):
            eye, _slash, name = each.partition("/")
            tab.draft.announce(Eye(eye), printable(name))


def uploads(tab: Tab, visit_id: str) -> None:
    """Which uploads have arrived: by ID, each one's eye/name and whether it was kept."""
    words = {
        "waiting": _("Waiting for {names} to arrive."),
        "saving": _("The visit will be saved once {names} has arrived."),
        "leaving": _("The visit will be left once {names} has arrived."),
        "giveUp": _("Stop waiting"),
    }
    tell("uploads", {"visit": visit_id, "received": tab.received, **words})


def download_now(tab: Tab, data: bytes, name: str, mime: str) -> None:
    """For a file that depends on fields which the same tap has only just sent."""
    tab.rounds["download-now"] += 1
    st.download_button(name, data, name, mime, tab.key("download-now"), on_click="ignore")
