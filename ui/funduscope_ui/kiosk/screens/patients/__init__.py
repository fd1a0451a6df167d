"""Find a patient, whether or not they have a visit, or import the register."""

import math

import streamlit as st

from funduscope.clinic.accounts.roles import Right
from funduscope.clinic.models import PAGE_SIZE
from funduscope.locale import _, ngettext
from funduscope_ui.kiosk import parts
from funduscope_ui.kiosk.screens.patients.importing import show_import
from funduscope_ui.kiosk.screens.patients.page import show_if_opened
from funduscope_ui.kiosk.screens.patients.rows import show_person
from funduscope_ui.kiosk.tab import Tab
from funduscope_ui.kiosk.visit_list import show_page_buttons


def show(tab: Tab) -> None:
    if show_if_opened(tab):
        return
    if tab.clinic.may(Right.CORRECT):
        with st.expander(_("Import the register")), parts.errors_shown():
            show_import(tab)
    label = _("ID, name or telephone")
    text = st.text_input(label, autocomplete="off", key=tab.key("find"), persist_state="session")
    if tab.held.get("find") != text:
        tab.list_pages.clear()
        tab.held["find"] = text
    found = tab.clinic.register.find(text, tab.list_pages["people"])
    count = ngettext("{count:,} patient", "{count:,} patients", found.total)
    parts.show(count.format(count=found.total), kind="quiet")
    for person in found.people:
        show_person(tab, person)
    show_page_buttons(tab, "people", math.ceil(found.total / PAGE_SIZE))
