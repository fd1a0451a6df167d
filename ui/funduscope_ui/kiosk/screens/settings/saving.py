"""Save a form of Settings."""

import streamlit as st

from funduscope.clinic.models import Settings
from funduscope.errors import StaleError
from funduscope.locale import _
from funduscope_ui.kiosk import parts
from funduscope_ui.kiosk.tab import Tab


def save(tab: Tab, seen: Settings, **changes: object) -> None:
    with parts.errors_shown():
        try:
            tab.clinic.change_settings(seen, **changes)
            tab.notices.append(("done", _("Saved. It applies from the next visit.")))
        except StaleError as error:
            tab.notices.append(("problem", str(error)))
        del tab.held["settings"]
        st.rerun()
