"""Show, make and end the marks on findings that an eye clinic knows of."""

import streamlit as st

from funduscope.clinic.follow_up.referrals import markable
from funduscope.locale import _, long_date
from funduscope.records.visit import Visit
from funduscope_ui.kiosk import parts
from funduscope_ui.kiosk.tab import Tab


def show_marks(tab: Tab, patient_id: str) -> None:
    for mark in tab.clinic.referrals.marks(patient_id):
        known, reason = mark.known, mark.known.reason
        who = _("Entered by {name} on {day}.").format(name=mark.by, day=long_date(known.since))
        with parts.row():
            parts.show(known.note(reason).text, " ", parts.tag("span", who, kind="quiet"))
            if st.button(_("No longer so"), f"end-{reason.tag}-{mark.time.timestamp()}"):
                with parts.errors_kept(tab):
                    tab.clinic.referrals.end_mark(patient_id, mark)
                if tab.opened:
                    tab.open(tab.opened.id)
                st.rerun()


def mark_fields(tab: Tab, visit: Visit, key: str) -> bool:
    """Returns whether a mark was made."""
    parts.show(
        _("These will not refer the patient again unless something is new or worse."), kind="quiet"
    )
    chosen = [r for r in markable(visit) if st.checkbox(r.text, True, f"known-{r.tag}-{key}")]
    glaucoma = [reason for reason in chosen if reason in markable(visit, discharged=True)]
    with st.container(horizontal=True):
        under_care = st.button(_("Under an eye clinic for these"), f"care-{key}")
        label = _("Discharged after a glaucoma check")
        discharged = st.button(label, f"discharged-{key}", disabled=not glaucoma)
    if under_care or discharged:
        tab.clinic.referrals.mark_known(visit, glaucoma if discharged else chosen, discharged)
    return under_care or discharged
