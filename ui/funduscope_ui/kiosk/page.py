"""The kiosk's frame. Streamlit runs `_frame` again after every tap.

No widget callback acts: they would run before the login is checked.
"""

from contextlib import nullcontext
from pathlib import Path

import streamlit as st

from funduscope.clinic.accounts.roles import Right
from funduscope.conditions import disclaimer
from funduscope.locale import N_, _
from funduscope_ui.kiosk import access, browser, languages, parts
from funduscope_ui.kiosk.screens import (
    follow_up,
    history,
    patients,
    review,
    set_up,
    settings,
    status,
    visit,
)
from funduscope_ui.kiosk.server import shared_screener
from funduscope_ui.kiosk.tab import Tab, this_tab

_PAGES = {
    N_("Visit"): (visit.show, None),
    N_("Review"): (review.show, Right.SIGN),
    N_("Follow-up"): (follow_up.show, None),
    N_("Patients"): (patients.show, None),
    N_("History"): (history.show, None),
    N_("Settings"): (settings.show, Right.ADMINISTER),
    N_("Status"): (status.show, None),
}


def _top_bar(tab: Tab, pages: list[str]) -> None:
    with st.container(horizontal=True, vertical_alignment="center", key="top", gap="xsmall"):
        parts.show(parts.tag("b", "Funduscope"), parts.tag("span", tab.clinic.name), kind="brand")
        for name in pages:
            if st.button(_(name), type="primary" if name == tab.page else "tertiary"):
                tab.go_to(name)
                st.rerun()
        if pages and tab.clinic.account:
            parts.show(tab.clinic.account.name, kind="quiet", width="content")
            if st.button(_("Log out")):
                access.log_out()


def main() -> None:
    st.set_page_config("Funduscope", page_icon=Path(__file__).with_name("icon.svg"), layout="wide")
    for sheet in ("style.css", "result.css"):
        st.html(Path(__file__).with_name(sheet))
    browser.start()
    _frame()


@st.fragment
def _frame() -> None:
    """A fragment's run is finished before the next. Any other is cut short, and its tap lost."""
    tab = this_tab()
    languages.speak(tab)
    tab.watched, passive, tab.passive = access.state_of(tab), tab.passive, False
    tab.shown, tab.unread = tab.shown if passive else [], False
    tab.download = tab.download if passive else None
    with st.container(key="frame"), tab.clinic.passively() if passive else nullcontext():
        _show(tab)
    access.watch()
    parts.show(disclaimer(shared_screener().conditions), kind="footer")


def _show(tab: Tab) -> None:
    with parts.errors_shown():
        allowed = access.admit(tab)
        pages = [
            name for name, (show, right) in _PAGES.items() if right is None or tab.clinic.may(right)
        ]
        _top_bar(tab, pages if allowed else [])
        if not allowed and tab.clinic.account:  # it has locked
            tab.notices, tab.shown, tab.download = [], [], None
        parts.show_notices(tab)
        if not allowed:
            (set_up.show if tab.clinic.is_open() else access.show_login)(tab)
        else:
            # Its own container for each page, so that nothing of the last one lingers in it.
            with st.container(key=f"page-{tab.page}"), parts.errors_shown():
                _PAGES[tab.page if tab.page in pages else "Visit"][0](tab)
        browser.deliver(tab)
        browser.tell("screen", f"{allowed} {tab.screen}")


main()
