"""The programme: what waits on each link, a stick, grades that are held, and the report."""

import json
from datetime import date, datetime, timedelta
from functools import partial

import streamlit as st

from funduscope.connect.places import Place
from funduscope.errors import AccessError
from funduscope.locale import _
from funduscope.reports import programme as figures
from funduscope_ui.kiosk import browser, parts
from funduscope_ui.kiosk.parts import tag
from funduscope_ui.kiosk.tab import Tab

_LONG_WAIT = timedelta(days=7)
_MOST_SHOWN = 10


def show_links(tab: Tab) -> None:
    """For Status."""
    if not (links := [link for link in tab.clinic.programme.links() if not link.revoked]):
        return
    st.subheader(_("The programme"), anchor=False)
    for link in links:
        heard = (
            _("Last heard from on {time:%Y-%m-%d %H:%M}.") if link.heard else _("Never heard from.")
        )
        waits = _("With no receipt: {count:,}, since {since:%Y-%m-%d %H:%M}.") if link.since else ""
        line = f" {heard} {waits}".format(time=link.heard, count=link.waiting, since=link.since)
        parts.show(tag("b", link.name), line)
    with st.form("sync", border=False, width=720):
        label, usual = _("The stick or folder, by its full path"), tab.clinic.settings().sync_place
        address = st.text_input(label, tab.stick or usual, autocomplete="off").strip().strip('"')
        if st.form_submit_button(_("Sync now"), type="primary") and address:
            with parts.errors_kept(tab), st.spinner(_("Sync now")):
                if "://" in address and address != usual:  # only an admin names an address
                    raise AccessError(_("only an admin may do this"))
                done, tab.stick = tab.clinic.programme.sync(Place(address)), address
                tab.notices.append(("done", str(done)))
                tab.notices += (
                    ("problem", line) for line in (done.refused + done.faults)[:_MOST_SHOWN]
                )
            st.rerun()


def show_at_the_desk(tab: Tab) -> None:
    programme, long_ago = tab.clinic.programme, datetime.now().astimezone() - _LONG_WAIT
    if any(link.since and link.since < long_ago and not link.revoked for link in programme.links()):
        parts.notice(_("Visits or grades have had no receipt for a week; see Status."), "caution")
    for visit_id, review in list(programme.held_grades().items())[:_MOST_SHOWN]:
        with parts.row(key=f"held-{visit_id}"):
            text = _("A visit changed after the centre graded it: {outcome}. That is not applied.")
            parts.notice(text.format(outcome=review.outcome.label), "caution")
            if st.button(_("View"), f"open-held-{visit_id}"):
                with parts.errors_kept(tab):
                    tab.go_to("History")
                    tab.open(visit_id)
                st.rerun()


def show_report(tab: Tab) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        year_ago = date.today() - timedelta(days=365)
        since = st.date_input(_("From"), year_ago, format="YYYY-MM-DD", width=170)
        until = st.date_input(_("To"), None, format="YYYY-MM-DD", width=170)
        if (report := tab.held.get(name := f"report-{since}-{until}")) is None:
            report = tab.held[name] = tab.clinic.programme.report(since, until)
        for label, make, mime in (
            ("HTML", figures.page, "text/html"),
            ("CSV", figures.csv, "text/csv"),
            ("JSON", lambda found: json.dumps(found).encode(), "application/json"),
        ):
            browser.download_button(label, partial(make, report), f"report.{label.lower()}", mime)
    st.html(figures.tables(report))
