"""The photographs of a visit, to zoom into and to compare with last time's.

scene.py describes them to the page, where viewer.js lays out two of pane.js. Pictures travel over
the tab's own link, so none has an address that could be opened without a login, or be cached.
"""

from collections.abc import Mapping
from pathlib import Path

import streamlit as st

from funduscope.clinical import Eye
from funduscope.errors import FunduscopeError
from funduscope.records.visit import Files, Visit
from funduscope_ui.kiosk import access, parts
from funduscope_ui.kiosk.tab import Tab
from funduscope_ui.kiosk.viewer.scene import Json, Offer, Scene

_HERE = Path(__file__).parent
_SCRIPTS = ("courier.js", "pane.js", "keys.js", "viewer.js")  # one module, in this order
_SCRIPT = "\n".join((_HERE / name).read_text("utf-8") for name in _SCRIPTS)
_STYLE = (_HERE / "viewer.css").read_text("utf-8")


@st.fragment
def show_viewer(tab: Tab, visit: Visit, files: Files, last_time: Mapping[Eye, Visit]) -> None:
    """The page names what it lacks in the state `wanted`, and that alone is made and sent."""
    access.require_open(tab)
    with parts.errors_shown():
        scene = Scene(tab.clinic, visit, files, last_time)
        key = f"viewer-{scene.id}-{tab.key('opened')}"
        wanted = st.session_state.get(key, {}).get("wanted") or []
        delivered = {name: _made(make) for name, make in scene.offers().items() if name in wanted}
        viewer = st.components.v2.component("viewer", js=_SCRIPT, css=_STYLE, isolate_styles=False)
        data = {**scene.described(), "id": key, "form": tab.key("opened"), "delivered": delivered}
        viewer(key=key, data=data, on_wanted_change=lambda: None)


def _made(make: Offer) -> Json:
    try:
        return make()
    except FunduscopeError as error:  # it shows in the pane, and the other photographs still do
        return {"error": str(error)}
