"""The day on which a photograph was taken, as files and their names write it."""

import re
from contextlib import suppress
from datetime import date

DAY = r"(?:19|20)\d\d[-_.: ]?(?:0[1-9]|1[0-2])[-_.: ]?(?:0[1-9]|[12]\d|3[01])"
"""Year first only: 03-04-2026 is March in one country and April in another."""

_RESET_CLOCK = 2000  # a camera that has lost the time starts again in this year, or before it


def parse_day(text: str) -> date | None:
    """The day that `text` starts with."""
    if found := re.match(DAY, text, re.ASCII):
        with suppress(ValueError):
            return date.fromisoformat(re.sub(r"\D", "", found[0]))
    return None


def day_taken(*texts: object) -> date | None:
    """The first of these days on which a photograph can have been taken."""
    days = (parse_day(str(text or "")) for text in texts)
    return next(
        (day for day in days if day and day.year > _RESET_CLOCK and day <= date.today()), None
    )
