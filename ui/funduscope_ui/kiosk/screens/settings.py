"""The clinic's settings, its accounts and its audit log."""

from typing import Any

import streamlit as st

from funduscope.clinical import URGENT, Grade
from funduscope.conditions import Condition
from funduscope.conditions.base import YesNo
from funduscope.intervals import LOW_RESOURCE, STANDARD, Interval, Intervals
from funduscope.locale import N_, _
from funduscope_ui.kiosk import parts
from funduscope_ui.kiosk.screens.accounts import show_accounts
from funduscope_ui.kiosk.server import shared_screener
from funduscope_ui.kiosk.tab import Tab

_PRESETS = {N_("Standard"): STANDARD, N_("Low-resource setting"): LOW_RESOURCE}
_AUDIT_ENTRIES = 100


def show(tab: Tab) -> None:
    views = {
        _("Clinic"): _show_clinic,
        _("Intervals"): _show_intervals,
        _("Accounts"): show_accounts,
        _("Audit log"): _show_audit,
    }
    view = st.segmented_control(
        _("View"),
        list(views),
        default=next(iter(views)),
        required=True,
        label_visibility="collapsed",
    )
    with st.container(key=f"settings-{view}"):
        views[view](tab)


def _save(tab: Tab, **changes: object) -> None:
    with parts.errors_shown():
        tab.clinic.change_settings(**changes)
        tab.notices.append(("done", _("Saved. It applies from the next visit.")))
        st.rerun()


def _show_clinic(tab: Tab) -> None:
    settings, available = tab.clinic.settings(), shared_screener().conditions
    with st.form("clinic", width=720):
        name = st.text_input(_("Clinic name"), settings.clinic_name, 80)
        off = {
            condition
            for condition in Condition
            if not st.checkbox(
                _("Screen for {condition}").format(condition=condition.label),
                condition not in settings.switched_off,
                disabled=condition not in available,
            )
        }
        folder = (
            st.text_input(
                _("The camera's export folder"),
                str(settings.camera_folder or ""),
                placeholder=_("Its full path"),
            )
            .strip()
            .strip('"')
        )
        idle = st.number_input(
            _("Lock an idle login after this many minutes"),
            1,
            480,
            max(1, round(settings.idle_minutes)),
        )
        if st.form_submit_button(_("Save"), type="primary", width=170):
            _save(
                tab,
                clinic_name=name,
                switched_off=off,
                camera_folder=folder or None,
                idle_minutes=idle,
            )


def _show_intervals(tab: Tab) -> None:
    current = tab.clinic.settings().intervals
    with st.container(horizontal=True, vertical_alignment="center", width=720):
        name = next((_(name) for name, each in _PRESETS.items() if each == current), _("Your own"))
        parts.show(_("In use: {name}").format(name=name), kind="title")
        for name, preset in _PRESETS.items():
            if preset != current and st.button(_("Use {preset}").format(preset=_(name).lower())):
                _save(tab, intervals=preset)
    with st.form(f"intervals-{hash(current.model_dump_json())}", width=720):
        parts.show(_("Months until the next screening, or until the appointment"), kind="quiet")
        chosen = _chosen_intervals(current)
        if st.form_submit_button(_("Save"), type="primary", width=170):
            _save(tab, intervals=chosen)


def _chosen_intervals(current: Intervals) -> dict[str, Any]:
    chosen: dict[str, Any] = {
        grade.name.lower(): _interval_fields(grade.label, current.of_grade(grade))
        for grade in Grade
        if grade < URGENT
    }
    urgent = _interval_fields(_("Severe or proliferative"), current.proliferative)
    changed = urgent != current.proliferative.model_dump()
    between = current.severe.latest <= chosen["moderate"]["latest"] and not changed
    chosen |= {"severe": current.severe if between else urgent, "proliferative": urgent}
    suspects = {}
    for definition in (condition.definition for condition in Condition):
        if isinstance(definition, YesNo):
            wait = current.of_suspect(definition.name, definition.wait)
            suspects[definition.name] = _interval_fields(definition.text(True), wait)
            if suspects[definition.name] == definition.wait.model_dump():
                del suspects[definition.name]
    other = _interval_fields(_("Cannot be photographed, or another reason"), current.other_referral)
    return chosen | {"suspects": suspects, "other_referral": other}


def _interval_fields(finding: str, interval: Interval) -> dict[str, int]:
    with parts.row():
        parts.show(finding)
        earliest = st.number_input(
            _("{finding}, from").format(finding=finding),
            0,
            60,
            interval.earliest,
            label_visibility="collapsed",
            width=140,
        )
        parts.show(_("to"), width="content")
        latest = st.number_input(
            _("{finding}, to").format(finding=finding),
            1,
            60,
            interval.latest,
            label_visibility="collapsed",
            width=140,
        )
    return {"earliest": int(earliest), "latest": int(latest)}


def _show_audit(tab: Tab) -> None:
    parts.show(
        _("The latest {limit} entries. For all, run: funduscope records audit").format(
            limit=_AUDIT_ENTRIES
        ),
        kind="quiet",
    )
    entries = tab.clinic.audit_log(_AUDIT_ENTRIES)[::-1]
    parts.show(
        *(parts.tag("span", field) for entry in entries for field in entry), kind="facts log"
    )
