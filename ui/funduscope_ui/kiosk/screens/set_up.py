"""A kiosk with no account: the sample, and the first admin, for whoever started the kiosk."""

import streamlit as st

from funduscope.clinic.accounts.roles import Role
from funduscope.locale import _
from funduscope_ui.kiosk import parts
from funduscope_ui.kiosk.screens.settings.accounts import new_account_fields, same_twice
from funduscope_ui.kiosk.screens.visit.sample import offer_sample, show_sample
from funduscope_ui.kiosk.server import is_set_up_code
from funduscope_ui.kiosk.tab import Tab


def show(tab: Tab) -> None:
    if tab.sample:
        show_sample(tab)
        return
    with st.container(key="narrow"):
        with st.form("set-up"):
            st.subheader(_("Make the first account"), anchor=False)
            about = _(
                "It is an admin's, who adds the others. Visits can be stored once there is one. "
                "The code is in the window where the kiosk was started."
            )
            parts.show(about, kind="quiet")
            given = st.query_params.get("code", "")
            code = st.text_input(_("Set-up code"), given, autocomplete="off")
            login, name, password, repeated = new_account_fields()
            if st.form_submit_button(_("Add"), type="primary", width="stretch"):
                if not is_set_up_code(code):
                    parts.notice(_("That is not the set-up code."))
                elif same_twice(password, repeated):
                    _make_admin(tab, login, name, password)
        offer_sample(tab)


def _make_admin(tab: Tab, login: str, name: str, password: str) -> None:
    with parts.errors_shown():
        tab.clinic.add_account(login, name, Role.ADMIN, password)
        tab.clinic = tab.clinic.log_in(login, password)
        st.query_params.clear()
        text = _("To sign visits, add a clinician's account under Settings.")
        tab.notices.append(("done", text))
        st.rerun()
