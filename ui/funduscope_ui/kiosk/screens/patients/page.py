"""A patient's own page: details, status, visits, referrals and contacts."""

from datetime import date

import streamlit as st

from funduscope import Query
from funduscope.clinic.accounts.roles import Right
from funduscope.clinic.models import MAX_NOTE_LENGTH, ContactKind, Person
from funduscope.clinical import Status
from funduscope.locale import _, long_date
from funduscope.records.entry import Diabetes, Entry
from funduscope_ui.kiosk import parts
from funduscope_ui.kiosk.parts import tag
from funduscope_ui.kiosk.patient_fields import corrected_details
from funduscope_ui.kiosk.screens.erasing import show_erasure
from funduscope_ui.kiosk.screens.patients.rows import standing
from funduscope_ui.kiosk.screens.stored_visit import current_visit, show_opened
from funduscope_ui.kiosk.tab import Tab


def show_if_opened(tab: Tab, referral_first: bool = False) -> bool:
    """The opened visit, or else the opened patient."""
    if visit := current_visit(tab):
        show_opened(tab, visit, referral_first)
        return True
    if person := tab.clinic.register.person(tab.patient) if tab.patient else None:
        _show(tab, person)
    return person is not None


def _show(tab: Tab, person: Person) -> None:
    patient = person.patient
    key = str(hash((patient, person.entry)))  # so a form acts only on what it showed
    with parts.row():
        state = tag("span", standing(person), kind="quiet")
        parts.show(tag("b", patient.id), patient.details, state, kind="patient")
        if st.button(_("Start visit")):
            with parts.errors_kept(tab):
                draft = tab.clinic.start_visit(patient.id)
                tab.go_to("Visit")
                tab.begin(draft)
            st.rerun()
        if st.button(_("Back to the list")):
            tab.patient = None
            st.rerun()
    details, history = st.columns(2, border=True)
    with details:
        _show_entry(tab, person, key)
    with history:
        _show_visits(tab, person)
        _show_contacts(tab, person, key)
    if tab.clinic.may(Right.CORRECT):
        with st.expander(_("Correct the patient's details")), parts.errors_shown():
            if corrected := corrected_details(patient, key):
                tab.clinic.correct_patient(patient, corrected)
                tab.patient = corrected.id
                _saved(tab)
    if tab.clinic.may(Right.ADMINISTER):
        with st.expander(_("Erase the patient")):
            show_erasure(tab, patient, key)


def _saved(tab: Tab) -> None:
    tab.notices.append(("done", _("The details are saved.")))
    st.rerun()


def _show_entry(tab: Tab, person: Person, key: str) -> None:
    with st.form(f"entry-{key}", border=False), parts.errors_shown():
        changes = _entry_fields(person.entry, key)
        if st.form_submit_button(_("Save"), type="primary", width=170):
            tab.clinic.register.change(person, **changes)
            _saved(tab)


def _entry_fields(entry: Entry, key: str) -> dict[str, object]:
    def text(name: str, label: str, longest: int) -> str:
        now: str = getattr(entry, name)
        return st.text_input(label, now, longest, f"{name}-{key}", autocomplete="off")

    def filled(name: str) -> str:
        """The field's key. Given as its default instead, a value could not be removed."""
        st.session_state.setdefault(f"{name}-{key}", getattr(entry, name))
        return f"{name}-{key}"

    def day(name: str, label: str) -> object:
        stored = getattr(entry, name) or date.today()
        limits = min(stored, date(1900, 1, 1)), max(stored, date(2200, 1, 1))
        return st.date_input(label, None, *limits, filled(name), format="YYYY-MM-DD")

    statuses = {each.label: each for each in Status}
    kinds = {_("Not given"): None, "1": Diabetes.TYPE_1, "2": Diabetes.TYPE_2}
    kinds[_("Another type")] = Diabetes.OTHER
    fields: dict[str, object] = {}
    with parts.row():
        now = [*Status].index(entry.status)
        fields["status"] = statuses[st.selectbox(_("Status"), statuses, now, key=f"status-{key}")]
        fields["until"] = day("until", _("Suspended until"))
    with parts.row():
        fields["phone"] = text("phone", _("Telephone"), 60)
        fields["village"] = text("village", _("Village"), 80)
    fields["address"] = text("address", _("Address"), 200)
    with parts.row():
        now = [*kinds.values()].index(entry.diabetes)
        fields["diabetes"] = kinds[st.selectbox(_("Type of diabetes"), kinds, now, key=f"dm-{key}")]
        fields["diagnosed"] = st.number_input(
            _("Year of diagnosis"), 1900, date.today().year, None, key=filled("diagnosed")
        )
    with parts.row():
        hba1c = f"{entry.hba1c} mmol/mol" if entry.hba1c else ""
        fields["hba1c"] = st.text_input(_("HbA1c"), hba1c, 20, f"hba1c-{key}", autocomplete="off")
        fields["last_screened"] = day("last_screened", _("Last screened elsewhere"))
    return fields


def _show_visits(tab: Tab, person: Person) -> None:
    parts.show(_("Visits"), kind="title")
    visits = list(tab.clinic.visits(Query(patient_id=person.patient.id)))
    for visit in visits:
        with parts.row(key=f"row-own-{visit.id}"):
            referral = _("Referral: {stage}").format(stage=visit.stage.label) if visit.stage else ""
            chip = parts.chip(visit.standing.outcome)
            parts.show(f"{visit.photographed} ", chip, tag("span", f" {referral}", kind="quiet"))
            if st.button(_("View"), f"open-own-{visit.id}"):
                with parts.errors_kept(tab):
                    tab.open(visit.id)
                st.rerun()
    if not visits:
        parts.show(_("None yet."), kind="quiet")


def _show_contacts(tab: Tab, person: Person, key: str) -> None:
    register = tab.clinic.register
    contacts = register.contacts(person.patient.id)
    parts.show(_("Invitations and calls"), kind="title")
    for each in contacts:
        when = tag("span", f"{long_date(each.day)}, {each.by}: ", kind="quiet")
        parts.show(when, f"{each.kind.label}. {each.note}")
    kinds = [ContactKind.CALL, ContactKind.NO_ANSWER]
    kinds += [ContactKind.RESTART] if person.invitations and tab.clinic.may(Right.SIGN) else []
    with st.form(f"contact-{key}-{len(contacts)}", border=False, enter_to_submit=False):
        note = st.text_input(_("Note"), max_chars=MAX_NOTE_LENGTH, autocomplete="off")
        with st.container(horizontal=True):
            tapped = [kind for kind in kinds if st.form_submit_button(kind.label)]
    if tapped:
        with parts.errors_kept(tab):
            register.note_contact(person, tapped[0], note)
        st.rerun()
