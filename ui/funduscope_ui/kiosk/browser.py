"""The server's half of browser.js."""

import json
import time
from pathlib import Path

import streamlit as st

from funduscope.locale import _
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


def was_active() -> bool:
    """Whether the page has just reported typing or touching."""
    script = """export default ({ setTriggerValue }) => {
        window.funduscopeActive = () => setTriggerValue("active", true);
    }"""
    reporter = st.components.v2.component("activity", js=script)
    return bool(reporter(key="active", on_active_change=lambda: None).active)


def uploads(tab: Tab, visit_id: str) -> None:
    """Which uploads have arrived: by ID, each one's eye/name and whether it was kept."""
    words = {
        "waiting": _("Waiting for {names} to arrive."),
        "saving": _("The visit will be saved once {names} has arrived."),
        "giveUp": _("Stop waiting"),
    }
    tell("uploads", {"visit": visit_id, "received": tab.received, **words})


def download_now(tab: Tab, data: bytes, name: str, mime: str) -> None:
    """For a file that depends on fields which the same tap has only just sent."""
    tab.rounds["download-now"] += 1
    st.download_button(name, data, name, mime, tab.key("download-now"), on_click="ignore")
