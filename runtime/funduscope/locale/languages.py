"""The languages that there are: those shipped, and those in a clinic's own folder."""

import io
import logging
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

from babel.messages import Catalog
from babel.messages.pofile import write_po

from funduscope.errors import one_line
from funduscope.locale import _, current_language
from funduscope.locale.catalogue import (
    MAX_BYTES,
    Catalogue,
    CatalogueError,
    Translations,
    key_of,
    parse,
    read_entries,
)
from funduscope.locale.conventions import conventions, language_name, normal_code

log = logging.getLogger("funduscope")

SHIPPED = Path(__file__).with_name("catalogues")
FOLDER = "languages"  # a clinic's own, within its records folder
WHOLE = "es"  # the shipped catalogue that has every message
IN_LETTER = "In the patient's letter."  # the comment on such a message


@dataclass(frozen=True)
class Language:
    code: str
    missing_in_letter: int  # messages that stay in English
    missing_elsewhere: int
    for_kiosk: bool  # it translates more than the letter
    own: bool  # the clinic has a file for it

    @property
    def name(self) -> str:
        return language_name(self.code, current_language())


def translations(language: str, folder: Path | None = None) -> Translations:
    """The clinic's own file counts before the shipped one, and "pt_BR" falls back on "pt"."""
    code = normal_code(language) or ""
    codes = dict.fromkeys((code, code.partition("_")[0]))
    paths = [place / f"{each}.po" for each in codes for place in (folder, SHIPPED) if place]
    found = [_read(path) for path in paths if code and path.is_file()]
    usable = [each for each in found if isinstance(each, Catalogue)]
    refused = [each for each in found if isinstance(each, str)]
    if usable or "en" in codes:
        for line in (*refused, *(each.faults[0] for each in usable if each.faults)):
            _warn_once(line)
        return Translations(code, *usable)
    if refused:
        raise CatalogueError(refused[0])
    line = _("{language}: no such language; choose from {codes}")
    raise CatalogueError(line.format(language=language, codes=", ".join(_codes(folder))))


def from_file(path: Path) -> Translations:
    """A catalogue anywhere. As it was asked for by name, any fault in it is an error."""
    if (code := normal_code(path.stem)) is None:
        raise CatalogueError(misnamed(str(path)))
    if isinstance(own := _read(path), str):
        raise CatalogueError(own)
    if own.faults:
        raise CatalogueError(own.faults[0])
    shipped = _read(SHIPPED / f"{code.partition('_')[0]}.po")
    return Translations(code, own, *([] if isinstance(shipped, str) else [shipped]))


def available(folder: Path | None = None) -> list[Language]:
    """English first. A language whose only file cannot be read is left out: see `faults`."""
    return [describe(translations(code, folder), folder) for code in _codes(folder)]


def describe(found: Translations, folder: Path | None = None) -> Language:
    letter = {key_of(entry) for entry in _every_message() if IN_LETTER in entry.auto_comments}
    others = {key_of(entry) for entry in _every_message() if entry.id} - letter
    code = found.info()["language"]
    english = code.partition("_")[0] == "en"
    gaps = [0 if english else sum(not found.has(m) for m in part) for part in (letter, others)]
    own = folder is not None and (folder / f"{code}.po").is_file()
    return Language(code, gaps[0], gaps[1], gaps[1] < len(others), own)


def faults(folder: Path) -> list[str]:
    """A line for each of the clinic's files, and each translation in them, that is not used."""
    lines: list[str] = []
    for path in sorted(folder.glob("*.po")):
        if normal_code(path.stem) != path.stem:
            lines.append(misnamed(str(path)))
        else:
            lines += [found] if isinstance(found := _read(path), str) else found.faults
    return lines


def misnamed(name: str) -> str:
    return _("{name}: name it by its language's code, as in sw.po or pt_BR.po").format(name=name)


def template(language: str, folder: Path | None = None) -> bytes:
    """A file for a translator: every message, the letter's first, with what is translated."""
    if (code := normal_code(language)) is None:
        line = _("{language}: give a language's code, as in sw or pt_BR")
        raise CatalogueError(line.format(language=language))
    paths = [place / f"{code}.po" for place in (folder, SHIPPED) if place]
    existing = [read_entries(str(path), path.read_bytes()) for path in paths if path.is_file()]
    return as_file(merged(code, _every_message(), *existing))


def merged(code: str, messages: Catalog, *existing: Catalog) -> Catalog:
    """These messages, each with the first translation that there is of it."""
    result = Catalog(
        conventions(code) or code, project="Funduscope", header_comment="", fuzzy=False
    )
    if existing:
        result.header_comment = existing[0].header_comment
        result.mime_headers = [("Plural-Forms", existing[0].plural_forms)]
    for entry in sorted(messages, key=lambda m: (IN_LETTER not in m.auto_comments, key_of(m))):
        if entry.id:
            known = (each.get(entry.id) for each in existing)
            alike = (each for each in known if each and each.pluralizable == entry.pluralizable)
            old = next((each for each in alike if any(each.string or "")), None)
            string = old.string if old else None
            added = result.add(entry.id, string, auto_comments=entry.auto_comments)
            added.flags = {"fuzzy"} if old and old.fuzzy else set()
    return result


def as_file(entries: Catalog) -> bytes:
    """With only the header lines that matter: Babel's own hold dates and addresses to fill in."""
    header = {
        "Language": entries.locale_identifier,
        "Content-Type": "text/plain; charset=utf-8",
        "Plural-Forms": entries.plural_forms,
    }
    lines = [entries.header_comment, 'msgid ""', 'msgstr ""']
    lines += [f'"{name}: {value}\\n"' for name, value in header.items()]
    file = io.BytesIO()
    write_po(file, entries, width=0, omit_header=True)
    return "\n".join(filter(None, lines)).encode() + b"\n\n" + file.getvalue().rstrip() + b"\n"


def _codes(folder: Path | None) -> list[str]:
    own = folder.glob("*.po") if folder else ()
    usable = [p for p in own if normal_code(p.stem) == p.stem and isinstance(_read(p), Catalogue)]
    return ["en", *sorted({path.stem for path in (*SHIPPED.glob("*.po"), *usable)} - {"en"})]


@cache
def _every_message() -> Catalog:
    path = SHIPPED / f"{WHOLE}.po"
    return read_entries(str(path), path.read_bytes())


def _read(path: Path) -> Catalogue | str:
    """Or the line that says why it cannot be used. A file is read again once it has changed."""
    try:
        state = path.stat()
        return _read_version(path, state.st_mtime_ns, state.st_size)
    except OSError as error:
        return f"{path}: {one_line(error)}"


@lru_cache(64)
def _read_version(path: Path, modified: int, size: int) -> Catalogue | str:
    try:
        with path.open("rb") as file:
            return parse(str(path), file.read(MAX_BYTES + 1))
    except CatalogueError as error:
        return str(error)


@lru_cache(64)
def _warn_once(line: str) -> None:
    log.warning("%s", line)
