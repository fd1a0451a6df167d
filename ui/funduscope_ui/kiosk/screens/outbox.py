"""How the connections run, and what has not been sent."""

import streamlit as st

from funduscope.clinic.accounts.roles import Right
from funduscope.clinic.models import Unsent
from funduscope.locale import _
from funduscope_ui.kiosk import parts
from funduscope_ui.kiosk.parts import tag
from funduscope_ui.kiosk.server import shared_services
from funduscope_ui.kiosk.tab import Tab
from funduscope_ui.services import describe

_SHOWN = 20


def show_outbox(tab: Tab) -> None:
    services, sending = shared_services(), tab.clinic.outbox
    state, faults = sending.state(), dict(services.faults)
    if not (
        services.connections.any_on or faults or state.unsent or state.misfiled or state.removals
    ):
        return
    st.subheader(_("Connections"), anchor=False)
    parts.show(*(tag("div", line) for line in describe(services)))
    for job, fault in faults.items():
        parts.notice(f"{job}: {fault}")
    for stray in state.misfiled:
        with parts.row():
            text = _(
                "A visit of patient {id} is still in the {target} under {old}. Have it "
                "removed there."
            )
            parts.notice(
                text.format(id=stray.patient_id, old=stray.filed_under, target=stray.target.label)
            )
            if tab.clinic.may(Right.CORRECT) and st.button(
                _("It is removed"), f"gone-{hash(stray)}"
            ):
                sending.mark_refiled(stray)
                st.rerun()
    for gone in state.removals:
        with parts.row():
            text = _(
                "The {target} still has a result of an erased patient. Have it removed "
                "there: {identifiers}"
            )
            parts.notice(text.format(target=gone.target.label, identifiers=gone.identifiers))
            if tab.clinic.may(Right.ADMINISTER) and st.button(
                _("It is removed"), f"removed-{gone.number}"
            ):
                sending.mark_removed(gone.number)
                st.rerun()
    with parts.row():
        counts = [_("Waiting to be sent: {count}.").format(count=len(state.unsent))]
        if state.awaiting_signature:
            text = _("Held until they are signed: {count}.")
            counts.append(text.format(count=state.awaiting_signature))
        parts.show(" ".join(counts), kind="title")
        if state.unsent and st.button(_("Try again now")):
            sending.try_again()
            st.rerun()
    for each in state.unsent[:_SHOWN]:
        if each.refused:
            fate = tag("div", _("Refused. {cause}").format(cause=each.cause), kind="bad")
        elif each.next_try:
            text = _("{cause}. Next try at {time:%H:%M:%S}.")
            fate = tag("div", text.format(cause=each.cause, time=each.next_try), kind="doubt")
        else:
            fate = tag("div", _("Not tried yet."), kind="quiet")
        to = _(", to the {target}").format(target=each.target.label)
        late = tag("div", _("It has waited for over an hour."), kind="bad")
        with parts.row():
            parts.show(
                tag("b", each.patient_id), to, fate, *[late] * (each.overdue and not each.refused)
            )
            if each.doubt:
                _offer_confirming(tab, each)


def _offer_confirming(tab: Tab, held: Unsent) -> None:
    if not tab.clinic.may(Right.CORRECT):
        return
    with st.popover(_("Compare"), key=f"compare-{held.visit_id}"):
        ours = tab.clinic.patient(held.patient_id)
        parts.show(_("Here, this patient is {details}.").format(details=ours and ours.details))
        parts.show(_("If they are two people, correct the ID or move the visit, in History."))
        if st.button(_("They are the same person"), f"same-{hash(held.doubt)}-{held.visit_id}"):
            with parts.errors_kept(tab):
                tab.clinic.outbox.confirm_patient(held)
            st.rerun()
