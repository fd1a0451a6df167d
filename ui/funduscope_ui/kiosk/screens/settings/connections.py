"""Settings for DICOM, FHIR and HTTP, each with a button that tries it."""

from pathlib import Path
from typing import Any

import streamlit as st
from pydantic import SecretStr

from funduscope.clinic.models import LABELS, Connections
from funduscope.connect.trials import try_connection
from funduscope.errors import StaleError
from funduscope.locale import N_, _
from funduscope_ui.kiosk import parts
from funduscope_ui.kiosk.server import shared_services
from funduscope_ui.kiosk.tab import Tab

_SECTIONS = {  # a section's first field switches it on
    N_("Receive photographs"): (
        "dicom_port",
        "ae_title",
        "senders",
        "call_back",
        "quiet_seconds",
        "dicom_tls",
    ),
    N_("Today's patients"): ("worklist", "modalities", "worklist_charset"),
    N_("Send to the PACS"): ("pacs", "peer_tls"),
    N_("Send to the health record"): (
        *("fhir_server", "identifier_system", "fhir_token"),
        *("token_url", "client_id", "client_secret", "scope", "client_key", "key_id"),
    ),
    N_("Let programs call Funduscope"): ("http_port",),
}
_SHARED = ("address", "tls_cert", "tls_key", "tls_ca", "send_unsigned")
_EXAMPLES = {
    "dicom_port": "11112",
    "senders": "CAMERA@10.0.0.7, PACS@10.0.0.5",
    "worklist": "RIS@10.0.0.6:104",
    "worklist_charset": "ISO_IR 192",
    "call_back": "CAMERA@10.0.0.7:104",
    "pacs": "PACS@10.0.0.5:104",
    "fhir_server": "https://ehr.hospital.example/fhir",
    "identifier_system": "https://hospital.example/mrn",
    "http_port": "8502",
}


def show_connections(tab: Tab) -> None:
    seen, services = tab.seen("connections", tab.clinic.connections()), shared_services()
    entered: dict[str, Any] = {}
    with st.form(tab.key("connections"), width=720, enter_to_submit=False, border=False):
        parts.show(_("Each is off while its first field is empty."), kind="quiet")
        if flagged := [_(LABELS[name]) for name in services.overrides]:
            text = _("The command line overrides these until the next start: {fields}.")
            parts.notice(text.format(fields=", ".join(flagged)), "caution")
        tried = None
        for title, names in _SECTIONS.items():
            with st.container(border=True):
                with parts.row():
                    parts.show(_(title), kind="title")
                    pressed = st.form_submit_button(_("Test"), key=f"test-{names[0]}")
                answer = st.empty()
                tried = (names[0], answer) if pressed else tried
                entered |= _fields(tab, seen, names)
        with st.container(border=True):
            parts.show(_("For all of these"), kind="title")
            entered |= _fields(tab, seen, _SHARED)
        if tried:
            with tried[1], parts.errors_shown():
                wanted = seen.changed(**entered).changed(**services.overrides)
                parts.notice(try_connection(tried[0], wanted, services.open_port(tried[0])), "done")
        if st.form_submit_button(_("Save"), type="primary", width=170):
            _save(tab, seen, entered)


def _fields(tab: Tab, seen: Connections, names: tuple[str, ...]) -> dict[str, Any]:
    entered: dict[str, Any] = {}
    rows = [st.columns(2, vertical_alignment="bottom") for _name in names[::2]]
    for position, name in enumerate(names):
        label, value, key = _(LABELS[name]), getattr(seen, name), f"{name}-{tab.key('connections')}"
        with rows[position // 2][position % 2]:
            if isinstance(value, bool):
                entered[name] = st.checkbox(label, value, key)
            elif isinstance(value, SecretStr):  # a stored one never goes to the browser
                hint = _("Stored. Type to replace it.") if value else ""
                if typed := st.text_input(label, key=key, type="password", placeholder=hint):
                    entered[name] = typed
                if value and st.checkbox(_("Forget it"), key=f"forget-{key}"):
                    entered.setdefault(name, "")
            else:
                hint = _EXAMPLES.get(name, "")
                typed = st.text_input(label, _text(value), key=key, placeholder=hint)
                entered[name] = _value(name, typed.strip().strip('"'))
    return entered


def _text(value: str | float | Path | tuple[str, ...] | None) -> str:
    if isinstance(value, tuple):
        return ", ".join(value)
    return f"{value:g}" if isinstance(value, float) else str(value or "")


def _value(name: str, text: str) -> object:
    default = Connections.model_fields[name].default
    if isinstance(default, tuple):
        return tuple(filter(None, map(str.strip, text.split(","))))
    return text or default


def _save(tab: Tab, seen: Connections, entered: dict[str, Any]) -> None:
    with parts.errors_shown():
        try:
            tab.clinic.change_connections(seen, **entered)
            tab.notices.append(("done", _("Saved. It applies now; Status shows how it runs.")))
        except StaleError as error:
            tab.notices.append(("problem", str(error)))
        del tab.held["connections"]
        st.rerun()
