"""The programme's figures as tables with bars, as a page of their own, and as CSV."""

from collections.abc import Iterator, Mapping
from typing import Any

from markupsafe import Markup

from funduscope.clinical import Outcome
from funduscope.locale import N_, _, current_language
from funduscope.system.spreadsheet import csv_bytes

Json = Mapping[str, Any]

_LABELS = {
    "visits": N_("Visits"),
    "coverage": N_("Coverage"),
    "uptake": N_("Uptake"),
    "not_gradable": N_("With an eye that could not be judged"),
    "seen_in_time": N_("Referrals seen in time"),
    "days_to_grade": N_("Days to a final grade"),
    "days_to_tell": N_("Days until told of a change"),
    "sensitivity": N_("The model's sensitivity"),
    "specificity": N_("The model's specificity"),
    "agreement": N_("Agreed with the final grade"),
    "misses": N_("Referrals missed"),
    "seconds": N_("Seconds for a blind grade"),
}
_BREAKDOWNS = {"clinics": N_("By clinic"), "cameras": N_("By camera"), "graders": N_("By grader")}
_NO_SHARES = ("days_to_grade", "days_to_tell", "seconds")
_STYLE = Markup("""<style>
.programme { overflow-x: auto }
.programme table { border-collapse: collapse; margin-bottom: 1.5rem }
.programme :is(th, td) { padding: .3rem .7rem; border-bottom: 1px solid #dde3e8; text-align: start;
  vertical-align: top; min-width: 7rem; font-size: .9rem }
.programme small { display: block; color: #52616d }
.programme .bar { height: .45rem; background: #eef2f5; margin: .15rem 0 }
.programme .bar div { height: 100%; background: #0b5c8a; min-width: 2px }
</style>""")


def tables(report: Json) -> Markup:
    """A bar spans a share's interval, from 0 to 100%."""
    about = _(
        "Shares have 95% intervals, and days their quartiles. A count under five is hidden, as is "
        "any from which it could be worked out."
    )
    sections = [_STYLE, Markup("<p>{}</p>").format(about), _table(_("Everybody"), {"": report})]
    sections += (
        _table(_(title), report[name]) for name, title in _BREAKDOWNS.items() if report[name]
    )
    return Markup('<div class="programme">{}</div>').format(Markup().join(sections))


def page(report: Json) -> bytes:
    period = f"{report['since'] or '…'} – {report['until'] or '…'}"  # noqa: RUF001
    whole = Markup(
        '<!doctype html><html lang="{0}"><meta charset="utf-8"><title>{1}</title>'
        '<body style="font: 15px system-ui, sans-serif; margin: 2rem"><h1>{1}</h1><p>{2}</p>{3}'
    )
    language = current_language().replace("_", "-")
    return whole.format(language, _("The programme's report"), period, tables(report)).encode()


def csv(report: Json) -> bytes:
    groups = [("all", "", report)]
    groups += ((by, name, each) for by in _BREAKDOWNS for name, each in report[by].items())
    parts = ("value", "low", "high", "count", "of")
    rows = (
        (by, group, name, *(own.get(part) for part in parts))
        for by, group, figures in groups
        for name in _names(figures)
        for own in [figures[name] if isinstance(figures[name], dict) else {"value": figures[name]}]
    )
    return csv_bytes(("by", "group", "figure", *parts), rows)


def lines(report: Json) -> Iterator[tuple[str, list[str]]]:
    """For a terminal: each figure's label, and its value for everybody and for each clinic."""
    for name in _names(report):
        groups = (report, *report["clinics"].values())
        yield _label(name), [" ".join(_worded(name, each[name])).strip() for each in groups]


def _names(figures: Json) -> list[str]:
    return [name for name in figures if name in (*_LABELS, *Outcome)]


def _label(name: str) -> str:
    return _(_LABELS[name]) if name in _LABELS else Outcome(name).label


def _table(title: str, groups: Mapping[str, Json]) -> Markup:
    head = Markup().join(Markup("<th>{}</th>").format(name) for name in ("", *groups))
    rows = (
        Markup("<tr><th>{}</th>{}</tr>").format(
            _label(name), Markup().join(_cell(name, each[name]) for each in groups.values())
        )
        for name in _names(next(iter(groups.values())))
    )
    return Markup("<h3>{}</h3><table><tr>{}</tr>{}</table>").format(
        title, head, Markup().join(rows)
    )


def _cell(name: str, figure: Any) -> Markup:
    value, detail = _worded(name, figure)
    bar = Markup()
    if detail and name not in _NO_SHARES:
        shape = (
            '<div class="bar"><div style="margin-inline-start: {:.1%}; width: {:.1%}"></div></div>'
        )
        bar = Markup(shape).format(figure["low"], figure["high"] - figure["low"])
    return Markup("<td>{}{}<small>{}</small></td>").format(value, bar, detail)


def _worded(name: str, figure: Any) -> tuple[str, str]:
    if isinstance(figure, int):
        return f"{figure:,}", ""
    if not isinstance(figure, dict) or figure["value"] is None:
        return _("hidden") if figure == "hidden" else "-", ""
    form = "{:g}" if name in _NO_SHARES else "{:.1%}"
    ends = [form.format(figure[end]) for end in ("low", "high") if end in figure]
    return form.format(figure["value"]), f"({'–'.join(ends)}{'; ' * bool(ends)}n={figure['of']:,})"  # noqa: RUF001
