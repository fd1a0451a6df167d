"""Unsaved visits and half-written reviews: one's own to go on with, and other people's to see."""

import streamlit as st

from funduscope.clinic.accounts.roles import Right
from funduscope.clinic.models import UnderWay
from funduscope.locale import _, ngettext
from funduscope_ui.kiosk import parts
from funduscope_ui.kiosk.parts import tag
from funduscope_ui.kiosk.tab import Tab


def show_visits_under_way(tab: Tab) -> None:
    if found := tab.clinic.visits_under_way():
        parts.show(_("Visits that are not saved yet"), kind="title")
    for work in found:
        own = tab.clinic.is_own(work)
        with parts.row(key=f"row-unsaved-{work.visit_id}"):
            count = ngettext("{count} photograph.", "{count} photographs.", work.photographs)
            _describe(work, own, count.format(count=work.photographs))
            if (own or tab.clinic.may(Right.CORRECT)) and st.button(
                _("Continue") if own else _("Take over"), f"resume-{work.visit_id}"
            ):
                with parts.errors_kept(tab):
                    tab.begin(tab.clinic.resume_visit(work.visit_id, take_over=not own))
                st.rerun()


def show_reviews_under_way(tab: Tab) -> None:
    if found := tab.clinic.reviews_under_way():
        parts.show(_("Reviews that are not signed yet"), kind="title")
    for number, work in enumerate(found):
        with parts.row(key=f"row-unsigned-{number}"):
            _describe(work, own := tab.clinic.is_own(work))
            if own and st.button(_("Continue"), f"go-on-{work.visit_id}-{work.owner}"):
                with parts.errors_kept(tab):
                    tab.open(work.visit_id)
                st.rerun()


def _describe(work: UnderWay, own: bool, *more: str) -> None:
    whose = [] if own else [_("Begun by {name}.").format(name=work.owner_name)]
    until = _("Kept until {time:%Y-%m-%d %H:%M}.").format(time=work.expires)
    about = tag("div", " ".join([*more, *whose, until]), kind="quiet")
    parts.show(tag("b", work.patient.id), f" {work.patient.details}", about)
