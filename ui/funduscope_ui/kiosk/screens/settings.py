"""The clinic's settings, its accounts and its audit log."""

import streamlit as st

from funduscope.clinical import Condition, Grade
from funduscope.intervals import LOW_RESOURCE, STANDARD, Intervals
from funduscope.records import audit
from funduscope.records.settings import change_settings, load_settings
from funduscope_ui.kiosk import parts
from funduscope_ui.kiosk.screens.accounts import show_accounts
from funduscope_ui.kiosk.server import shared_screener, shared_store
from funduscope_ui.kiosk.tab import Tab

_PRESETS = {"Standard": STANDARD, "Low-resource setting": LOW_RESOURCE}
_FINDINGS = {grade.name.lower(): grade.label for grade in Grade} | {
    "glaucoma_suspect": "Glaucoma suspect",
    "other_referral": "Cannot be photographed, or another reason",
}
_AUDIT_ENTRIES = 100


def show(tab: Tab) -> None:
    views = {
        "Clinic": _show_clinic,
        "Intervals": _show_intervals,
        "Accounts": show_accounts,
        "Audit log": _show_audit,
    }
    view = st.segmented_control(
        "View", list(views), default="Clinic", required=True, label_visibility="collapsed"
    )
    with st.container(key=f"settings-{view}"):
        views[view](tab)


def _save(tab: Tab, **changes: object) -> None:
    with parts.errors_shown():
        change_settings(shared_store(), tab.actor, **changes)
        tab.notices.append(("done", "Saved. It applies from the next visit."))
        st.rerun()


def _show_clinic(tab: Tab) -> None:
    settings, available = load_settings(shared_store()), shared_screener().conditions
    with st.form("clinic", width=720):
        name = st.text_input("Clinic name", settings.clinic_name, 80)
        off = {
            condition
            for condition in Condition
            if not st.checkbox(
                f"Screen for {condition.label}",
                condition not in settings.switched_off,
                disabled=condition not in available,
            )
        }
        folder = (
            st.text_input(
                "The camera's export folder",
                str(settings.camera_folder or ""),
                placeholder="Its full path",
            )
            .strip()
            .strip('"')
        )
        idle = st.number_input(
            "Lock an idle login after this many minutes",
            1,
            480,
            max(1, round(settings.idle_minutes)),
        )
        if st.form_submit_button("Save", type="primary", width=170):
            _save(
                tab,
                clinic_name=name,
                switched_off=off,
                camera_folder=folder or None,
                idle_minutes=idle,
            )


def _show_intervals(tab: Tab) -> None:
    current = load_settings(shared_store()).intervals
    with st.container(horizontal=True, vertical_alignment="center", width=720):
        name = next((name for name, preset in _PRESETS.items() if preset == current), "Your own")
        parts.show(f"In use: {name}", kind="title")
        for name, preset in _PRESETS.items():
            if preset != current and st.button(f"Use {name.lower()}"):
                _save(tab, intervals=preset)
    with st.form(f"intervals-{hash(current)}", width=720):
        parts.show("Months until the next screening, or until the appointment", kind="quiet")
        chosen = {field: _interval_fields(current, field) for field in _FINDINGS}
        if st.form_submit_button("Save", type="primary", width=170):
            _save(tab, intervals=chosen)


def _interval_fields(intervals: Intervals, field: str) -> dict[str, int]:
    interval, finding = getattr(intervals, field), _FINDINGS[field]
    with parts.row():
        parts.show(finding)
        earliest = st.number_input(
            f"{finding}, from", 0, 60, interval.earliest, label_visibility="collapsed", width=140
        )
        parts.show("to", width="content")
        latest = st.number_input(
            f"{finding}, to", 1, 60, interval.latest, label_visibility="collapsed", width=140
        )
    return {"earliest": int(earliest), "latest": int(latest)}


def _show_audit(tab: Tab) -> None:
    parts.show(
        f"The latest {_AUDIT_ENTRIES} entries. For all, run: funduscope records audit", kind="quiet"
    )
    entries = audit.entries(shared_store(), _AUDIT_ENTRIES)[::-1]
    parts.show(
        *(parts.tag("span", field) for entry in entries for field in entry), kind="facts log"
    )
