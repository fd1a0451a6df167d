"""How visits are graded, and the centre or its clinics."""

from functools import partial

import streamlit as st

from funduscope.locale import _
from funduscope.photo.files.source import printable
from funduscope_ui.kiosk import browser, parts
from funduscope_ui.kiosk.screens.settings.saving import save
from funduscope_ui.kiosk.tab import Tab


def show_programme(tab: Tab) -> None:
    seen, links = tab.seen("settings", tab.clinic.settings()), tab.clinic.programme.links()
    with st.form(tab.key("settings"), width=720):
        blind = st.checkbox(_("Grade blind, and every referral twice"), seen.blind_grading)
        share = st.number_input(_("Percent of the others graded twice"), 0, 100, seen.second_share)
        label = _("Sync by itself through this folder, or s3://bucket/prefix")
        place = st.text_input(label, seen.sync_place, autocomplete="off").strip().strip('"')
        if st.form_submit_button(_("Save"), type="primary", width=170):
            save(tab, seen, blind_grading=blind, second_share=share, sync_place=place)
    with st.container(width=720, key="joining"):
        if all(link.is_centre for link in links):
            _show_joining(tab)
    with st.container(width=720, key="inviting"):
        if not any(link.is_centre for link in links):
            _show_clinics(tab)


def _show_joining(tab: Tab) -> None:
    label = _("To send every visit to a centre, give its invitation")
    if file := st.file_uploader(label, key=tab.key("invitation")):
        with parts.errors_kept(tab):
            name = tab.clinic.programme.join(printable(file.name), file.getvalue())
            tab.notices.append(
                ("done", _("Joined as {name}. Now delete that file.").format(name=name))
            )
        tab.rounds["invitation"] += 1
        st.rerun()


def _show_clinics(tab: Tab) -> None:
    programme = tab.clinic.programme
    with st.container(horizontal=True, vertical_alignment="bottom"):
        label = _("To be a centre, invite a clinic by its name")
        name = st.text_input(label, autocomplete="off", key=tab.key("invited"))
        invitation = partial(programme.invite, name)
        browser.download_button(_("Invite"), invitation, "invitation.json", "application/json")
    for link in programme.links():
        with parts.row(key=f"row-clinic-{hash(link.name)}"):
            parts.show(link.name, kind="quiet" if link.revoked else "")
            with st.popover(_("Revoke"), disabled=link.revoked, key=f"revoke-{hash(link.name)}"):
                if st.button(_("Take nothing more from it"), f"revoked-{hash(link.name)}"):
                    with parts.errors_kept(tab):
                        programme.revoke(link.name)
                    st.rerun()
