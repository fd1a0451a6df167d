"""Add and change staff accounts."""

import streamlit as st

from funduscope.records import accounts
from funduscope.records.accounts import Account
from funduscope.records.roles import Role
from funduscope_ui.kiosk import parts
from funduscope_ui.kiosk.server import shared_store
from funduscope_ui.kiosk.tab import Tab

_PASSWORD = f"Password, at least {accounts.MIN_PASSWORD_LENGTH} characters"


def show_accounts(tab: Tab) -> None:
    existing = accounts.list_accounts(shared_store())
    with st.container(width=720):
        if not existing:
            parts.notice(
                "Anyone at this computer can use the kiosk. Add an admin to ask for a login.",
                "caution",
            )
        for account in existing:
            with parts.row(key=f"row-{account.id}"):
                state = account.role if account.active else "disabled"
                parts.show(parts.tag("b", account.name), f" {account.login}, {state}")
                with st.popover("Change"):
                    _show_change(tab, account)
        with st.form(tab.key("new-account")):
            parts.show("Add an account", kind="title")
            left, right = st.columns(2)
            login = left.text_input("Login", autocomplete="off")
            name = right.text_input("Full name", autocomplete="off")
            role = st.selectbox(
                "Role", list(Role) if existing else [Role.ADMIN], format_func=str.title
            )
            left, right = st.columns(2)
            password = left.text_input(_PASSWORD, type="password")
            repeated = right.text_input("The password again", type="password")
            if st.form_submit_button("Add", type="primary", width=170) and _same(
                password, repeated
            ):
                with parts.errors_shown():
                    accounts.add_account(shared_store(), login, name, role, password, tab.actor)
                    tab.rounds["new-account"] += 1
                    st.rerun()


def _show_change(tab: Tab, account: Account) -> None:
    with st.form(tab.key(account.id), border=False):
        role = st.selectbox("Role", list(Role), list(Role).index(account.role), str.title)
        active = st.checkbox("May log in", account.active)
        password = st.text_input("New password, or empty to keep it", type="password")
        repeated = st.text_input("The new password again", type="password")
        if st.form_submit_button("Save") and _same(password, repeated):
            with parts.errors_shown():
                accounts.change_account(
                    shared_store(), account.login, tab.actor, password or None, role, active
                )
                tab.rounds[account.id] += 1
                tab.notices.append(("done", "The account is saved."))
                st.rerun()


def _same(password: str, repeated: str) -> bool:
    if password != repeated:
        parts.notice("The two passwords differ.")
    return password == repeated
