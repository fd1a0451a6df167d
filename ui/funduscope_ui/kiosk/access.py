"""Logging in, and locking a tab that is left alone."""

import time
from typing import NoReturn

import streamlit as st

from funduscope.errors import FunduscopeError
from funduscope.records.accounts import list_accounts, log_in
from funduscope.records.settings import load_settings
from funduscope_ui.kiosk import parts
from funduscope_ui.kiosk.server import shared_store
from funduscope_ui.kiosk.tab import Tab, this_tab


def _is_open(tab: Tab) -> bool:
    """A changed password, role or state locks the account's open tabs too."""
    accounts = list_accounts(shared_store())
    if not accounts and tab.account is None:
        return True
    idle = time.time() - tab.last_active > 60 * load_settings(shared_store()).idle_minutes
    tab.locked = tab.locked or idle or tab.account not in accounts
    return not tab.locked


def admit(tab: Tab) -> bool:
    """Whether this tab may go on. If so, it counts as in use."""
    if allowed := _is_open(tab):
        tab.last_active = time.time()
    return allowed


def require_open(tab: Tab) -> None:
    """For a fragment, which runs without the rest of the page and so without `admit`."""
    try:
        allowed = _is_open(tab)
    except FunduscopeError:  # the whole page says what is wrong
        allowed = False
    if not allowed:
        st.rerun()


@st.fragment(run_every=5)
def watch() -> None:
    require_open(this_tab())


def log_out() -> NoReturn:
    this_tab().begin(None)
    st.session_state.clear()
    st.rerun()


def show_login(tab: Tab) -> None:
    with st.container(key="narrow"), st.form(tab.key("login")):
        st.subheader("Locked" if tab.account else "Log in", anchor=False)
        login = st.text_input("Login", tab.account.login if tab.account else "", autocomplete="off")
        password = st.text_input("Password", type="password", autocomplete="off")
        if st.form_submit_button("Log in", type="primary", width="stretch"):
            with parts.errors_shown():
                account = log_in(shared_store(), login, password)
                if tab.account is None or tab.account.id != account.id:
                    tab.begin(None)  # only the same person takes up a visit that was under way
                    tab.go_to("Visit")
                tab.account, tab.locked, tab.last_active = account, False, time.time()
                tab.rounds["login"] += 1
                st.rerun()
