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

_COLUMNS = {
    "member": "coalesce(member, '')",
    "camera": "taken_with",
    "patient": "patient",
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
    schema = {name: pl.String if i < 4 else pl.Int32 for i, name in enumerate(_COLUMNS)}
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

    def reach(members: Iterable[str], among: pl.DataFrame) -> dict[str, _Part]:
        counts = [clinics[member][1] for member in members]
        invited = [n for each in counts for day, n in each.invited.items() if first <= day <= last]
        eligible = sum(each.eligible for each in counts)
        return {
            "coverage": _Part(min(eligible, among["patient"].n_unique()), eligible),
            "uptake": _Part(sum(came for _n, came in invited), sum(n for n, _came in invited)),
        }

    by_member, by_camera = (visits.partition_by(c, as_dict=True) for c in ("member", "camera"))
    by_clinic = {
        name: (own_visits := by_member.get((member,), visits.clear()), reach([member], own_visits))
        for member, (name, _counts) in clinics.items()
    }
    return {
        "since": since and str(since),
        "until": until and str(until),
        **_table({"": (visits, reach(clinics, visits))})[""],
        "clinics": _table(by_clinic),
        "cameras": _table(
            {name or _("Not known"): (each, {}) for (name,), each in by_camera.items()}
        ),
        "graders": _graders(db, values),
    }


def _table(groups: Mapping[str, tuple[pl.DataFrame, Mapping[str, _Part]]]) -> dict[str, Json]:
    parts = {
        (group, name): part
        for group, (visits, more) in groups.items()
        for name, part in {**more, **_parts(visits)}.items()
    }
    hidden, table = _hidden(parts), {}
    for group, (visits, _more) in sorted(groups.items()):
        table[group] = {
            "visits": len(visits),
            **{
                name: "hidden" if (own, name) in hidden else part.shown()
                for (own, name), part in parts.items()
                if own == group
            },
            **{
                name: _days(visits[name].drop_nulls()) for name in ("days_to_grade", "days_to_tell")
            },
            **_accuracy(visits),
        }
    return table


def _parts(visits: pl.DataFrame) -> dict[str, _Part]:
    flags = {name: visits[name] for name in ("not_gradable", "seen_in_time")}
    flags |= {outcome.value: visits["outcome"] == outcome.value for outcome in Outcome}
    return {name: _Part(int(each.sum()), each.count()) for name, each in flags.items()}


def _hidden(parts: Mapping[tuple[str, str], _Part]) -> set[tuple[str, str]]:
    """A lone small count could be worked out from its total, so the next smallest goes with it."""
    hidden, sums = {key for key, part in parts.items() if part.is_small}, defaultdict(list)
    for group, name in parts:
        sums["figure", name].append((group, name))
        sums["outcomes", group] += [(group, name)] * (name in tuple(Outcome))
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
            SELECT grader, seconds, first.outcome AS own, visits.outcome AS final,
            graded IS NOT NULL AND first.record NOT LIKE '%"manner":"arbitrated"%' AND EXISTS (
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
