"""The audit log."""

import math

import streamlit as st

from funduscope.clinic.models import AUDIT_PAGE_SIZE, Action, AuditQuery
from funduscope.locale import N_, _
from funduscope_ui.kiosk import parts
from funduscope_ui.kiosk.tab import Tab
from funduscope_ui.kiosk.visit_list import show_page_buttons

_ACTIONS = (  # each action's code, as words
    *(N_("screened"), N_("viewed"), N_("searched"), N_("signed"), N_("told patient")),
    *(N_("changed"), N_("exported"), N_("erased"), N_("logged in"), N_("login failed")),
    *(N_("backed up"), N_("restored"), N_("logged out"), N_("locked"), N_("discarded")),
    N_("received"),
)


def show_audit_log(tab: Tab) -> None:
    who, what, whom, first, last = st.columns(5)
    logins = {_("Anyone"): ""} | {account.login: account.login for account in tab.clinic.accounts()}
    actions = {_("Anything"): None} | {_(action.replace("_", " ")): action for action in Action}
    query = AuditQuery(
        logins[who.selectbox(_("Account"), list(logins))],
        actions[what.selectbox(_("Action"), list(actions))],
        whom.text_input(_("Patient ID"), autocomplete="off"),
        first.date_input(_("From"), None, format="YYYY-MM-DD"),
        last.date_input(_("To"), None, format="YYYY-MM-DD"),
    )
    if tab.held.get("audit") != query:
        tab.list_pages.clear()
        tab.held["audit"] = query
    found = tab.clinic.search_audit_log(query, number := tab.list_pages["audit"])
    pages = max(1, math.ceil(found.total / AUDIT_PAGE_SIZE))
    text = _("Entries: {count:,}. Page {number} of {pages:,}.")
    parts.show(text.format(count=found.total, number=number + 1, pages=pages), kind="quiet")
    cells = (
        cell
        for entry, about in zip(found.entries, found.about, strict=True)
        for cell in (
            entry.time[:19].replace("T", " "),
            entry.actor,
            _(entry.action.replace("_", " ")),
            about,
        )
    )
    parts.show(*(parts.tag("span", cell) for cell in cells), kind="facts log")
    show_page_buttons(tab, "audit", pages)
