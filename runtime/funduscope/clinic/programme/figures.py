"""The programme's figures, by clinic, camera and grader. Counts that could identify are hidden."""

import json
import sqlite3
import statistics
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any

import polars as pl

from funduscope.clinic.programme import at_clinic
from funduscope.clinic.programme.states import Counts
from funduscope.clinic.settings import read_settings
from funduscope.clinic.visits.archive import Stratum
from funduscope.clinic.visits.history import IN_TIME
from funduscope.clinical import Outcome
from funduscope.evaluation.proportions import Count, Ratio, exact
from funduscope.locale import _

FEWEST = 5
Json = dict[str, Any]
Group = tuple[str, str]
"""A breakdown, and a name in it."""

_ALL, _BREAKDOWNS = ("", ""), ("clinics", "cameras")
_COLUMNS = {
    "member": "coalesce(member, '')",
    "camera": "taken_with",
    "outcome": "outcome",
    "not_gradable": "ungradable",
    "seen_in_time": IN_TIME,
    "days_to_grade": "CAST(julianday(graded) - julianday(photographed) AS INTEGER)",
    "days_to_tell": "CAST(julianday(told) - julianday(photographed) AS INTEGER)",
    "stratum": "stratum",
    "reference": "reference",
}
_PERIOD = "+photographed BETWEEN :since AND :until"


@dataclass(frozen=True)
class _Part:
    hits: int
    among: int

    @property
    def is_small(self) -> bool:
        return any(0 < count < FEWEST for count in (self.hits, self.among - self.hits))

    def shown(self) -> Json | None:
        counts = {"count": self.hits, "of": self.among}
        return counts | exact(self.hits, self.among).to_dict() if self.among else None


def figures(db: sqlite3.Connection, since: date | None, until: date | None) -> Json:
    first, last = since or date.min, until or date.max
    values = {"since": str(first), "until": str(last), "today": str(date.today())}
    rows = db.cursor()
    rows.row_factory = None
    rows.execute(f"SELECT {', '.join(_COLUMNS.values())} FROM visits WHERE {_PERIOD}", values)
    schema = {name: pl.String if i < 3 else pl.Int32 for i, name in enumerate(_COLUMNS)}
    visits = pl.DataFrame(rows.fetchall(), schema, orient="row")
    clinics = {
        member: (name, Counts.model_validate_json(counts or "{}"))
        for member, name, counts in db.execute(
            "SELECT id, name, counts FROM peers WHERE NOT is_centre"
        )
    }
    if (own := at_clinic.counts(db)).eligible or not clinics or (visits["member"] == "").any():
        name = read_settings(db).clinic_name or _("This clinic")
        clinics[""] = (name + " *" * any(name == each for each, _counts in clinics.values()), own)

    def reach(members: Iterable[str]) -> dict[str, _Part]:
        counts, months = [clinics[each][1] for each in members], (str(first)[:7], str(last)[:7])
        invited = [n for each in counts for day, n in each.invited.items() if first <= day <= last]
        screened = (row for each in counts for row in each.screened)
        people = sum(n for before, own, n in screened if before < months[0] <= own <= months[1])
        return {
            "coverage": _Part(people, sum(each.eligible for each in counts)),
            "uptake": _Part(sum(came for _n, came in invited), sum(n for n, _came in invited)),
        }

    groups, parts = {_ALL: visits}, {_ALL: reach(clinics)}
    by_member, by_camera = (visits.partition_by(c, as_dict=True) for c in ("member", "camera"))
    for member, (name, _counts) in clinics.items():
        groups["clinics", name] = by_member.get((member,), visits.clear())
        parts["clinics", name] = reach([member])
    groups |= {("cameras", name or _("Not known")): each for (name,), each in by_camera.items()}
    table = _table(groups, parts)
    return {
        "since": since and str(since),
        "until": until and str(until),
        **table[_ALL],
        **{by: {g[1]: each for g, each in table.items() if g[0] == by} for by in _BREAKDOWNS},
        "graders": _graders(db, values),
    }


def _table(
    groups: Mapping[Group, pl.DataFrame], more: Mapping[Group, Mapping[str, _Part]]
) -> dict[Group, Json]:
    parts = {
        (group, name): part
        for group, visits in groups.items()
        for name, part in {**more.get(group, {}), **_parts(visits)}.items()
    }
    hidden = _hidden(parts)
    table: dict[Group, Json] = {group: {"visits": len(groups[group])} for group in sorted(groups)}
    for (group, name), part in parts.items():
        table[group][name] = "hidden" if (group, name) in hidden else part.shown()
    for group, visits in groups.items():
        days = {
            name: _days(visits[name].drop_nulls()) for name in ("days_to_grade", "days_to_tell")
        }
        table[group] |= days | _accuracy(visits)
    return table


def _parts(visits: pl.DataFrame) -> dict[str, _Part]:
    flags = {name: visits[name] for name in ("not_gradable", "seen_in_time")}
    flags |= {outcome.value: visits["outcome"] == outcome.value for outcome in Outcome}
    return {name: _Part(int(each.sum()), each.count()) for name, each in flags.items()}


def _hidden(parts: Mapping[tuple[Group, str], _Part]) -> set[tuple[Group, str]]:
    """A lone small count could be worked out from its total, so the next smallest goes with it."""
    hidden, sums = {key for key, part in parts.items() if part.is_small}, defaultdict(list)
    for group, name in parts:
        for by in _BREAKDOWNS if group == _ALL else group[:1]:
            sums[by, name, ""].append((group, name))
        sums["outcomes", *group] += [(group, name)] * (name in tuple(Outcome))
    while lone := [keys for keys in sums.values() if len(hidden & {*keys}) == 1 < len(keys)]:
        rest = (key for key in lone[0] if key not in hidden)
        hidden.add(min(rest, key=lambda key: (not parts[key].hits, parts[key].hits)))
    return hidden


def _days(days: pl.Series) -> Json | str | None:
    if len(days) < FEWEST:
        return "hidden" if len(days) else None
    quartiles = {"value": 0.5, "low": 0.25, "high": 0.75}
    return {"of": len(days)} | {name: days.quantile(at) for name, at in quartiles.items()}


def _accuracy(visits: pl.DataFrame) -> Json:
    """Of the cleared, only the random sample is graded, so it stands for them all."""

    def count(ill: bool, stratum: Stratum, *stands_for: Stratum) -> Count:
        graded = visits.filter(pl.col("stratum") == stratum.value)["reference"].drop_nulls()
        size = visits["stratum"].is_in([each.value for each in (stratum, *stands_for)]).sum()
        return Count(int((graded == int(ill)).sum()), len(graded), int(size))

    found: Json = {}
    for name, ill in (("sensitivity", True), ("specificity", False)):
        flagged = [count(ill, Stratum.REFERRED)]
        clear = [
            count(ill, Stratum.CLEAR_BUT_REVIEWED),
            count(ill, Stratum.SAMPLED, Stratum.NOT_SAMPLED),
        ]
        graded = int(sum(each.found for each in flagged + clear))
        share = (Ratio(flagged, clear) if ill else Ratio(clear, flagged)).share
        small = "hidden" if graded else None
        found[name] = {"of": graded} | share.to_dict() if graded >= FEWEST else small
    return found


def _graders(db: sqlite3.Connection, values: Mapping[str, str]) -> dict[str, Json]:
    """By login. Agreement and misses count only visits that somebody else signed too."""
    rows = db.execute(
        f"""SELECT login, count(*), count(*) FILTER (WHERE compared),
        count(*) FILTER (WHERE compared AND own = final),
        count(*) FILTER (WHERE compared AND final LIKE 'refer%'),
        count(*) FILTER (WHERE compared AND final LIKE 'refer%' AND own = 'no_referral'),
        json_group_array(seconds) FILTER (WHERE seconds IS NOT NULL) FROM (
            SELECT grader, seconds, first.outcome AS own, final,
            final IS NOT NULL AND first.record NOT LIKE '%"manner":"arbitrated"%' AND EXISTS (
                SELECT 1 FROM opinions WHERE visit = first.visit AND grader != first.grader
            ) AS compared
            FROM opinions AS first CROSS JOIN visits ON id = visit WHERE {_PERIOD} AND NOT EXISTS (
                SELECT 1 FROM opinions
                WHERE visit = first.visit AND grader = first.grader AND number < first.number
            )
        ) JOIN accounts ON id = grader GROUP BY login""",
        values,
    )
    return {
        login: {
            "visits": visits,
            "agreement": _Part(agreed, compared).shown(),
            "misses": _Part(missed, ill).shown(),
            "seconds": _pace(json.loads(seconds)),
        }
        for login, visits, compared, agreed, ill, missed, seconds in rows
    }


def _pace(seconds: list[float]) -> Json | None:
    return {"of": len(seconds), "value": round(statistics.median(seconds))} if seconds else None
