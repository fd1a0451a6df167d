"""The work list: everyone who needs something, the most urgent first."""

import math
from functools import partial

import streamlit as st

from funduscope.clinic.accounts.roles import Right
from funduscope.clinic.follow_up.referrals import Need, Task
from funduscope.clinic.models import PAGE_SIZE
from funduscope.locale import _, long_date
from funduscope_ui.kiosk import browser, parts
from funduscope_ui.kiosk.parts import tag
from funduscope_ui.kiosk.screens.stored_visit import current_visit, show_opened
from funduscope_ui.kiosk.tab import Tab
from funduscope_ui.kiosk.visit_list import show_page_buttons

PAGE = "Follow-up"
_ALARMING = (Need.TELL, Need.OVERDUE, Need.MISSED)


def show(tab: Tab) -> None:
    if visit := current_visit(tab):
        show_opened(tab, visit, referral_first=True)
        return
    need = tab.held.get("need")
    found = tab.clinic.referrals.work_list(need, tab.list_pages["work"])
    if not found.tasks and (need or tab.list_pages["work"]):
        tab.enter("")
        st.rerun()
    if not found.tasks:
        parts.show(_("Nobody needs anything now."), kind="quiet")
        return
    with st.container(horizontal=True, key="needs"):
        for each in (None, *found.counts):
            count = found.counts[each] if each else sum(found.counts.values())
            label = f"{each.label if each else _('Everybody')} ({count})"
            if st.button(label, f"need-{each}", type="primary" if each is need else "secondary"):
                tab.enter("")
                tab.held["need"] = each
                st.rerun()
    for task in found.tasks:
        _show_task(tab, task)
    show_page_buttons(tab, "work", math.ceil(found.total / PAGE_SIZE))
    if tab.clinic.may(Right.EXPORT):
        table = partial(tab.clinic.referrals.csv, need)
        browser.download_button(
            _("This list as CSV"), table, "funduscope-work-list.csv", "text/csv"
        )


def _show_task(tab: Tab, task: Task) -> None:
    visit, day = task.visit, long_date(task.day)
    if task.need in (Need.WAITING, Need.CONFIRM, Need.CANCEL):
        day = _("Appointment: {day}").format(day=day)
    else:
        day = _("Due {due}").format(due=day)
    with parts.row(key=f"row-work-{visit.visit_id}"):
        parts.show(
            tag("b", task.need.label, kind="bad" if task.need in _ALARMING else ""),
            tag("span", tag("b", visit.patient.id), f" {visit.patient.details}"),
            tag("span", parts.chip(visit.outcome)),
            tag("span", day, kind="quiet"),
            kind="row",
        )
        if st.button(_("View"), key=f"open-work-{visit.visit_id}"):
            with parts.errors_kept(tab):
                tab.open(visit.visit_id)
            st.rerun()


def show_counts(tab: Tab) -> None:
    """For the first screen."""
    counts = {need: n for need, n in tab.clinic.referrals.counts().items() if need.is_pressing}
    if not counts:
        return
    text = " · ".join(f"{need.label}: {count}" for need, count in counts.items())
    with parts.row():
        if counts.keys() & _ALARMING:
            parts.notice(text, "caution")
        else:
            parts.show(text, kind="quiet")
        if st.button(_("Work list")):
            tab.go_to(PAGE)
            st.rerun()
