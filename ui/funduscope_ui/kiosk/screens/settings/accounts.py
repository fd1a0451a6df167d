"""Add and change staff accounts."""

import streamlit as st

from funduscope.clinic.accounts.roles import Role
from funduscope.clinic.models import MIN_PASSWORD_LENGTH, Account
from funduscope.locale import _
from funduscope_ui.kiosk import parts
from funduscope_ui.kiosk.tab import Tab


def show_accounts(tab: Tab) -> None:
    with st.container(width=720):
        for account in tab.clinic.accounts():
            with parts.row(key=f"row-{account.id}"):
                state = account.role.label if account.active else _("disabled")
                parts.show(parts.tag("b", account.name), f" {account.login}, {state}")
                if st.button(_("Change"), f"change-{account.id}"):
                    tab.held.pop("account", None)
                    tab.seen("account", account)
                    st.rerun()
            with st.container(key=f"editing-{account.id}"):
                if (seen := tab.held.get("account")) and seen.id == account.id:
                    _show_change(tab, seen)
        with st.form(tab.key("new-account")):
            parts.show(_("Add an account"), kind="title")
            login, name, password, repeated = new_account_fields()
            roles = {_title(each): each for each in Role}
            role = roles[st.selectbox(_("Role"), list(roles))]
            adding = st.form_submit_button(_("Add"), type="primary", width=170)
            if adding and same_twice(password, repeated):
                with parts.errors_shown():
                    tab.clinic.add_account(login, name, role, password)
                    tab.rounds["new-account"] += 1
                    st.rerun()


def new_account_fields() -> tuple[str, str, str, str]:
    """The login, the name, and the password twice."""
    left, right = st.columns(2)
    login = left.text_input(_("Login"), autocomplete="off")
    name = right.text_input(_("Full name"), autocomplete="off")
    left, right = st.columns(2)
    label = _("Password, at least {count} characters").format(count=MIN_PASSWORD_LENGTH)
    password = left.text_input(label, type="password")
    return login, name, password, right.text_input(_("The password again"), type="password")


def _show_change(tab: Tab, seen: Account) -> None:
    with st.form(tab.key("account")):
        name = st.text_input(_("Name"), seen.name, autocomplete="off")
        role = st.selectbox(_("Role"), list(Role), list(Role).index(seen.role), _title)
        active = st.checkbox(_("May log in"), seen.active)
        password = st.text_input(_("New password, or empty to keep it"), type="password")
        repeated = st.text_input(_("The new password again"), type="password")
        with st.container(horizontal=True):
            saving = st.form_submit_button(_("Save"), type="primary")
            closing = st.form_submit_button(_("Cancel"))
        if saving and same_twice(password, repeated):
            with parts.errors_kept(tab):
                tab.clinic.change_account(seen.login, password or None, role, active, name, seen)
                tab.notices.append(("done", _("The account is saved.")))
            closing = True
        if closing:
            del tab.held["account"]
            st.rerun()


def show_own_password(tab: Tab) -> None:
    with st.expander(_("Change my password")), st.form(tab.key("own"), border=False, width=480):
        old = st.text_input(_("My password now"), type="password")
        label = _("New password, at least {count} characters").format(count=MIN_PASSWORD_LENGTH)
        new = st.text_input(label, type="password")
        repeated = st.text_input(_("The new password again"), type="password")
        if st.form_submit_button(_("Change it")) and same_twice(new, repeated):
            with parts.errors_shown():
                tab.clinic.change_own_password(old, new)
                tab.rounds["own"] += 1
                tab.notices.append(("done", _("Your password is changed.")))
                st.rerun()


def _title(role: Role) -> str:
    return role.label.title()


def same_twice(password: str, repeated: str) -> bool:
    if password != repeated:
        parts.notice(_("The two passwords differ."))
    return password == repeated
