"""One catalogue file, in gettext's PO format. Only what is safe to use is taken from it."""

import gettext
import io
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from string import Formatter

from babel.messages import Catalog, Message
from babel.messages.pofile import PoFileError, read_po

from funduscope.errors import FunduscopeError, one_line
from funduscope.locale import _

MAX_BYTES = 2_000_000  # twenty times a whole catalogue
_COUNTS_TRIED = range(1000)


class CatalogueError(FunduscopeError):
    """A language that nothing translates into, or a file that is no catalogue."""


@dataclass(frozen=True)
class Catalogue:
    forms: Mapping[str, tuple[str, ...]]  # by English message: one, or one for each plural form
    form_of: Callable[[int], int]
    faults: tuple[str, ...]  # a line for each translation that was left out


def parse(name: str, data: bytes) -> Catalogue:
    entries = read_entries(name, data)
    form_of, forms, faults = _plural_rule(name, entries), {}, []
    for entry in entries:
        given = _as_tuple(entry.string or "")
        if not entry.id or entry.fuzzy or not all(text.strip() for text in given):
            continue
        english = _as_tuple(entry.id)
        if all(_placeholders(text) == _placeholders(english[0]) for text in given):
            forms[english[0]] = given
        else:
            fault = _('{name}, line {line}: the placeholders differ from those of "{message}"')
            faults.append(fault.format(name=name, line=entry.lineno, message=english[0]))
    return Catalogue(forms, form_of, tuple(faults))


def read_entries(name: str, data: bytes) -> Catalog:
    if len(data) > MAX_BYTES:
        raise _refused(name, _("it is too large"))
    try:
        entries = read_po(io.StringIO(data.decode("utf-8-sig"), None), abort_invalid=True)
    except UnicodeError as error:
        raise _refused(name, _("save it as UTF-8")) from error
    except PoFileError as error:
        raise _refused(name, _("see line {line}").format(line=error.lineno + 1)) from error
    except (ValueError, LookupError) as error:  # Babel's own, for a header that it cannot read
        raise _refused(name, one_line(error)) from error
    if not len(entries):
        raise _refused(name, _("it holds no messages"))
    return entries


def key_of(entry: Message) -> str:
    return _as_tuple(entry.id)[0]


def _refused(name: str, cause: str) -> CatalogueError:
    line = _("{name}: not a catalogue in PO format: {cause}")
    return CatalogueError(line.format(name=name, cause=cause))


def _as_tuple(texts: str | tuple[str, ...] | list[str]) -> tuple[str, ...]:
    return (texts,) if isinstance(texts, str) else tuple(texts)


def _placeholders(text: str) -> set[tuple[str | None, ...]] | None:
    """With each one's format, as any change there could fail too. None if a brace is astray."""
    try:
        return {field[1:] for field in Formatter().parse(text) if field[1] is not None}
    except ValueError:
        return None


def _plural_rule(name: str, entries: Catalog) -> Callable[[int], int]:
    try:
        rule = gettext.c2py(entries.plural_expr)
        if all(0 <= rule(count) < entries.num_plurals for count in _COUNTS_TRIED):
            return rule
    except (ValueError, ArithmeticError):
        pass
    raise _refused(name, _("its Plural-Forms line is wrong"))


class Translations(gettext.NullTranslations):
    """A language's catalogues. The first that has a message counts, and English comes last."""

    def __init__(self, code: str, *catalogues: Catalogue) -> None:
        super().__init__()
        self._code, self._catalogues = code, catalogues

    def info(self) -> dict[str, str]:
        return {"language": self._code}

    def has(self, message: str) -> bool:
        return any(message in catalogue.forms for catalogue in self._catalogues)

    def gettext(self, message: str) -> str:
        return next((c.forms[message][0] for c in self._catalogues if message in c.forms), message)

    def ngettext(self, msgid1: str, msgid2: str, n: int) -> str:
        for catalogue in self._catalogues:
            forms, form = catalogue.forms.get(msgid1, ()), catalogue.form_of(n)
            if 0 <= form < len(forms):
                return forms[form]
        return msgid1 if n == 1 else msgid2
