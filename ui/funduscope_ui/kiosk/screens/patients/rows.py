"""A person as a line of a list."""

from datetime import date

import streamlit as st

from funduscope.clinic.models import Person
from funduscope.clinical import Status
from funduscope.locale import _, long_date
from funduscope_ui.kiosk import parts
from funduscope_ui.kiosk.parts import tag
from funduscope_ui.kiosk.tab import Tab

_AT_THE_DESK = 6


def standing(person: Person) -> str:
    status, until = person.entry.status_on(date.today()), person.entry.until
    if status is Status.SUSPENDED and until:
        return _("Suspended until {day}").format(day=long_date(until))
    if status is not Status.ELIGIBLE:
        return status.label
    if person.screened is None:
        return _("Never screened")
    return _("Due {due}").format(due=long_date(person.due)) if person.due else _("In follow-up")


def show_person(tab: Tab, person: Person) -> None:
    patient, key = person.patient, hash(person.patient)
    with parts.row(key=f"row-person-{key}"):
        parts.show(
            tag("span", tag("b", patient.id), f" {patient.details}"),
            tag("span", person.entry.phone),
            tag("span", person.entry.village),
            tag("span", standing(person), kind="quiet"),
            kind="row",
        )
        if st.button(_("View"), key=f"open-person-{key}"):
            tab.patient = patient.id
            st.rerun()


def show_finder(tab: Tab) -> None:
    """For the desk, where a patient may not know their ID."""
    label = _("Or find them by name or telephone")
    if not (text := st.text_input(label, autocomplete="off", key=tab.key("desk-find")).strip()):
        return
    found = tab.clinic.register.find(text)
    for person in found.people[:_AT_THE_DESK]:
        patient, entry = person.patient, person.entry
        with parts.row(key=f"row-desk-{hash(patient)}"):
            more = " · ".join(filter(None, (entry.phone, entry.village, standing(person))))
            parts.show(tag("b", patient.id), f" {patient.details}", tag("div", more, kind="quiet"))
            if st.button(_("Start"), f"desk-{hash(patient)}"):
                with parts.errors_kept(tab):
                    tab.begin(tab.clinic.start_visit(patient.id))
                st.rerun()
    if not 0 < found.total <= _AT_THE_DESK:
        parts.show(
            _("More match; type more.") if found.total else _("Nobody matches."), kind="quiet"
        )
