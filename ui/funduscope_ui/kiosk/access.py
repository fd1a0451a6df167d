"""The login form, and the watch that redraws a page once it is locked or out of date."""

from contextlib import suppress
from typing import NoReturn

import streamlit as st

from funduscope.clinic.models import Settings
from funduscope.errors import AccessError, FunduscopeError
from funduscope.locale import _
from funduscope_ui.kiosk import browser, parts
from funduscope_ui.kiosk.server import shared_services
from funduscope_ui.kiosk.tab import Tab, this_tab


def admit(tab: Tab) -> bool:
    """Whether this tab may go on. If so, it counts as in use."""
    try:
        tab.clinic.stay_active()
    except AccessError:
        return False
    return tab.clinic.account is not None


def require_open(tab: Tab) -> None:
    """For a fragment, which runs without the rest of the page and so without `admit`."""
    try:
        allowed = tab.clinic.is_open()
    except FunduscopeError:  # the whole page says what is wrong
        allowed = False
    if not allowed:
        st.rerun()


def state_of(tab: Tab) -> object:
    """It changes when the page must be drawn again: on a lock, a change elsewhere, or a fault."""
    try:
        if tab.draft and tab.page == "Visit" and tab.clinic.is_open():
            tab.draft.check_current()
        services, desk = shared_services(), tab.page == "Visit"
        booked = desk and tab.draft is None and (services.appointments, dict(services.faults))
        inbox = desk and tab.clinic.inbox.last_arrival()
        return tab.clinic.is_open(), tab.clinic.last_change(), inbox, booked
    except FunduscopeError as error:
        return str(error)


@st.fragment(run_every=3)
def watch() -> None:
    tab = this_tab()
    active, coming = browser.listen()
    with suppress(FunduscopeError):
        if active:
            tab.clinic.stay_active()
        if coming:
            browser.announce(tab, coming)
    if tab.unread or _collected(tab) or state_of(tab) != tab.watched:
        tab.passive = True
        st.rerun()
    idle_minutes = Settings().idle_minutes
    with suppress(FunduscopeError):
        idle_minutes = tab.clinic.idle_minutes
    browser.pulse(idle_minutes)


def _collected(tab: Tab) -> bool:
    """Whether the camera has sent photographs for the visit on screen, which now has them."""
    if tab.draft is None or tab.draft.saved or tab.page != "Visit":
        return False
    with suppress(FunduscopeError), tab.clinic.passively():  # the whole page says what is wrong
        before = tab.draft.patient
        if tab.clinic.is_open() and tab.draft.collect():
            tab.rounds["details"] += tab.draft.patient != before
            return True
    return False


def log_out() -> NoReturn:
    tab = this_tab()
    tab.clinic.log_out()
    kept = tab.draft and not tab.draft.saved
    tab.begin(None)
    st.session_state.clear()
    if kept:
        this_tab().notices.append(("caution", _("The unsaved visit is kept for your next login.")))
    st.rerun()


def show_login(tab: Tab) -> None:
    account = tab.clinic.account
    with st.container(key="narrow"), st.form(tab.key("login")):
        st.subheader(_("Locked") if account else _("Log in"), anchor=False)
        login = st.text_input(_("Login"), account.login if account else "", autocomplete="off")
        password = st.text_input(_("Password"), type="password", autocomplete="off")
        if st.form_submit_button(_("Log in"), type="primary", width="stretch"):
            with parts.errors_shown():
                clinic = tab.clinic.log_in(login, password)
                if clinic is not tab.clinic:
                    tab.begin(None)  # a visit under way waits in the store for its owner
                    tab.go_to("Visit")
                tab.clinic = clinic
                tab.rounds["login"] += 1
                st.rerun()
