"""What one browser tab holds. Tabs share nothing, and a refresh starts a new one."""

from collections import Counter
from dataclasses import dataclass, field

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

from funduscope.clinic.camera_folder import CameraFolder
from funduscope.clinic.draft import Draft
from funduscope.clinic.service import Clinic
from funduscope.records.visit import Files, Visit
from funduscope_ui.kiosk.server import new_clinic


@dataclass
class Tab:
    clinic: Clinic = field(default_factory=new_clinic)
    page: str = "Visit"
    notices: list[tuple[str, str]] = field(default_factory=list)  # kind and text, shown once
    # Widgets keep their value, an upload included, until their key changes.
    rounds: Counter[str] = field(default_factory=Counter)

    draft: Draft | None = None
    camera: CameraFolder | None = None
    sample: tuple[Visit, Files] | None = None
    opened: Visit | None = None  # in Review or History
    last_search: object = None
    signer: str = ""

    def key(self, name: str) -> str:
        return f"{name}-{self.rounds['visit']}-{self.rounds[name]}"

    def go_to(self, page: str) -> None:
        self.page, self.opened, self.last_search = page, None, None

    def open(self, visit_id: str) -> None:
        self.opened = self.clinic.visit(visit_id)

    def begin(self, draft: Draft | None) -> None:
        """Drop everything of the last patient, and take up this visit or none."""
        folder = draft.settings.camera_folder if draft else None
        earlier = self.camera
        self.camera = CameraFolder(folder, draft.started) if draft and folder else None
        if draft and draft.retake_of and self.draft and self.camera and earlier:
            self.camera.dismissed = earlier.dismissed | (self.draft.checksums - draft.checksums)
        self.draft, self.sample, self.opened = draft, None, None
        self.rounds["visit"] += 1
        if context := get_script_run_ctx():  # Streamlit would keep uploads until the tab closes
            context.uploaded_file_mgr.remove_session_files(context.session_id)


def this_tab() -> Tab:
    if "tab" not in st.session_state:
        st.session_state.tab = Tab()
    tab: Tab = st.session_state.tab
    return tab
