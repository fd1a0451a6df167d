"""Daily backups, the retention period, the recovery key, and erasure by ID."""

import textwrap

import streamlit as st

from funduscope.clinic.models import Chore
from funduscope.locale import _, long_date
from funduscope_ui.kiosk import browser, parts
from funduscope_ui.kiosk.screens.erasing import show_erasure
from funduscope_ui.kiosk.screens.settings.saving import save
from funduscope_ui.kiosk.tab import Tab

_MOST_LISTED = 20


def show_privacy(tab: Tab) -> None:
    for show in (_show_backups, _show_recovery_key, _show_retention, _show_erasing):
        with st.container(width=720, border=True, key=show.__name__):
            show(tab)


def _show_backups(tab: Tab) -> None:
    seen, last = (
        tab.seen("settings", tab.clinic.settings()),
        tab.clinic.upkeep.last_done(Chore.BACKUP),
    )
    parts.show(_("Backups"), kind="title")
    parts.show(_("The last was on {day}.").format(day=long_date(last)) if last else _("None yet."))
    with st.form(f"backups-{tab.key('settings')}", border=False):
        label, now = _("Folder for daily backups"), str(seen.backup_folder or "")
        folder = st.text_input(label, now, placeholder=_("Its full path")).strip().strip('"')
        if st.form_submit_button(_("Save the folder")):
            save(tab, seen, backup_folder=folder or None)


def _show_recovery_key(tab: Tab) -> None:
    upkeep = tab.clinic.upkeep
    parts.show(_("Recovery key"), kind="title")
    about = _(
        "It opens the records and their backups on any computer, as an admin's password does. "
        "Print it, and lock it away from this computer and from the backups."
    )
    parts.show(about)
    if kept := upkeep.last_done(Chore.RECOVERY_KEY_KEPT):
        parts.show(_("It was put away on {day}.").format(day=long_date(kept)), kind="quiet")
    if not st.toggle(_("Show the recovery key"), key=tab.key("settings") + "-key"):
        return
    key = upkeep.recovery_key()
    spaced = " ".join([key[:16], *textwrap.wrap(key[16:], 5)])
    parts.show(parts.tag("code", spaced))
    with parts.row():
        sheet = f"{tab.clinic.name}\n{_('Recovery key')}\n\n{spaced}\n\n{about}\n".encode()
        browser.download_button(_("File to print"), lambda: sheet, "recovery-key.txt", "text/plain")
        if st.button(_("I have put it away")):
            upkeep.confirm_key_kept()
            del tab.held["settings"]
            st.rerun()


def _show_retention(tab: Tab) -> None:
    seen = tab.seen("settings", tab.clinic.settings())
    parts.show(_("Retention"), kind="title")
    parts.show(
        _(
            "A patient with no visit, contact or line in a register for this long is erased for "
            "good, with no further warning. Leave it empty to keep everyone."
        )
    )
    with st.form(f"retention-{tab.key('settings')}", border=False, enter_to_submit=False):
        label, now = _("Years for which patients are kept"), str(seen.retention_years or "")
        years = st.text_input(label, now, autocomplete="off", width=300).strip()
        if st.form_submit_button(_("Save the period")):
            save(tab, seen, retention_years=years or None)


def _show_erasing(tab: Tab) -> None:
    parts.show(_("Erase the patient"), kind="title")
    if left := tab.clinic.upkeep.patients_without_visits():
        parts.show(_("These are on record with no visit:"), kind="quiet")
        parts.show(*(parts.tag("div", f"{each.id} {each.details}") for each in left[:_MOST_LISTED]))
    if patient_id := st.text_input(_("Patient ID"), autocomplete="off", key=tab.key("erasing")):
        if (patient := tab.clinic.upkeep.to_erase(patient_id)) is None:
            parts.show(_("Nothing is held under this ID."), kind="quiet")
            return
        parts.show(parts.tag("b", patient.id), patient.details, kind="patient")
        show_erasure(tab, patient, str(hash(patient)))
