"""A visit opened from History, with what can be done to it and to its patient."""

from datetime import date

import streamlit as st

from funduscope.clinic.accounts.roles import Right
from funduscope.locale import _
from funduscope.records.visit import Visit
from funduscope_ui.kiosk import parts, result_view
from funduscope_ui.kiosk.other_visits import show_opinions
from funduscope_ui.kiosk.patient_fields import corrected_details
from funduscope_ui.kiosk.screens.erasing import show_erasure
from funduscope_ui.kiosk.screens.referral import show_referral
from funduscope_ui.kiosk.screens.vision_fields import vision_fields
from funduscope_ui.kiosk.tab import Tab


def current_visit(tab: Tab) -> Visit | None:
    """The opened visit. If it has changed since it was drawn, the page starts again and says so."""
    if (seen := tab.opened) is None:
        return None
    if not tab.clinic.has_visit(seen.id):
        tab.opened = None
        tab.notices.append(("caution", _("That visit's patient has just been erased.")))
        st.rerun()
    if tab.clinic.visit(seen.id) != seen:
        tab.open(seen.id)
        text = _("Someone else has just changed this visit, so nothing was done here. Look again.")
        tab.notices.append(("problem", text))
        st.rerun()
    return seen


def show_opened(tab: Tab, visit: Visit, referral_first: bool = False) -> None:
    with parts.row():
        result_view.show_patient(visit)
        grading = result_view.grading_asked(tab, visit)
        result_view.show_downloads(tab, visit)
        if not (tab.patient or visit.patient.clinic) and st.button(
            _("Their page"), type="tertiary"
        ):
            tab.go_to("Patients")
            tab.patient = visit.patient.id
            st.rerun()
        if st.button(_("Back to the list")):
            tab.opened = None
            st.rerun()
    if tab.clinic.must_be_told(visit.id):
        with parts.row():
            parts.notice(_("The patient has not heard this outcome yet."), "caution")
            if st.button(_("The patient has been told"), f"told-{tab.key('opened')}"):
                with parts.errors_kept(tab):
                    tab.clinic.mark_told(visit)
                st.rerun()
    own = not visit.patient.clinic
    with st.container(key="referral-first"):
        if not grading:
            show_opinions(tab, visit)
        if own and referral_first:
            show_referral(tab, visit)
    (result_view.show_grading if grading else result_view.show_stored)(tab, visit)
    with st.container(key="referral-last"):
        if own and not referral_first:
            show_referral(tab, visit)
    if own and tab.clinic.may(Right.SIGN):
        box = st.expander(
            _("Correct the vision or the day"), key=f"mend-{tab.key('opened')}", on_change="rerun"
        )
        with box:
            if box.open:
                _show_visit_correction(tab, visit)
    if own and tab.clinic.may(Right.CORRECT):
        with st.expander(_("Correct the patient's details")):
            _show_correction(tab, visit)
        with st.expander(_("This visit is another patient's")):
            _show_move(tab, visit)
    if tab.clinic.may(Right.ADMINISTER):
        with st.expander(_("Erase the patient")):
            show_erasure(tab, visit.patient, tab.key("opened"))


def _show_visit_correction(tab: Tab, visit: Visit) -> None:
    key = tab.key("opened")
    vision, faults = vision_fields(visit.screening.vision, tab.clinic.settings().acuity_scale, key)
    label, first = _("Day of the photographs"), min(date(1990, 1, 1), visit.photographed)
    day = st.date_input(
        label, visit.photographed, first, key=f"day-{key}", format="YYYY-MM-DD", width=220
    )
    for fault in faults:
        parts.notice(fault)
    if st.button(_("Save the correction"), f"mended-{key}") and not faults:
        with parts.errors_shown():
            outcome = tab.clinic.correct_visit(visit, vision, day).standing.outcome
            tab.open(visit.id)
            tab.notices.append(
                (
                    "done",
                    _("Corrected. The outcome is now: {outcome}.").format(outcome=outcome.label),
                )
            )
            st.rerun()


def _show_correction(tab: Tab, visit: Visit) -> None:
    with parts.errors_shown():
        if corrected := corrected_details(visit.patient, tab.key("opened")):
            tab.clinic.correct_patient(visit.patient, corrected)
            tab.open(visit.id)
            tab.notices.append(("done", _("The details are saved.")))
            st.rerun()


def _show_move(tab: Tab, visit: Visit) -> None:
    with st.form(f"move-{tab.key('opened')}", border=False, enter_to_submit=False):
        patient_id = st.text_input(_("The right patient's ID"), autocomplete="off")
        if st.form_submit_button(_("Move the visit")):
            tab.held.pop("move", None)
            with parts.errors_shown():
                tab.seen("move", tab.clinic.plan_move(visit.id, patient_id))
    if (move := tab.held.get("move")) is None:
        return
    if move.known:
        text = _("It will go to {id}: {details}.")
    else:
        text = _(
            "No patient has the ID {id}. Check it: a new patient will be made, with {details}."
        )
    text = text.format(id=move.to.id, details=move.to.details or _("no name on record"))
    if len(move.visit_ids) > 1:
        text = f"{text} {_('Its retakes go with it.')}"
    with parts.row():
        parts.notice(text, "caution")
        if st.button(_("Yes, move it"), tab.key("move"), type="primary"):
            with parts.errors_kept(tab):
                tab.clinic.move_visit(move)
                tab.notices.append(("done", _("The visit is moved.")))
            tab.open(visit.id)
            st.rerun()
