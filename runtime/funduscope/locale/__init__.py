"""Translation. What a nurse, clinician or patient reads goes through `_`, as whole sentences."""

import gettext
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

_ENGLISH = gettext.NullTranslations()
_catalogue = ContextVar("catalogue", default=_ENGLISH)


@contextmanager
def translated(catalogue: gettext.NullTranslations) -> Iterator[None]:
    """Word everything from this catalogue, in the current thread only."""
    token = _catalogue.set(catalogue)
    try:
        yield
    finally:
        _catalogue.reset(token)


def _(message: str) -> str:
    return _catalogue.get().gettext(message)


def N_(message: str) -> str:
    """Mark a message in a table or a constant. It goes through `_` when it is shown."""
    return message


def ngettext(singular: str, plural: str, count: int) -> str:
    return _catalogue.get().ngettext(singular, plural, count)


def listed(names: Sequence[str], either: bool = False) -> str:
    """As in "a, b and c", or "a, b or c"."""
    if len(names) < 2:
        return "".join(names)
    pattern = _("{others} or {last}") if either else _("{others} and {last}")
    return pattern.format(others=_(", ").join(names[:-1]), last=names[-1])
