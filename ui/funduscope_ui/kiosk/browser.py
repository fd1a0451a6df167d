"""The server's half of browser.js."""

import base64
import json
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import streamlit as st

from funduscope.clinical import Eye
from funduscope.errors import FunduscopeError
from funduscope.locale import _
from funduscope.photo.files.source import printable
from funduscope_ui.kiosk.parts import errors_shown, tag
from funduscope_ui.kiosk.tab import Tab, this_tab

_SCRIPT = Path(__file__).with_suffix(".js").read_text("utf-8")
_LARGEST_DOWNLOAD = 140_000_000  # bytes; in base 64, within Streamlit's limit on a message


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


def download_button(
    label: str,
    make: Callable[[], bytes],
    name: str,
    mime: str,
    primary: bool = False,
    key: str | None = None,
) -> None:
    """The file is made at the tap and sent down this tab's own link, so it has no address."""
    if not st.button(label, key, type="primary" if primary else "secondary"):
        return
    with errors_shown():
        if len(data := make()) > _LARGEST_DOWNLOAD:
            raise FunduscopeError(
                _("this is too large for the page; choose fewer visits, or use the command line")
            )
        file = {"id": uuid.uuid4().hex, "name": name, "mime": mime}
        this_tab().download = file | {"base64": base64.b64encode(data).decode()}


def deliver(tab: Tab) -> None:
    """The page saves each file once, however often it is drawn."""
    if tab.download:
        script = "export default ({ data }) => window.funduscopeSave(data)"
        st.components.v2.component("download", js=script)(key="download", data=tab.download)
