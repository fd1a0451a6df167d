"""Name the clinic's cameras, and put their calibrations into service."""

from collections.abc import Callable, Sequence

import streamlit as st

from funduscope.clinic.cameras.use_cases import Camera, CameraCalibration
from funduscope.clinic.cameras.watch import WATCHED
from funduscope.locale import _
from funduscope.result.camera import MAX_NAME_LENGTH
from funduscope_ui.kiosk import parts
from funduscope_ui.kiosk.tab import Tab


def show_cameras(tab: Tab) -> None:
    cameras = tab.clinic.cameras
    known = cameras.all(WATCHED)
    with st.container(width=860):
        if not known:
            parts.show(_("A camera is listed here after its first visit."), kind="quiet")
        for text in cameras.watch.lapsed():
            parts.notice(text)
        for camera in known:
            with parts.row(key=f"row-camera-{camera.number}"):
                parts.show(parts.tag("b", camera.label), parts.tag("div", _about(tab, camera)))
                if st.button(_("Change"), f"change-camera-{camera.number}"):
                    tab.held.pop("camera", None)
                    tab.seen("camera", camera)
                    st.rerun()
            with st.container(key=f"editing-camera-{camera.number}"):
                if (seen := tab.held.get("camera")) and seen.number == camera.number:
                    _show_change(tab, seen, [each for each in known if each is not camera])


def _about(tab: Tab, camera: Camera) -> str:
    cameras, own = tab.clinic.cameras, camera.in_service
    facts = [
        _("Recognised by {signatures}.").format(signatures=", ".join(camera.signatures)),
        _("Visits: {count}.").format(count=cameras.usage(camera).visits),
    ]
    if camera.upside_down:
        facts.append(_("It turns its image."))
    if own and cameras.applies(own):
        facts.append(_("Calibration {number} is in service.").format(number=own.number))
    if saved := cameras.calibrations(camera):
        facts.append(_("Saved calibrations: {count}.").format(count=len(saved)))
    return " ".join(facts)


def _act(tab: Tab, change: Callable[[], object]) -> None:
    """The form closes, so that the next change starts from the camera as it is by then."""
    with parts.errors_kept(tab):
        change()
        tab.notices.append(("done", _("Saved. It applies from the next photograph.")))
    del tab.held["camera"]
    st.rerun()


def _show_change(tab: Tab, seen: Camera, others: Sequence[Camera]) -> None:
    cameras = tab.clinic.cameras
    with st.form(tab.key("camera")):
        name = st.text_input(
            _("Name"), seen.name, MAX_NAME_LENGTH, placeholder=seen.label, autocomplete="off"
        )
        upside_down = st.checkbox(
            _("It turns its image half a turn, so that each eye looks like the other"),
            seen.upside_down,
        )
        listed = tab.held.setdefault(tab.key("camera"), others)  # as they were when it was opened
        same = None
        if listed:
            label = _("Or it is the same camera as this one, whose settings it then takes")
            same = st.selectbox(
                label, range(len(listed)), None, lambda i: listed[i].label, placeholder=_("Camera")
            )
        with st.container(horizontal=True):
            saving = st.form_submit_button(_("Save"), type="primary")
            closing = st.form_submit_button(_("Cancel"))

        def as_typed() -> Camera:
            unchanged = (name.strip(), upside_down) == (seen.name, seen.upside_down)
            return seen if unchanged else cameras.change(seen, name.strip() or None, upside_down)

        for calibration in cameras.calibrations(seen):
            _show_calibration(tab, seen, calibration, as_typed)
    if saving and same is not None:
        _act(tab, lambda: cameras.merge(seen, listed[same]))
    elif saving:
        _act(tab, lambda: cameras.change(seen, name.strip() or None, upside_down))
    elif closing:
        del tab.held["camera"]
        st.rerun()


def _show_calibration(
    tab: Tab, seen: Camera, calibration: CameraCalibration, as_typed: Callable[[], Camera]
) -> None:
    """Its buttons belong to the camera's form, and save that too."""
    cameras, number = tab.clinic.cameras, calibration.number
    title = _("Calibration {number} of {day}").format(number=number, day=calibration.saved.date())
    with parts.row(key=f"calibration-{number}", border=True):
        with st.container():
            parts.show(parts.tag("b", title), parts.tag("div", calibration.summary, kind="quiet"))
            serving, applies, anyway = (
                calibration == seen.in_service,
                cameras.applies(calibration),
                False,
            )
            if not applies:
                parts.show(_("It was fitted for other networks."), kind="bad")
            elif not (calibration.meets_targets or serving):
                label = _("It missed its targets. Use it all the same.")
                anyway = st.checkbox(label, key=f"anyway-{number}-{tab.key('camera')}")
        if serving:
            if st.form_submit_button(_("Withdraw"), key=f"withdraw-{number}"):
                _act(tab, lambda: cameras.withdraw(as_typed()))
        elif applies and st.form_submit_button(_("Put into service"), key=f"use-{number}"):
            _act(tab, lambda: cameras.put_in_service(as_typed(), number, anyway))
