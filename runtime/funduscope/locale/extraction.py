"""Find the messages in the source, to keep the shipped catalogues in step with it."""

from collections.abc import Sequence
from pathlib import Path

from babel.messages import Catalog
from babel.messages.extract import extract_from_file

from funduscope.locale.catalogue import key_of, parse, read_entries
from funduscope.locale.languages import IN_LETTER, SHIPPED, WHOLE, as_file, merged

_LETTER = Path("reports", "letter.py")  # all its messages are the letter's, as are those in `L_`


def messages_in(folders: Sequence[Path], letter_only: bool = False) -> Catalog:
    found = Catalog()
    for path in sorted(path for folder in folders for path in folder.rglob("*.py")):
        usual = _marked(path, {"_": None, "N_": None, "ngettext": (1, 2)})
        marked = _marked(path, {"L_": None}) if "L_(" in path.read_text("utf-8") else []
        for message in (*usual, *marked):
            if message in marked or path.match(str(_LETTER)):
                found.add(message, auto_comments=[IN_LETTER])
            elif not letter_only:
                found.add(message)
    return found


def _marked(path: Path, keywords: dict[str, tuple[int, ...] | None]) -> list[str | tuple[str, ...]]:
    return [message for _line, message, *_rest in extract_from_file("python", path, keywords)]


def update_shipped(folders: Sequence[Path]) -> list[str]:
    """Add new messages and drop old ones. Returns a line for each that needs a translator."""
    whole, letter, lines = messages_in(folders), messages_in(folders, letter_only=True), []
    for path in sorted(SHIPPED.glob("*.po")):
        wanted = whole if path.stem == WHOLE else letter
        data = as_file(merged(path.stem, wanted, read_entries(path.name, path.read_bytes())))
        path.write_bytes(data)
        done = parse(path.name, data)
        missing = (
            key_of(entry) for entry in wanted if entry.id and key_of(entry) not in done.forms
        )
        lines += [*done.faults, *(f"{path.name}: {message}" for message in missing)]
    return lines
