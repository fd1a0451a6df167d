"""An invitation to screening, as a page and as a text message. The message names no disease."""

from dataclasses import dataclass
from datetime import date
from typing import Any

from funduscope.locale import L_, _, current_language, long_date
from funduscope.records.entry import Entry
from funduscope.records.patient import Patient
from funduscope.reports.typesetting import as_typed, page_data

TEXT_COLUMNS = ("patient", "name", "phone", "language", "message")

_DUE = L_("Your eye screening is due. Please come to the clinic.")
_MISSED = L_(
    "We invited you to eye screening, but have not seen you yet. Please come to the clinic."
)
_ADVICE = (
    L_(
        "Diabetes can harm your eyes before you notice anything. Photographs of your eyes can "
        "show this early, when treatment can protect your sight."
    ),
    L_("It takes a few minutes. Bring this letter, and your glasses if you wear them."),
    L_("Please tell us if an eye clinic already sees you, or if you do not want to be invited."),
)


@dataclass(frozen=True)
class Invitation:
    patient: Patient
    entry: Entry
    clinic: str
    clinic_phone: str
    reminder: bool


def page(each: Invitation) -> dict[str, Any]:
    """In the current language."""
    number = as_typed(each.clinic_phone, left_to_right=True)
    translation = _("This letter is a translation. If anything is unclear, please ask us.")
    content = {
        "title": _(L_("Invitation to eye screening")),
        "clinic": as_typed(each.clinic),
        "to": [*map(as_typed, (each.patient.name, each.entry.address, each.entry.village))],
        "id": (_("Patient ID"), as_typed(each.patient.id, left_to_right=True)),
        "headline": _(_MISSED if each.reminder else _DUE),
        "lines": [*(_(line) for line in _ADVICE), _questions(number)],
        "closing": [
            "" if current_language().partition("_")[0] == "en" else translation,
            long_date(date.today()),
        ],
    }
    return page_data(content)


def text_row(each: Invitation) -> list[str]:
    sender = f"{each.clinic}:" if each.clinic else ""
    words = (sender, _(_MISSED if each.reminder else _DUE), _questions(each.clinic_phone))
    who = (each.patient.id, each.patient.name, each.entry.phone)
    return [*who, current_language(), " ".join(filter(None, words))]


def _questions(number: str) -> str:
    return number and _("If you have a question, call us on {number}.").format(number=number)
