"""Charts of the clinic's screening over time."""

from dataclasses import asdict
from datetime import date, timedelta

import streamlit as st

from funduscope.locale import N_, _
from funduscope_ui.kiosk import parts
from funduscope_ui.kiosk.tab import Tab

_CHARTS = {
    "visits": N_("Visits"),
    "referral_rate": N_("Referred by the model"),
    "ungradable_rate": N_("With an eye that could not be judged"),
    "agreement": N_("Clinician agreed with the model's outcome"),
}


def show_trends(tab: Tab) -> None:
    daily = st.toggle(_("By day, for the last 30 days"))
    today = date.today()
    since = today - timedelta(days=29) if daily else date(today.year - 2, today.month, 1)
    periods = [asdict(period) for period in tab.clinic.trends(since, daily)]
    if not periods:
        parts.show(_("No visits in this period."), kind="quiet")
        return
    for column, (figure, title) in zip(
        [*st.columns(2), *st.columns(2)], _CHARTS.items(), strict=True
    ):
        counts, name = figure == "visits", _(title)
        number = ",d" if counts else ".0%"
        chart = {
            "data": {"values": periods},
            "mark": {
                "type": "bar",
                "color": "#0b5c8a",
                "width": {"band": min(0.8, len(periods) / 12)},
            },
            "height": 200,
            "encoding": {
                "x": {
                    "field": "start",
                    "type": "ordinal",
                    "title": None,
                    "axis": {"labelAngle": 0, "labelOverlap": True, "labelSeparation": 12},
                },
                "y": {
                    "field": figure,
                    "type": "quantitative",
                    "title": None,
                    "axis": {"format": number, "tickMinStep": 1 if counts else 0.01},
                },
                "tooltip": [
                    {"field": "start", "title": _("Period")},
                    {"field": figure, "title": name, "type": "quantitative", "format": number},
                ],
            },
        }
        with column:
            parts.show(name, kind="title")
            if any(period[figure] is not None for period in periods):
                st.vega_lite_chart(spec=chart, width="stretch")
            else:
                parts.show(_("No signed visits in this period."), kind="quiet")
