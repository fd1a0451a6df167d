"""What one browser tab is showing. The work itself is in the store, so a tab may be lost."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

from funduscope.clinic.service import Clinic
from funduscope.clinic.visits.kept_draft import KeptDraft
from funduscope.records.visit import Files, Visit
from funduscope_ui.kiosk.server import new_clinic

Seen = TypeVar("Seen")


@dataclass
class Tab:
    clinic: Clinic = field(default_factory=new_clinic)
    page: str = "Visit"
    notices: list[tuple[str, str]] = field(default_factory=list)  # kind and text, yet to be shown
    shown: list[tuple[str, str]] = field(default_factory=list)  # until the user's next action
    download: dict[str, str] | None = None  # likewise
    # Widgets keep their value, an upload included, until their key changes.
    rounds: Counter[str] = field(default_factory=Counter)
    watched: object = None  # the state of the records when the page was drawn
    passive: bool = False  # the next drawing is none of the user's doing
    unread: bool = False  # a field has changed, and what it belongs to has not been drawn since

    draft: KeptDraft | None = None
    received: dict[str, tuple[str, bool]] = field(default_factory=dict)  # see `browser.uploads`
    sample: tuple[Visit, Files] | None = None
    opened: Visit | None = None  # in Review or History
    stick: str = ""  # the place of the last sync by hand
    patient: str | None = None  # the ID of the one whose page is open

    # These last as long as the user stays in one view.
    view: str = ""
    list_pages: Counter[str] = field(default_factory=Counter)
    held: dict[str, Any] = field(default_factory=dict)

    def key(self, name: str) -> str:
        return f"{name}-{self.rounds['visit']}-{self.rounds[name]}"

    def seen(self, name: str, current: Seen) -> Seen:
        """What the form with this name was first filled from, and so what its Save acts on."""
        if name not in self.held:
            self.held[name] = current
            self.rounds[name] += 1
        return cast(Seen, self.held[name])

    def typed(self) -> None:
        """For the `on_change` of a field that sends its text by itself, on a timer.

        Streamlit runs one fragment for all that is sent in one instant, and it may be another.
        """
        self.unread = True

    def go_to(self, page: str) -> None:
        self.page, self.opened, self.patient = page, None, None
        self.enter("")

    def enter(self, view: str) -> None:
        if view != self.view or not view:
            self.view, self.list_pages, self.held = view, Counter(), {}

    def open(self, visit_id: str) -> None:
        """Every form of the visit starts afresh, and a tap on an earlier one does nothing."""
        self.opened = self.clinic.visit(visit_id)
        self.rounds["opened"] += 1
        self.held.pop("move", None)

    def begin(self, draft: KeptDraft | None) -> None:
        """Put the last patient away, and take up this visit or none."""
        self.draft, self.sample, self.opened, self.received = draft, None, None, {}
        self.rounds["visit"] += 1
        if context := get_script_run_ctx():  # Streamlit would keep uploads until the tab closes
            context.uploaded_file_mgr.remove_session_files(context.session_id)

    @property
    def screen(self) -> str:
        """It changes when another screen is shown."""
        stage = self.draft and (self.draft.id, self.draft.saved)
        opened = (self.opened or self.held.get("blind")) and self.rounds["opened"]
        return str(
            hash(
                (
                    self.page,
                    self.patient,
                    stage,
                    bool(self.sample),
                    opened,
                    *self.list_pages.values(),
                )
            )
        )


def this_tab() -> Tab:
    if "tab" not in st.session_state:
        st.session_state.tab = Tab()
    tab: Tab = st.session_state.tab
    return tab
