"""The kiosk's frame. Streamlit runs this script again after every tap.

Nothing uses widget callbacks: they would run before the login is checked.
"""

from pathlib import Path

import streamlit as st

from funduscope.clinical import DISCLAIMER
from funduscope.records.roles import Right
from funduscope.records.settings import load_settings
from funduscope_ui.kiosk import access, parts
from funduscope_ui.kiosk.screens import history, review, settings, status, visit
from funduscope_ui.kiosk.server import shared_store
from funduscope_ui.kiosk.tab import Tab, this_tab

_PAGES = {
    "Visit": (visit.show, None),
    "Review": (review.show, Right.SIGN),
    "History": (history.show, None),
    "Settings": (settings.show, Right.ADMINISTER),
    "Status": (status.show, None),
}


def _top_bar(tab: Tab, pages: list[str]) -> None:
    with st.container(horizontal=True, vertical_alignment="center", key="top", gap="xsmall"):
        clinic = load_settings(shared_store()).clinic_name
        parts.show(parts.tag("b", "Funduscope"), parts.tag("span", clinic), kind="brand")
        for name in pages:
            if st.button(name, type="primary" if name == tab.page else "tertiary"):
                tab.go_to(name)
                st.rerun()
        if tab.account and pages:
            parts.show(tab.account.name, kind="quiet", width="content")
            if st.button("Log out"):
                access.log_out()


def main() -> None:
    st.set_page_config("Funduscope", page_icon=Path(__file__).with_name("icon.svg"), layout="wide")
    st.html(Path(__file__).with_name("style.css"))
    tab = this_tab()
    with parts.errors_shown():
        allowed = access.admit(tab)
        pages = [name for name, (_, right) in _PAGES.items() if right is None or tab.may(right)]
        _top_bar(tab, pages if allowed else [])
        parts.show_notices(tab)
        if not allowed:
            access.show_login(tab)
        else:
            # Its own container for each page, so that nothing of the last one lingers in it.
            with st.container(key=f"page-{tab.page}"), parts.errors_shown():
                _PAGES[tab.page if tab.page in pages else "Visit"][0](tab)
            access.watch()
    parts.show(DISCLAIMER, kind="footer")


main()
