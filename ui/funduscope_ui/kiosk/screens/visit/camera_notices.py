"""What the cameras need: a cleaned lens, a name, or a look at their charts."""

import streamlit as st

from funduscope.clinic.accounts.roles import Right
from funduscope.clinic.cameras.drift import Chart
from funduscope.clinic.cameras.lens_check import Dirt
from funduscope.clinic.cameras.watch import Notices
from funduscope.locale import _
from funduscope_ui.kiosk import parts
from funduscope_ui.kiosk.tab import Tab


def show_at_the_desk(tab: Tab) -> None:
    """For the first screen. Call it last, so that the next patient's ID need not wait for it."""
    watch = tab.clinic.cameras.watch
    with parts.errors_shown():
        if watch.notices().pressing:
            parts.notice(_("A camera needs attention; see Status."), "caution")
        for dirt in watch.dirt():
            _show_dirt(tab, dirt, 170, False)


def show_camera_notices(tab: Tab, notices: Notices) -> None:
    for text in notices.lapsed:
        parts.notice(text)
    for chart in notices.drifting:
        _show_drift(tab, chart, tab.clinic.may(Right.ADMINISTER))
    if notices.new_notice:
        parts.notice(notices.new_notice, "caution")


def show_dirty_lenses(tab: Tab) -> None:
    for dirt in tab.clinic.cameras.watch.dirt():
        _show_dirt(tab, dirt, 320, tab.clinic.may(Right.ADMINISTER))


def _show_drift(tab: Tab, chart: Chart, admin: bool) -> None:
    watch, key = tab.clinic.cameras.watch, f"{chart.camera.number}-{chart.measure}"
    actions = {_("Noted"): watch.note_drift, _("This is the new usual"): watch.restart_chart}
    with parts.row(key=f"drift-{key}"):
        parts.notice(chart.notice or "", "caution")
        for label, act in actions.items() if admin else ():
            if st.button(label, f"{act.__name__}-{key}"):
                with parts.errors_kept(tab):
                    act(chart.camera, chart.measure)
                st.rerun()


def _show_dirt(tab: Tab, dirt: Dirt, size: int, admin: bool) -> None:
    watch, number = tab.clinic.cameras.watch, dirt.camera.number
    with parts.row(key=f"dirt-{number}"):
        picture = parts.image(
            dirt.picture, _("The specks, ringed on an average of the photographs")
        )
        with st.container(width=size):
            parts.show(picture, kind="specks")
        with st.container():
            parts.notice(dirt.notice, "caution")
            with st.container(horizontal=True):
                if st.button(_("I have cleaned it"), f"cleaned-{number}"):
                    with parts.errors_kept(tab):
                        watch.mark_cleaned(dirt.camera)
                    st.rerun()
                if admin and st.button(_("These do not come off"), f"accept-{number}"):
                    with parts.errors_kept(tab):
                        watch.accept_specks(dirt)
                    st.rerun()
