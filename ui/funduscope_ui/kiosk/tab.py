"""What one browser tab holds. Tabs share nothing, and a refresh starts a new one."""

import time
from collections import Counter
from dataclasses import dataclass, field

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

from funduscope.clinic.camera_folder import CameraFolder
from funduscope.clinic.draft import Draft
from funduscope.records import archive, audit
from funduscope.records.accounts import Account
from funduscope.records.roles import Right
from funduscope.records.visit import Files, Visit
from funduscope_ui.kiosk.server import shared_store


@dataclass
class Tab:
    account: Account | None = None  # None while the clinic has no accounts, or before a login
    locked: bool = False
    last_active: float = field(default_factory=time.time)
    page: str = "Visit"
    notices: list[tuple[str, str]] = field(default_factory=list)  # kind and text, shown once
    # Widgets keep their value, an upload included, until their key changes.
    rounds: Counter[str] = field(default_factory=Counter)

    draft: Draft | None = None
    camera: CameraFolder | None = None
    saved: bool = False
    sample: tuple[Visit, Files] | None = None
    opened: Visit | None = None  # in Review or History
    last_search: object = None
    signer: str = ""

    @property
    def actor(self) -> str:
        return self.account.id if self.account else audit.KIOSK

    def may(self, right: Right) -> bool:
        return self.account is None or self.account.may(right)

    def key(self, name: str) -> str:
        return f"{name}-{self.rounds['visit']}-{self.rounds[name]}"

    def go_to(self, page: str) -> None:
        self.page, self.opened, self.last_search = page, None, None

    def open(self, visit_id: str) -> None:
        visit = archive.load(shared_store(), visit_id)
        audit.note(shared_store(), self.actor, audit.Action.VIEWED, f"visit:{visit_id}")
        self.opened = visit

    def note_search(self, search: object) -> None:
        if search != self.last_search:
            audit.note(shared_store(), self.actor, audit.Action.SEARCHED, "visits")
            self.last_search = search

    def begin(self, draft: Draft | None) -> None:
        """Drop everything of the last patient, and take up this visit or none."""
        folder = draft.settings.camera_folder if draft else None
        earlier = self.camera
        self.camera = CameraFolder(folder, draft.started) if draft and folder else None
        if draft and draft.retake_of and self.draft and self.camera and earlier:
            self.camera.dismissed = earlier.dismissed | (self.draft.checksums - draft.checksums)
        self.draft, self.saved, self.sample, self.opened = draft, False, None, None
        self.rounds["visit"] += 1
        if context := get_script_run_ctx():  # Streamlit would keep uploads until the tab closes
            context.uploaded_file_mgr.remove_session_files(context.session_id)


def this_tab() -> Tab:
    if "tab" not in st.session_state:
        st.session_state.tab = Tab()
    tab: Tab = st.session_state.tab
    return tab
