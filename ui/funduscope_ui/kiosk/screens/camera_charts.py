"""Each camera's control charts."""

from dataclasses import asdict
from typing import Any

import streamlit as st

from funduscope.clinic.cameras.drift import Chart
from funduscope.clinic.cameras.watch import WATCHED
from funduscope.evaluation.control_chart import FEWEST, WINDOW
from funduscope.locale import _
from funduscope_ui.kiosk import parts
from funduscope_ui.kiosk.screens.visit.camera_notices import show_camera_notices, show_dirty_lenses
from funduscope_ui.kiosk.tab import Tab

_LINE, _BAND, _OUTSIDE = "#0b5c8a", "#dce8f0", "#a11616"


def show_camera_charts(tab: Tab) -> None:
    """With their notices. It shows nothing until the clinic has a camera."""
    with st.container(key="camera-charts"), parts.errors_shown():
        cameras = {camera.number: camera for camera in tab.clinic.cameras.all(WATCHED)}
        if not cameras:
            return
        st.subheader(_("Cameras"), anchor=False)
        notices = tab.clinic.cameras.watch.notices()
        show_camera_notices(tab, notices)
        drifting = [chart.camera.number for chart in notices.drifting]
        with parts.row():
            chosen = st.selectbox(
                _("Camera"),
                list(cameras),
                next((i for i, number in enumerate(cameras) if number in drifting), 0),
                lambda number: cameras[number].label,
                key="charted-camera",
                label_visibility="collapsed",
                width=320,
            )
            about = _(
                "The line is the share of the latest {count} patients. The band is its usual range."
            )
            parts.show(about.format(count=WINDOW), kind="quiet")
        charts = tab.clinic.cameras.watch.charts(cameras[chosen])
        for column, chart in zip(st.columns(len(charts)), charts, strict=True):
            with column:
                parts.show(parts.tag("b", chart.title))
                if chart.points:
                    st.vega_lite_chart(spec=_drawing(chart), width="stretch")
                else:
                    few = _("This chart begins at {count} patients.")
                    parts.show(few.format(count=FEWEST), kind="quiet")
        show_dirty_lenses(tab)


def _drawing(chart: Chart) -> dict[str, Any]:
    """Patients lie evenly along it, so that a quiet month takes no room. It is marked in days."""
    rows = [
        asdict(point) | {"at": at, "day": str(point.day), "outside": point.outside}
        for at, point in enumerate(chart.points)
    ]
    last = len(rows) - 1
    ends = f"datum.value == 0 ? '{rows[0]['day']}' : '{rows[last]['day']}'"
    across = {
        "field": "at",
        "type": "quantitative",
        "title": None,
        "scale": {"domain": [0, max(last, 1)], "nice": False},
        "axis": {"values": [0, last], "labelExpr": ends, "grid": False},
    }
    tips = [
        {"field": "day", "type": "nominal", "title": _("Period")},
        {"field": "share", "type": "quantitative", "format": ".0%", "title": chart.title},
    ]

    def layer(field: str, mark: dict[str, Any], **more: Any) -> dict[str, Any]:
        up = {"field": field, "type": "quantitative", "title": None, "axis": {"format": ".0%"}}
        return {"mark": mark, "encoding": {"x": across, "y": up, **more}}

    diamonds = {"type": "point", "shape": "diamond", "filled": True, "color": _OUTSIDE, "size": 45}
    return {
        "data": {"values": rows},
        "height": 190,
        "layer": [
            layer("low", {"type": "area", "color": _BAND}, y2={"field": "high"}),
            layer("usual", {"type": "line", "color": "#7d8c97", "strokeDash": [4, 4], "size": 1}),
            layer("share", {"type": "line", "color": _LINE, "point": last == 0}, tooltip=tips),
            layer("share", diamonds, tooltip=tips) | {"transform": [{"filter": "datum.outside"}]},
        ],
    }
