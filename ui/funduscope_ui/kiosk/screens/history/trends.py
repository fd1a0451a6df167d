"""Charts of the clinic's screening over time."""

from dataclasses import asdict
from datetime import date, timedelta
from typing import Any

import streamlit as st

from funduscope.clinic.models import Period
from funduscope.locale import N_, _, long_date
from funduscope_ui.kiosk import parts
from funduscope_ui.kiosk.screens.camera_charts import show_camera_charts
from funduscope_ui.kiosk.tab import Tab

_CHARTS = {
    "visits": N_("Visits"),
    "referral_rate": N_("Referred before review"),
    "ungradable_rate": N_("With an eye that could not be judged"),
    "seen_in_time": N_("Referrals seen in time"),
    "agreement": N_("Clinician agreed with the model's outcome"),
    "confirmed": N_("Eye clinic agreed with the model"),
}
_BLUE = "#0b5c8a"


def show_trends(tab: Tab) -> None:
    daily = st.toggle(_("By day, for the last 30 days"))
    today = date.today()
    since = today - timedelta(days=29) if daily else date(today.year - 2, today.month, 1)
    _show_reach(tab, since if daily else today - timedelta(days=365))
    if periods := tab.clinic.trends(since, daily):
        rows = unbroken(periods, since if daily else None, today)
        columns = [*st.columns(3), *st.columns(3)]
        for column, (figure, title) in zip(columns, _CHARTS.items(), strict=True):
            with column:
                parts.show(parts.tag("b", _(title)))
                if any(row.get(figure) is not None for row in rows):
                    st.vega_lite_chart(spec=chart(rows, figure, _(title)), width="stretch")
                else:
                    parts.show(_("Nothing to count in this period."), kind="quiet")
    else:
        parts.show(_("No visits in this period."), kind="quiet")
    show_camera_charts(tab)


def _show_reach(tab: Tab, since: date) -> None:
    reach = tab.clinic.register.reach(since)
    lines = {
        _("Coverage: {share:.0%}. Screened since {day}: {some:,} of {all:,} eligible."): (
            reach.screened,
            reach.eligible,
        ),
        _("Uptake: {share:.0%}. Came since {day}: {some:,} of {all:,} invited."): (
            reach.came,
            reach.invited,
        ),
    }
    for line, (some, whole) in lines.items():
        if whole:
            parts.show(line.format(share=some / whole, some=some, all=whole, day=long_date(since)))


def unbroken(periods: list[Period], first_day: date | None, today: date) -> list[dict[str, Any]]:
    """A row for each day from `first_day`, or else for each month since screening began."""
    found = {period.start: asdict(period) for period in periods}
    first, width = first_day or date.fromisoformat(f"{min(found)}-01"), len(min(found))
    starts = {str(first + timedelta(n))[:width] for n in range((today - first).days + 1)}
    return [found.get(start, {"start": start, "visits": 0}) for start in sorted(starts | {*found})]


def chart(rows: list[dict[str, Any]], figure: str, title: str) -> dict[str, Any]:
    """Counts are bars. Shares are points on a full scale, so that 0% differs from no cases."""
    counts = figure == "visits"
    number = ",d" if counts else ".0%"
    bars = {"type": "bar", "width": {"band": min(0.8, len(rows) / 12)}}
    line = {
        "type": "line",
        "point": {"color": _BLUE, "size": 50},
        "invalid": "break-paths-show-domains",
    }
    return {
        "data": {"values": [{"start": row["start"], figure: row.get(figure)} for row in rows]},
        "mark": {"color": _BLUE, **(bars if counts else line)},
        "height": 180,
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
                "scale": {} if counts else {"domain": [0, 1]},
                "axis": {"format": number, "tickMinStep": 1 if counts else 0.01},
            },
            "tooltip": [
                {"field": "start", "title": _("Period")},
                {"field": figure, "title": title, "type": "quantitative", "format": number},
            ],
        },
    }
