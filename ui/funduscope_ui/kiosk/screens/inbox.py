"""Received photographs that could not be assigned, and those for the visit on screen."""

import streamlit as st
from markupsafe import Markup

from funduscope.clinic.identity import named_patient
from funduscope.clinic.kept_draft import KeptDraft
from funduscope.clinic.links import Arrival
from funduscope.clinical import Eye
from funduscope.locale import _
from funduscope_ui.kiosk import parts
from funduscope_ui.kiosk.parts import tag
from funduscope_ui.kiosk.tab import Tab

_SHOWN = 5  # studies


def show_inbox(tab: Tab) -> None:
    if studies := tab.clinic.links.inbox():
        parts.show(_("Inbox"), kind="title")
    for study in studies[:_SHOWN]:
        with st.container(border=True, key=f"inbox-{hash(tuple(study))}"):
            _show_study(tab, study)


def _show_study(tab: Tab, study: list[Arrival]) -> None:
    first, key = study[0], f"{hash(tuple(study))}"
    who = named_patient(first.tags)
    origin = _("From {sender}, at {time:%Y-%m-%d %H:%M}.").format(
        sender=first.sender.removeprefix("dicom:"), time=first.received
    )
    parts.show(tag("b", who.id or _("No ID")), f" {who.details}", tag("div", origin, kind="quiet"))
    eyes = {}
    for each in study:
        with parts.row():
            _describe(tab, each)
            if not each.tags.ungraded:
                eyes[each] = st.segmented_control(
                    _("Eye"),
                    list(Eye),
                    default=each.tags.eye,
                    format_func=lambda eye: eye.label,
                    key=f"side-{each.number}",
                    label_visibility="collapsed",
                )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        if eyes:
            whose = st.text_input(_("Whose are they?"), who.id, key=f"id-{key}", autocomplete="off")
            if st.button(_("Screen"), f"assign-{key}", type="primary"):
                tab.held["assigning"] = key, {f: eye for f, eye in eyes.items() if eye}, whose
        _offer_discarding(tab, study, key)
    if (asked := tab.held.get("assigning")) and asked[0] == key:
        _confirm(tab, *asked[1:])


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
                visit = tab.clinic.links.assign(eyes, whose)
                tab.go_to("History")
                tab.open(visit.id)
            st.rerun()


def _describe(tab: Tab, arrival: Arrival) -> None:
    name = f"preview-{arrival.number}"
    if name not in tab.held:
        pixels = tab.clinic.links.preview(arrival)
        tab.held[name] = Markup() if pixels is None else parts.image(pixels, arrival.name)
    why = str(arrival.held)
    said = tag("div", f"{why[:1].upper()}{why[1:]}.", kind="doubt")
    parts.show(tab.held[name], said, tag("div", arrival.name, kind="quiet"), kind="offer")


def _offer_discarding(tab: Tab, files: list[Arrival], key: str) -> None:
    with st.popover(_("Discard"), key=f"ask-{key}"):
        parts.show(_("These files will be deleted here, and never screened."))
        if st.button(_("Delete them"), f"discard-{key}"):
            with parts.errors_kept(tab):
                tab.clinic.links.discard(files)
            st.rerun()


def show_doubtful(tab: Tab, draft: KeptDraft) -> None:
    for each in draft.in_the_inbox():
        with parts.row(border=True):
            _describe(tab, each)
            for eye in () if each.tags.ungraded else Eye:
                label = _("Add as {eye} eye").format(eye=eye.word)
                if st.button(label, f"arrival-{each.number}-{eye}"):
                    with parts.changing(tab, draft):
                        draft.add_arrival(eye, each)
                    st.rerun()
            _offer_discarding(tab, [each], str(each.number))
