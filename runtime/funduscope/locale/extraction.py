"""Find the messages in the source, to keep the shipped catalogues in step with it."""

import ast
from collections.abc import Iterator, Sequence
from pathlib import Path

from babel.messages import Catalog

from funduscope.locale.catalogue import key_of, parse, read_entries
from funduscope.locale.languages import IN_LETTER, SHIPPED, WHOLE, as_file, merged

_LETTER = "reports/letter.py"  # all its messages are the letter's, as are those in `L_`


def messages_in(folders: Sequence[Path], letter_only: bool = False) -> Catalog:
    found = Catalog()
    for path in sorted(path for folder in folders for path in folder.rglob("*.py")):
        for marker, message in _marked(path):
            if marker == "L_" or path.match(_LETTER):
                found.add(message, auto_comments=[IN_LETTER])
            elif not letter_only:
                found.add(message)
    return found


def _marked(path: Path) -> Iterator[tuple[str, str | tuple[str, ...]]]:
    """From the syntax tree, which also shows what is inside an f-string."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        match node:
            case ast.Call(ast.Name("_" | "N_" | "L_" as marker), [ast.Constant(str(message))]):
                yield marker, message
            case ast.Call(
                ast.Name("ngettext"), [ast.Constant(str(one)), ast.Constant(str(many)), _]
            ):
                yield "ngettext", (one, many)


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
