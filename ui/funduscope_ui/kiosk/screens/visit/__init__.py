"""A visit: the patient's ID, their photographs, the result."""

import streamlit as st

from funduscope.clinic.visits.kept_draft import KeptDraft
from funduscope.clinical import Outcome
from funduscope.errors import FunduscopeError, StaleError
from funduscope.locale import _
from funduscope.photo.files.source import PhotoFile, printable
from funduscope_ui.kiosk import parts, result_view
from funduscope_ui.kiosk.screens import programme
from funduscope_ui.kiosk.screens.follow_up import show_counts
from funduscope_ui.kiosk.screens.patients.rows import show_finder
from funduscope_ui.kiosk.screens.referral import show_referral
from funduscope_ui.kiosk.screens.under_way import show_visits_under_way
from funduscope_ui.kiosk.screens.visit.camera_notices import show_at_the_desk
from funduscope_ui.kiosk.screens.visit.inbox import show_inbox
from funduscope_ui.kiosk.screens.visit.photographs import show_photographs
from funduscope_ui.kiosk.screens.visit.sample import offer_sample, show_sample
from funduscope_ui.kiosk.screens.visit.worklist import show_worklist
from funduscope_ui.kiosk.server import shared_services
from funduscope_ui.kiosk.tab import Tab


def show(tab: Tab) -> None:
    if tab.sample:
        show_sample(tab)
    elif tab.draft is None:
        _show_start(tab)
    elif tab.draft.saved:
        _show_result(tab, tab.draft)
    else:
        try:
            tab.draft.check_current()
        except StaleError as error:
            tab.notices.append(("caution", str(error)))
            tab.begin(None)
            st.rerun()
        show_photographs(tab, tab.draft)


def _show_start(tab: Tab) -> None:
    with st.container(key="narrow"):
        with st.container(key="waiting"):
            show_counts(tab)
            if tab.clinic.outbox.count_problems() or _ports_closed():
                parts.notice(_("A connection to the hospital needs attention; see Status."))
            if count := len(tab.clinic.inbox.entries()):
                text = _("Files that were not screened wait in the inbox below. Entries: {count}.")
                parts.notice(text.format(count=count), "caution")
            if tab.clinic.upkeep.backup_overdue():
                text = _("There has been no backup for a week. An admin can set daily ones up.")
                parts.notice(text, "caution")
            if "Backup" in shared_services().faults:
                parts.notice(_("Today's backup has failed; see Status."), "caution")
            programme.show_at_the_desk(tab)
            cameras = st.container(key="cameras")
            show_visits_under_way(tab)
        with st.form(tab.key("start")):
            st.subheader(_("New visit"), anchor=False)
            patient_id = st.text_input(
                _("Patient ID"), placeholder=_("Type or scan it"), autocomplete="off"
            )
            if st.form_submit_button(_("Start visit"), type="primary", width="stretch"):
                with parts.errors_shown():
                    tab.begin(tab.clinic.start_visit(patient_id))
                    st.rerun()
        with st.container(key="finder"):
            show_finder(tab)
        upload = st.file_uploader(_("Or start from a DICOM photograph"), key=tab.key("dicom"))
        if upload:
            with parts.errors_kept(tab):
                file = PhotoFile(printable(upload.name), upload.getvalue())
                tab.begin(tab.clinic.start_visit(file))
            tab.rounds["dicom"] += 1
            st.rerun()
        offer_sample(tab)
        with st.container(key="worklist"):
            show_worklist(tab)
        with st.container(key="inbox"):
            show_inbox(tab)
    parts.focus_first_field()
    with cameras:
        show_at_the_desk(tab)


def _ports_closed() -> bool:
    return not {"DICOM in", "HTTP"}.isdisjoint(shared_services().faults)


def _show_result(tab: Tab, draft: KeptDraft) -> None:
    bar = parts.row()
    try:
        visit = tab.clinic.visit(draft.id)
        with bar:
            result_view.show_patient(visit)
            spared = visit.screened_for != visit.screening.conditions
            label = _("Retake the disc") if spared else _("Retake")
            unfinished = spared or visit.standing.outcome is Outcome.INCONCLUSIVE
            if unfinished and st.button(label, type="primary" if spared else "secondary"):
                with parts.errors_kept(tab):
                    tab.begin(draft.again())
                st.rerun()
            result_view.show_downloads(tab, visit)
    except FunduscopeError:  # erased meanwhile, it may be; the way on must stay open
        with bar:
            result_view.offer_next_patient(tab)
        raise
    with bar:
        result_view.offer_next_patient(tab)
    result_view.show_stored(tab, visit)
    show_referral(tab, visit)
