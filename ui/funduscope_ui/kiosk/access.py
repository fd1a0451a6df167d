"""The login form, and hiding the page once the clinic has locked."""

from typing import NoReturn

import streamlit as st

from funduscope.errors import AccessError, FunduscopeError
from funduscope.locale import _
from funduscope_ui.kiosk import parts
from funduscope_ui.kiosk.tab import Tab, this_tab


def admit(tab: Tab) -> bool:
    """Whether this tab may go on. If so, it counts as in use."""
    try:
        tab.clinic.stay_active()
    except AccessError:
        return False
    return True


def require_open(tab: Tab) -> None:
    """For a fragment, which runs without the rest of the page and so without `admit`."""
    try:
        allowed = tab.clinic.is_open()
    except FunduscopeError:  # the whole page says what is wrong
        allowed = False
    if not allowed:
        st.rerun()


@st.fragment(run_every=5)
def watch() -> None:
    require_open(this_tab())


def log_out() -> NoReturn:
    this_tab().clinic.lock()
    this_tab().begin(None)
    st.session_state.clear()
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
                    tab.begin(None)  # only the same person takes up a visit that was under way
                    tab.go_to("Visit")
                tab.clinic = clinic
                tab.rounds["login"] += 1
                st.rerun()
