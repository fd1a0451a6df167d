"""Upload a register, say which column is which, look at what will change, and import it."""

from collections.abc import Sequence
from pathlib import Path

import streamlit as st

from funduscope.clinic.models import REGISTER_COLUMNS, ImportPlan
from funduscope.locale import _
from funduscope.photo.files.source import printable
from funduscope.system.spreadsheet import csv_bytes
from funduscope_ui.kiosk import browser, parts
from funduscope_ui.kiosk.parts import tag
from funduscope_ui.kiosk.tab import Tab

_SHOWN = 15  # lines of each kind


def show_import(tab: Tab) -> None:
    if not (upload := st.file_uploader(_("A CSV file or a workbook"), key=tab.key("register"))):
        return
    register, file, key = tab.clinic.register, Path(printable(upload.name)), upload.file_id
    if (first := tab.held.get(key)) is None:
        first = tab.held[key] = register.read(file, upload.getvalue())
    options, chosen, columns = ["", *first.header], {}, st.columns(6)
    for position, (ours, label) in enumerate(REGISTER_COLUMNS.items()):
        now = options.index(first.columns.get(ours, ""))
        chosen[ours] = columns[position % 6].selectbox(
            _(label), options, now, lambda name: name or "-", f"{ours}-{key}"
        )
    if not chosen["patient_id"]:
        parts.notice(
            _("Choose the column that holds each patient's ID, and any others."), "caution"
        )
        return
    if tab.held.get("planned for") != (key, chosen):
        same = first.columns == {ours: theirs for ours, theirs in chosen.items() if theirs}
        sheet = first if same else register.read(file, upload.getvalue(), chosen)
        tab.held |= {"plan": register.plan(sheet), "planned for": (key, chosen)}
    _show_plan(planned := tab.held["plan"])
    if st.button(_("Make these changes"), type="primary"):
        del tab.held["planned for"]
        with parts.errors_kept(tab):
            register.apply(planned)
            tab.notices.append(("done", _("Imported. {summary}").format(summary=planned)))
            tab.rounds["register"] += 1
            tab.go_to(tab.page)
        st.rerun()


def _show_plan(planned: ImportPlan) -> None:
    parts.show(tag("b", str(planned)))
    if ignored := planned.sheet.ignored:
        parts.notice(
            _("These columns are ignored: {names}").format(names=", ".join(ignored)), "caution"
        )
    lists: dict[str, Sequence[object]] = {
        _("Rows that are not taken"): planned.not_taken,
        _("Cells that are left out"): planned.sheet.cells_left_out,
        _("Changes"): planned.changed,
    }
    for title, lines in lists.items():
        if lines:
            shown = (tag("div", str(line)) for line in lines[:_SHOWN])
            parts.show(tag("div", f"{title} ({len(lines):,})", kind="title"), *shown)
    if any(len(lines) > _SHOWN for lines in lists.values()):
        rows = ((title, str(line)) for title, lines in lists.items() for line in lines)
        name = "register-changes.csv"
        browser.download_button(
            _("All of these as CSV"), lambda: csv_bytes(("kind", "line"), rows), name, "text/csv"
        )
