"""A list of visits, a page at a time."""

import math
from collections.abc import Callable

import streamlit as st

from funduscope.clinic.models import PAGE_SIZE, Page
from funduscope.locale import _, ngettext
from funduscope.reports import wording
from funduscope_ui.kiosk import parts
from funduscope_ui.kiosk.parts import tag
from funduscope_ui.kiosk.tab import Tab


def show_visits(tab: Tab, name: str, fetch: Callable[[int], Page]) -> int:
    """Returns how many there are in all. `name` tells the lists of a page apart."""
    number = tab.list_pages[name]
    page = fetch(number)
    if number and not page.visits:
        number = tab.list_pages[name] = 0
        page = fetch(number)
    pages = math.ceil(page.total / PAGE_SIZE)
    count = ngettext("{count:,} visit", "{count:,} visits", page.total).format(count=page.total)
    paged = _("{visits}, page {number} of {pages:,}").format(
        visits=count, number=number + 1, pages=pages
    )
    parts.show(paged if pages > 1 else count, kind="quiet")
    for visit in page.visits:
        with parts.row(key=f"row-{name}-{visit.visit_id}"):
            state = _("Signed") if visit.signed else _("Unsigned")
            parts.show(
                tag("span", wording.when(visit.photographed, visit.time), kind="quiet"),
                tag("span", tag("b", visit.patient.id), f" {visit.patient.details}"),
                tag("span", parts.chip(visit.outcome)),
                tag("span", state, kind="quiet"),
                kind="row",
            )
            if st.button(_("View"), key=f"open-{name}-{visit.visit_id}"):
                with parts.errors_kept(tab):
                    tab.open(visit.visit_id)
                st.rerun()
    show_page_buttons(tab, name, pages)
    return page.total


def show_page_buttons(tab: Tab, name: str, pages: int) -> None:
    with st.container(horizontal=True):
        for label, step in ((_("Previous page"), -1), (_("Next page"), 1)):
            if 0 <= tab.list_pages[name] + step < pages and st.button(label, f"page-{name}-{step}"):
                tab.list_pages[name] += step
                st.rerun()
