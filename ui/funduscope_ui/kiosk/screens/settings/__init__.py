"""The clinic's settings, its accounts and its audit log."""

from typing import Any

import streamlit as st

from funduscope.clinical import REFERABLE, URGENT, Grade
from funduscope.conditions import Condition
from funduscope.conditions.base import YesNo
from funduscope.intervals import LOW_RESOURCE, STANDARD, Interval, Intervals, Unit
from funduscope.locale import N_, _
from funduscope.vision import Scale
from funduscope_ui.kiosk import parts
from funduscope_ui.kiosk.languages import show_languages
from funduscope_ui.kiosk.screens.settings.accounts import show_accounts
from funduscope_ui.kiosk.screens.settings.audit_log import show_audit_log
from funduscope_ui.kiosk.screens.settings.cameras import show_cameras
from funduscope_ui.kiosk.screens.settings.connections import show_connections
from funduscope_ui.kiosk.screens.settings.privacy import show_privacy
from funduscope_ui.kiosk.screens.settings.programme import show_programme
from funduscope_ui.kiosk.screens.settings.saving import save
from funduscope_ui.kiosk.server import shared_screener
from funduscope_ui.kiosk.tab import Tab

_PRESETS = {N_("Standard"): STANDARD, N_("Low-resource setting"): LOW_RESOURCE}


def show(tab: Tab) -> None:
    views = {
        N_("Clinic"): _show_clinic,
        N_("Intervals"): _show_intervals,
        N_("Language"): show_languages,
        N_("Cameras"): show_cameras,
        N_("Connections"): show_connections,
        N_("Accounts"): show_accounts,
        N_("The programme"): show_programme,
        N_("Privacy"): show_privacy,
        N_("Audit log"): show_audit_log,
    }
    view = st.segmented_control(
        _("View"),
        list(views),
        default=next(iter(views)),
        format_func=_,
        key="settings-view",
        required=True,
        label_visibility="collapsed",
    )
    tab.enter(view)
    with st.container(key=f"settings-{view}"):
        views[view](tab)


def _show_clinic(tab: Tab) -> None:
    seen, available = tab.seen("settings", tab.clinic.settings()), shared_screener().conditions
    with st.form(tab.key("settings"), width=720):
        name = st.text_input(_("Clinic name"), seen.clinic_name, 80)
        phone = st.text_input(_("The clinic's telephone number"), seen.clinic_phone, 40)
        hospital = st.text_input(_("Where referred patients go"), seen.referral_hospital, 160)
        off = {
            condition
            for condition in Condition
            if not st.checkbox(
                _("Screen for {condition}").format(condition=condition.label),
                condition not in seen.switched_off,
                disabled=condition not in available,
            )
        }
        label, now = _("The camera's export folder"), str(seen.camera_folder or "")
        folder = st.text_input(label, now, placeholder=_("Its full path")).strip().strip('"')
        scales = {each.label: each for each in Scale}
        scale = st.selectbox(_("Vision is written in"), scales, [*Scale].index(seen.acuity_scale))
        label = _("Lock an idle login after this many minutes")
        idle = st.number_input(label, value=float(seen.idle_minutes), step=1.0, format="%g")
        label = _("Invitations before the clinician is told")
        invitations = st.number_input(label, 1, 9, seen.invitations)
        if st.form_submit_button(_("Save"), type="primary", width=170):
            save(
                tab,
                seen,
                clinic_name=name,
                clinic_phone=phone,
                referral_hospital=hospital,
                switched_off=off,
                camera_folder=folder or None,
                idle_minutes=idle,
                invitations=invitations,
                acuity_scale=scales[scale],
            )


def _show_intervals(tab: Tab) -> None:
    seen = tab.seen("settings", tab.clinic.settings())
    current = seen.intervals
    with st.container(horizontal=True, vertical_alignment="center", width=720):
        name = next((_(name) for name, each in _PRESETS.items() if each == current), _("Your own"))
        parts.show(_("In use: {name}").format(name=name), kind="title")
        for name, preset in _PRESETS.items():
            if preset != current and st.button(_("Use {preset}").format(preset=_(name).lower())):
                save(tab, seen, intervals=preset)
    with st.form(tab.key("settings"), width=720):
        parts.show(_("Time until the next screening, or until the appointment"), kind="quiet")
        chosen = _chosen_intervals(current)
        if st.form_submit_button(_("Save"), type="primary", width=170):
            save(tab, seen, intervals=chosen)


def _chosen_intervals(current: Intervals) -> dict[str, Any]:
    chosen: dict[str, Any] = {
        grade.name.lower(): _interval_fields(
            grade.label, current.of_grade(grade), grade < REFERABLE
        )
        for grade in Grade
        if grade < URGENT
    }
    urgent = _interval_fields(_("Severe or proliferative"), current.proliferative)
    same = (chosen["moderate"], urgent) == (
        current.moderate.to_dict(),
        current.proliferative.to_dict(),
    )
    chosen |= {"severe": current.severe if same else urgent, "proliferative": urgent}
    suspects = {}
    for definition in (condition.definition for condition in Condition):
        if isinstance(definition, YesNo):
            wait = current.of_suspect(definition.name, definition.wait)
            suspects[definition.name] = _interval_fields(definition.text(True), wait)
            if suspects[definition.name] == definition.wait.to_dict():
                del suspects[definition.name]
    other = _interval_fields(_("Cannot be photographed, or another reason"), current.other_referral)
    vision = _interval_fields(_("Poor vision, new symptoms or high pressure"), current.vision)
    return chosen | {"suspects": suspects, "vision": vision, "other_referral": other}


def _interval_fields(finding: str, interval: Interval, window: bool = False) -> dict[str, object]:
    """A recall has a `window`, and a referral only a deadline."""

    def count(label: str, value: int) -> float:
        """A field for whole numbers would cut 1.5 down to 1 without a word."""
        return st.number_input(
            label.format(finding=finding),
            value=float(value),
            step=1.0,
            format="%g",
            label_visibility="collapsed",
            width=110,
        )

    with parts.row():
        parts.show(finding)
        earliest = count(_("{finding}, from"), interval.counts[0]) if window else 0
        parts.show(_("to") if window else _("within"), width="content")
        latest = count(_("{finding}, to"), interval.counts[1])
        units = {each.label: each for each in Unit}
        unit = st.selectbox(
            _("{finding}, in").format(finding=finding),
            units,
            [*Unit].index(interval.unit),
            label_visibility="collapsed",
            width=130,
        )
    return {"earliest": earliest, "latest": latest, "unit": units[unit]}
