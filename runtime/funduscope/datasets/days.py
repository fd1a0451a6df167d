"""Read a column of dates. 03/04/1961 is March or April, so the whole column must say which."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import date
from functools import lru_cache

from babel.dates import get_month_names

from funduscope.errors import DataError
from funduscope.photo.files.identity import folded

_ORDERS = ("ymd", "dmy", "mdy")
_MONTHS = [name.lower() for name in get_month_names("wide", locale="en").values()]
_TIME = re.compile(r"[ T]\d\d?:\d\d.*")


def read_days(cells: Mapping[int, str], hint: str = "") -> dict[int, date]:
    """By row. `hint` is the column's heading and unit, which may give the order, as dd/mm/yyyy."""
    readings = {row: _readings(cell) for row, cell in cells.items()}
    for row, found in readings.items():
        if not found:
            raise DataError(f"row {row}: {cells[row]} is no date; write it as in 1961-04-23")
    local = {row: found for row, found in readings.items() if "ymd" not in found}
    orders = set(_ORDERS[1:]).intersection(*local.values())
    if not orders:
        first, second = (
            next(r for r, found in local.items() if o not in found) for o in _ORDERS[1:]
        )
        raise DataError(
            f"rows {first} and {second}: {cells[first]} has the month first, but {cells[second]} "
            "the day; write them as in 1961-04-23"
        )
    if said := re.search(r"(dd|mm)[\W_]*(?:mm|dd)[\W_]*yy", hint.lower()):
        orders = orders & {"dmy" if said[1] == "dd" else "mdy"} or orders
    for row, found in local.items():
        if len({found[order] for order in orders}) > 1:
            raise DataError(
                f"row {row}: {cells[row]} could have the day or the month first; add (dd/mm/yyyy) "
                "or (mm/dd/yyyy) to the column's heading, or write it as in 1961-04-23"
            )
    return {row: found.get("ymd") or found[min(orders)] for row, found in readings.items()}


def is_day(cell: str) -> bool:
    return bool(_readings(cell))


@lru_cache(2**16)
def _readings(cell: str) -> dict[str, date]:
    """By order. A year takes four digits, since 61 could be in either century."""
    text = _TIME.sub("", folded(cell).upper()).lower()
    parts = re.findall(r"\d+|[^\W\d_]+", re.sub(r"(?<=\d)(st|nd|rd|th)\b|[年月日]", " ", text))
    if len(parts) == 1 and len(text) == 8:
        parts = [text[:4], text[4:6], text[6:]]
    found = {}
    for order in _ORDERS if len(parts) == 3 else ():
        year, month, day = (parts[order.index(letter)] for letter in "ymd")
        named = [
            n for n, name in enumerate(_MONTHS, 1) if len(month) > 2 and name.startswith(month)
        ]
        with suppress(ValueError, OverflowError):
            if len(year) == 4:
                found[order] = date(int(year), named[0] if named else int(month), int(day))
                if named:
                    return {"ymd": found[order]}
    return found
