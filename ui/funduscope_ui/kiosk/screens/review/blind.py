"""Blind grading: the photographs and an empty form. The keys are those of sign_off.py."""

import streamlit as st

from funduscope.clinic.models import MAX_NOTE_LENGTH
from funduscope.clinical import Eye
from funduscope.errors import StaleError
from funduscope.locale import _
from funduscope.records.visit import Files, Visit
from funduscope_ui.kiosk import access, parts
from funduscope_ui.kiosk.parts import tag
from funduscope_ui.kiosk.sign_off import answer_fields, show_keys
from funduscope_ui.kiosk.tab import Tab
from funduscope_ui.kiosk.viewer import show_viewer


def take_next(tab: Tab) -> None:
    skipped = tab.held.setdefault("skipped", set())
    tab.held["blind"] = tab.clinic.grading.next_blind(skipped)
    tab.rounds["opened"] += 1
    if tab.held["blind"] is None:
        skipped.clear()
        tab.notices.append(("done", _("No other visit is yours to grade now.")))
    st.rerun()


def show_blind(tab: Tab, visit: Visit, files: Files) -> None:
    with st.container(key="grading"):
        with st.container(key="pictures"):
            with parts.row(key="queue-bar"):
                parts.show(tag("b", _("Blind grading")), kind="patient")
                if st.button(_("Skip"), f"skip-{tab.key('opened')}"):
                    tab.held["skipped"].add(visit.id)
                    take_next(tab)
                if st.button(_("Back to the list")):
                    tab.clinic.grading.put_back()
                    tab.enter("")
                    st.rerun()
            show_viewer(tab, visit, files, {})
            show_keys(queued=True)
        with st.container(key="panel"):
            _show_form(tab, visit)


@st.fragment
def _show_form(tab: Tab, visit: Visit) -> None:
    access.require_open(tab)
    if (tab.held.get("blind") or [None])[0] is not visit:
        return
    key, answers = tab.key("opened"), {}
    with st.container(key="sign-off"), parts.errors_shown():
        for eye in (eye for eye in Eye if visit.screening.eyes[eye].photos):
            with st.container(key=f"answers-{eye}"):
                answers[eye] = answer_fields(visit, eye, None, key)
        with parts.row(key="own-referral"):
            label = _("Refer for another reason, given in the note")
            anyway = st.checkbox(label, key=f"anyway-{key}", width="stretch")
            urgent = st.checkbox(_("Urgent"), key=f"urgent-{key}")
        note = st.text_input(_("Note"), "", MAX_NOTE_LENGTH, f"note-{key}", autocomplete="off")
        if not st.button(_("Sign and next"), f"onward-{key}", type="primary", width="stretch"):
            return
        given = {eye: answer for eye, answer in answers.items() if answer}
        if len(given) < len(answers):
            parts.notice(_("Answer every question first."))
            return
        try:
            tab.clinic.grading.sign_blind(visit, given, note, refer_anyway=anyway, urgent=urgent)
            tab.notices.append(("done", _("Signed.")))
        except StaleError as error:
            tab.notices.append(("problem", str(error)))
        take_next(tab)
