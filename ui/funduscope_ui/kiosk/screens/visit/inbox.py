"""Files that were refused or could not be assigned, and those for the visit on screen."""

import streamlit as st
from markupsafe import Markup

from funduscope.clinic.arrivals.arrival import Arrival, State
from funduscope.clinic.visits.draft import MAX_PHOTOS
from funduscope.clinic.visits.draft_photo import eye_in_name
from funduscope.clinic.visits.kept_draft import KeptDraft
from funduscope.clinical import Eye
from funduscope.locale import _
from funduscope.records.identity import named_patient
from funduscope_ui.kiosk import parts
from funduscope_ui.kiosk.parts import tag
from funduscope_ui.kiosk.tab import Tab

_SHOWN = 5  # studies


def show_inbox(tab: Tab) -> None:
    if studies := tab.clinic.inbox.entries():
        parts.show(_("Inbox"), kind="title")
    for study in studies[:_SHOWN]:
        with st.container(border=True, key=f"inbox-{hash(tuple(study))}"):
            _show_study(tab, study)


def _show_study(tab: Tab, study: list[Arrival]) -> None:
    first, key = study[0], f"{hash(tuple(study))}"
    who = named_patient(first.tags).model_copy(update={"id": first.patient_id})
    origin = _("From {sender}, at {time:%Y-%m-%d %H:%M}.").format(
        sender=first.sender.removeprefix("dicom:"), time=first.received
    )
    parts.show(tag("b", who.id or _("No ID")), f" {who.details}", tag("div", origin, kind="quiet"))
    eyes = {}
    for each in study[: 2 * MAX_PHOTOS]:
        with parts.row(key=f"file-{each.number}"):
            _describe(tab, each)
            if each.can_be_screened:
                eyes[each] = st.segmented_control(
                    _("Eye"),
                    list(Eye),
                    default=each.eye or eye_in_name(each.name),
                    format_func=lambda eye: eye.label,
                    key=f"side-{each.number}",
                    label_visibility="collapsed",
                )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        if eyes:
            whose = st.text_input(_("Whose are they?"), who.id, key=f"id-{key}", autocomplete="off")
            chosen = {file: eye for file, eye in eyes.items() if eye}
            if st.button(_("Screen"), f"assign-{key}", type="primary"):
                tab.held["assigning"] = key
        _offer_discarding(tab, study[: 2 * MAX_PHOTOS], key)
    if eyes and tab.held.get("assigning") == key:
        _confirm(tab, chosen, whose)


def _confirm(tab: Tab, eyes: dict[Arrival, Eye], whose: str) -> None:
    if known := tab.clinic.patient(whose):
        text = _("They will go to {id}: {details}.")
        text = text.format(id=known.id, details=known.details or _("no name on record"))
    else:
        text = _("No patient has the ID {id}. Check it: a new one will be made.").format(id=whose)
    with parts.row():
        parts.notice(text, "caution")
        if st.button(_("Yes, screen them"), f"yes-{hash((*eyes.items(), whose))}", type="primary"):
            del tab.held["assigning"]
            with parts.errors_kept(tab):
                visit = tab.clinic.inbox.assign(eyes, whose)
                tab.go_to("History")
                tab.open(visit.id)
            st.rerun()


def preview(tab: Tab, arrival: Arrival, description: str) -> Markup:
    name = f"preview-{arrival.number}-{arrival.sha256}"
    if name not in tab.held:
        with tab.clinic.passively():
            pixels = tab.clinic.inbox.preview(arrival) if arrival.kept else None
        tab.held[name] = Markup() if pixels is None else parts.image(pixels, description)
    return Markup(tab.held[name])


def _describe(tab: Tab, arrival: Arrival) -> None:
    why = arrival.held or {
        State.COMING: _("it has not arrived"),
        State.WAITING: _("it is about to be screened"),
    }.get(arrival.state, _("it is in another visit of this patient, which is not saved yet"))
    said = tag("div", f"{why[:1].upper()}{why[1:]}.", kind="doubt")
    name = tag("div", arrival.name, kind="quiet")
    parts.show(preview(tab, arrival, arrival.name), said, name, kind="offer")


def _offer_discarding(tab: Tab, files: list[Arrival], key: str) -> None:
    with st.popover(_("Discard"), key=f"ask-{key}"):
        parts.show(_("These files will be deleted here, and never screened."))
        if st.button(_("Delete them"), f"discard-{key}"):
            with parts.errors_kept(tab):
                tab.clinic.inbox.discard(files)
            st.rerun()


def show_doubtful(tab: Tab, draft: KeptDraft) -> None:
    for each in draft.doubtful()[: 2 * MAX_PHOTOS]:
        with (card := st.container(key=f"file-{each.number}", border=True)):
            _describe(tab, each)
        with card.container(horizontal=True):
            if each.draft not in (None, draft.id):
                continue
            for eye in Eye if each.can_be_screened else ():
                label = _("Add as {eye} eye").format(eye=eye.word)
                if st.button(label, f"arrival-{each.number}-{eye}"):
                    with parts.changing(tab, draft):
                        draft.add_arrival(eye, each)
                    st.rerun()
            if each.kept:
                _offer_discarding(tab, [each], str(each.number))
            elif st.button(_("Go on without it"), f"without-{each.number}"):
                with parts.errors_kept(tab):
                    draft.ignore([each])
                st.rerun()
