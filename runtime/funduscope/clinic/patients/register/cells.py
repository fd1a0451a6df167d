"""A register's cells, as clinics write them. Each reader raises `ValueError` with what to write."""

import re
from datetime import date
from functools import cache, lru_cache

from babel import Locale

from funduscope.clinical import Status
from funduscope.datasets.days import is_day
from funduscope.locale import _
from funduscope.locale.conventions import conventions, normal_code
from funduscope.records.entry import Diabetes
from funduscope.records.patient import searchable

_STATUSES = {
    Status.ELIGIBLE: "eligible|active|alive|current|living",
    Status.EYE_CLINIC: "(under )?(an )?eye clinic",
    Status.OPTED_OUT: "opted out|opt out|declined|refused",
    Status.MOVED: "moved( away)?|transferred( out)?|left",
    Status.DIED: r"(died|dead|deceased|rip)\b.*",
}
_DIABETES = {
    Diabetes.TYPE_1: r"(dm ?)?(type ?|tipo ?|t)?(1|i|one)( ?(dm?|diabetes))?|iddm",
    Diabetes.TYPE_2: r"(dm ?)?(type ?|tipo ?|t)?(2|ii|two)( ?(dm?|diabetes))?|niddm",
    Diabetes.OTHER: "other|gestational|gdm|mody|lada|secondary",
}
_YES = r"y|yes|si|sim|oui|1|t|true|x|(19|20)\d\d"
_NO = "n|no|non|nao|none|f|false|alive|living|[0 /]+"
_ROUNDED = re.compile(r"\d([.,]\d+)?e\+\d+", re.IGNORECASE)
_KEPT_AS_TEXT = re.compile(r'="(.*)"|\'(.*)|(\d{4,})\.0')


def figures(cell: str) -> str:
    """An ID or a telephone number, without what keeps a spreadsheet from changing it."""
    if _ROUNDED.fullmatch(cell):
        raise ValueError(_("a spreadsheet has rounded it; make the column text, and type it again"))
    return "".join(found.groups("")) if (found := _KEPT_AS_TEXT.fullmatch(cell)) else cell


@lru_cache(1024)
def status(cell: str) -> Status:
    for each, words in _STATUSES.items():
        if re.fullmatch(words, _plain(cell)):
            return each
    raise ValueError(_("write eligible, eye clinic, opted out, moved away or died"))


@lru_cache(1024)
def has_died(cell: str) -> bool:
    if re.fullmatch(_NO, plain := _plain(cell).removesuffix(".0").rstrip(".")):
        return False
    if re.fullmatch(f"{_YES}|{_STATUSES[Status.DIED]}", plain) or is_day(cell):
        return True
    raise ValueError(_("write yes, no, or the day"))


@lru_cache(1024)
def diabetes(cell: str) -> Diabetes:
    for each, words in _DIABETES.items():
        if re.fullmatch(words, _plain(cell).removesuffix(".0")):
            return each
    raise ValueError(_("write 1, 2 or other"))


@lru_cache(1024)
def year(cell: str) -> int:
    found = re.findall(r"(?<!\d)(?:19|20)\d\d(?!\d)", searchable(cell))
    if len(found) != 1 or int(found[0]) > date.today().year:
        raise ValueError(_("write the year with four digits"))
    return int(found[0])


@lru_cache(1024)
def hba1c(cell: str) -> int:
    """In mmol/mol. Under 20, a bare number is a percentage."""
    if found := re.fullmatch(r"(\d+(?:[.,]\d+)?) ?(%|mmol/mol)?", searchable(cell)):
        value = float(found[1].replace(",", "."))
        if value < 0.2 and not found[2]:  # as a workbook holds a percentage
            value *= 100
        if found[2] == "%" or (value < 20 and not found[2]):
            value = (value - 2.15) * 10.929
        if 9 <= value <= 220:
            return round(value)
    raise ValueError(_("write it as in 7.5% or 58 mmol/mol"))


@cache
def language(cell: str) -> str:
    if code := _languages().get(searchable(cell)):
        return code
    if (code := normal_code(cell)) and conventions(code):
        return code
    raise ValueError(_("write its name in English, or its code, as in sw or pt_BR"))


@cache
def _languages() -> dict[str, str]:
    """By their names in the languages in which a register is likeliest to be kept."""
    names = (Locale(reader).languages for reader in ("zh", "hi", "ar", "pt", "fr", "es", "en"))
    pairs = ((searchable(name), code) for each in names for code, name in each.items())
    return {name: code for name, code in pairs if normal_code(code) == code} | {"kiswahili": "sw"}


def _plain(cell: str) -> str:
    return re.sub(r"[\s_-]+", " ", searchable(cell))
