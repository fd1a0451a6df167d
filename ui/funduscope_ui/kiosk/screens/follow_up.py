"""The work list: everyone who needs something, the most urgent first."""

import math
from functools import partial
from typing import Literal, NoReturn

import streamlit as st

from funduscope.clinic.accounts.roles import Right
from funduscope.clinic.follow_up.referrals import Need, Task
from funduscope.clinic.models import PAGE_SIZE, Call
from funduscope.locale import _, long_date
from funduscope_ui.kiosk import browser, parts
from funduscope_ui.kiosk.parts import tag
from funduscope_ui.kiosk.screens.patients.calls import show_calls
from funduscope_ui.kiosk.screens.patients.page import show_if_opened
from funduscope_ui.kiosk.tab import Tab
from funduscope_ui.kiosk.visit_list import show_page_buttons

PAGE = "Follow-up"
_ALARMING = (Need.TELL, Need.OVERDUE, Need.MISSED)


def show(tab: Tab) -> None:
    if show_if_opened(tab, referral_first=True):
        return
    village, chosen = _village(tab), tab.held.get("need")
    need = chosen if isinstance(chosen, Need) else None
    found = tab.clinic.referrals.work_list(need, tab.list_pages["work"] * (need == chosen), village)
    counts: dict[Need | Call | None, int] = {None: sum(found.counts.values())}
    counts |= (*found.counts.items(), *tab.clinic.register.counts(village).items())
    if counts.get(chosen, 0) <= tab.list_pages["work"] * PAGE_SIZE:  # nobody is left there
        first = next((each for each, count in counts.items() if count), None)
        if (chosen, tab.list_pages["work"]) != (first, 0):
            _choose(tab, first)
        parts.show(_("Nobody needs anything now."), kind="quiet")
        return
    with st.container(horizontal=True, key="needs"):
        for each, count in counts.items():
            label = f"{each.label if each else _('After a visit')} ({count})"
            kind: Literal["primary", "secondary"] = "primary" if each is chosen else "secondary"
            if count and st.button(label, f"need-{each}", type=kind):
                _choose(tab, each)
    if isinstance(chosen, Call):
        show_calls(tab, chosen, village, counts[chosen])
        return
    for task in found.tasks:
        _show_task(tab, task)
    show_page_buttons(tab, "work", math.ceil(found.total / PAGE_SIZE))
    if tab.clinic.may(Right.EXPORT):
        table, name = (
            partial(tab.clinic.referrals.csv, need, None, village),
            "funduscope-work-list.csv",
        )
        browser.download_button(_("This list as CSV"), table, name, "text/csv")


def _choose(tab: Tab, need: Need | Call | None) -> NoReturn:
    tab.enter("")
    tab.held["need"] = need
    st.rerun()


def _village(tab: Tab) -> str:
    with st.container(key="village"):
        if not (villages := tab.clinic.register.villages()):
            return ""
        options = {_("Every village"): ""} | {name: name for name in villages}
        return options[
            st.selectbox(
                _("Village"),
                options,
                width=300,
                key=f"village-{tab.rounds['village']}",
                persist_state="session",
            )
        ]


def _show_task(tab: Tab, task: Task) -> None:
    visit, day = task.visit, long_date(task.day)
    if task.need in (Need.WAITING, Need.CONFIRM, Need.CANCEL):
        day = _("Appointment: {day}").format(day=day)
    else:
        day = _("Due {due}").format(due=day)
    with parts.row(key=f"row-work-{visit.visit_id}"):
        parts.show(
            tag("b", task.need.label, kind="bad" if task.need in _ALARMING else ""),
            tag(
                "span",
                tag("b", visit.patient.id),
                f" {visit.patient.details} ",
                tag("b", task.phone),
            ),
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
    counts: dict[Need | Call, int] = {
        need: n for need, n in tab.clinic.referrals.counts().items() if need.is_pressing
    }
    counts |= (each for each in tab.clinic.register.counts().items() if each[0] is not Call.INVITED)
    if not counts:
        return
    text = " · ".join(f"{need.label}: {count}" for need, count in counts.items())
    with parts.row():
        if counts.keys() & _ALARMING:
            parts.notice(text, "caution")
        else:
            parts.show(text, kind="quiet")
        if st.button(_("Work list")):
            tab.rounds["village"] += 1  # or those counted here could be filtered out
            tab.go_to(PAGE)
            st.rerun()
