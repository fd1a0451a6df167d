"""Translation. What a nurse, clinician or patient reads goes through `_`, as whole sentences.

The language is that of the innermost `translated`, or else the process's default, or else English.
"""

import gettext
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import date

ENGLISH = gettext.NullTranslations()
_default = ENGLISH
_catalogue: ContextVar[gettext.NullTranslations | None] = ContextVar("catalogue", default=None)


@contextmanager
def translated(catalogue: gettext.NullTranslations) -> Iterator[None]:
    """Word everything from this catalogue, in the current thread only."""
    token = _catalogue.set(catalogue)
    try:
        yield
    finally:
        _catalogue.reset(token)


def set_default(catalogue: gettext.NullTranslations) -> None:
    """For a program that serves one clinic: every thread follows, whoever started it."""
    global _default
    _default = catalogue


def _current() -> gettext.NullTranslations:
    return _catalogue.get() or _default


def current_language() -> str:
    """Its code, as in "es" or "pt_BR"."""
    return _current().info().get("language", "en")


def _(message: str) -> str:
    return _current().gettext(message)


def N_(message: str) -> str:
    """Mark a message in a table or a constant. It goes through `_` when it is shown."""
    return message


def L_(message: str) -> str:
    """As `N_`, for a message of the patient's letter, which comes in more languages."""
    return message


def ngettext(singular: str, plural: str, count: int) -> str:
    return _current().ngettext(singular, plural, count)


def listed(names: Sequence[str], either: bool = False) -> str:
    """As in "a, b and c", or "a, b or c"."""
    if len(names) < 2:
        return "".join(names)
    pattern = _("{others} or {last}") if either else _("{others} and {last}")
    return pattern.format(others=_(", ").join(names[:-1]), last=names[-1])


def long_date(day: date) -> str:
    """As in "3 March 2025". The month is a word, so that nobody can take it for the day."""
    from babel.dates import format_date

    from funduscope.locale.conventions import conventions

    known = conventions(current_language())
    return format_date(day, "long", known) if known else f"{day:%Y-%m-%d}"


def month_and_year(day: date) -> str:
    """As in "March 2025"."""
    from babel.dates import format_skeleton

    from funduscope.locale.conventions import conventions

    known = conventions(current_language())
    return format_skeleton("yMMMM", day, locale=known) if known else f"{day:%Y-%m}"
