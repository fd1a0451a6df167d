"""Add and change staff accounts."""

import streamlit as st

from funduscope.locale import _
from funduscope.records.accounts import MIN_PASSWORD_LENGTH, Account
from funduscope.records.roles import Role
from funduscope_ui.kiosk import parts
from funduscope_ui.kiosk.tab import Tab


def show_accounts(tab: Tab) -> None:
    existing = tab.clinic.accounts()
    with st.container(width=720):
        if not existing:
            parts.notice(
                _("Anyone at this computer can use the kiosk. Add an admin to ask for a login."),
                "caution",
            )
        for account in existing:
            with parts.row(key=f"row-{account.id}"):
                state = account.role.label if account.active else _("disabled")
                parts.show(parts.tag("b", account.name), f" {account.login}, {state}")
                with st.popover(_("Change")):
                    _show_change(tab, account)
        with st.form(tab.key("new-account")):
            parts.show(_("Add an account"), kind="title")
            left, right = st.columns(2)
            login = left.text_input(_("Login"), autocomplete="off")
            name = right.text_input(_("Full name"), autocomplete="off")
            role = st.selectbox(
                _("Role"), list(Role) if existing else [Role.ADMIN], format_func=_title
            )
            left, right = st.columns(2)
            password = left.text_input(
                _("Password, at least {count} characters").format(count=MIN_PASSWORD_LENGTH),
                type="password",
            )
            repeated = right.text_input(_("The password again"), type="password")
            if st.form_submit_button(_("Add"), type="primary", width=170) and _same(
                password, repeated
            ):
                with parts.errors_shown():
                    tab.clinic.add_account(login, name, role, password)
                    tab.rounds["new-account"] += 1
                    st.rerun()


def _show_change(tab: Tab, account: Account) -> None:
    with st.form(tab.key(account.id), border=False):
        role = st.selectbox(_("Role"), list(Role), list(Role).index(account.role), _title)
        active = st.checkbox(_("May log in"), account.active)
        password = st.text_input(_("New password, or empty to keep it"), type="password")
        repeated = st.text_input(_("The new password again"), type="password")
        if st.form_submit_button(_("Save")) and _same(password, repeated):
            with parts.errors_shown():
                tab.clinic.change_account(account.login, password or None, role, active)
                tab.rounds[account.id] += 1
                tab.notices.append(("done", _("The account is saved.")))
                st.rerun()


def _title(role: Role) -> str:
    return role.label.title()


def _same(password: str, repeated: str) -> bool:
    if password != repeated:
        parts.notice(_("The two passwords differ."))
    return password == repeated
