"""The user's own account of how files are named, as in {patient}/{date}/*_{eye}.jpg."""

import re
from dataclasses import replace
from pathlib import PurePath

from funduscope.errors import FunduscopeError
from funduscope.pairing.clues import Clues
from funduscope.pairing.names import EYE, eye_of
from funduscope.photo.files.dates import DAY

_PIECE = re.compile(r"(\{[^{}]*\}|\*\*/|\*+|\?)")
_WILD = {"**/": "(?:[^/]+/)*", "*": "[^/]*?", "?": "[^/]"}
_FIELDS = {
    "patient": "[^/]+",
    "eye": EYE.pattern,
    "date": rf"{DAY}|\d\d?[-_.]\d\d?[-_.]\d{{2,4}}|\d{{8}}|\d{{6}}",
    "time": r"\d\d(?:[-_.:h]?\d\d){1,2}",
}


class Pattern:
    """It is matched against the end of a path, in any case. The extension may be left off."""

    def __init__(self, text: str) -> None:
        pieces = _PIECE.split(text.replace("\\", "/").removeprefix("./"))
        if "{patient}" not in pieces:
            raise FunduscopeError(f"{text}: a pattern needs {{patient}}, as in {{patient}}_{{eye}}")
        parts: list[str] = []
        for position, piece in enumerate(pieces):
            name = piece[1:-1]
            if position % 2 == 0:
                parts.append(re.escape(piece))
            elif not piece.startswith("{"):
                parts.append(_WILD.get(piece, _WILD["*"]))
            elif name not in _FIELDS:
                known = ", ".join(f"{{{each}}}" for each in _FIELDS)
                raise FunduscopeError(f"{text}: {piece} is unknown; use {known} and *")
            elif piece in pieces[:position]:
                parts.append(f"(?P={name})")
            else:
                # A name may hold a word for an eye, so it runs up to the last one.
                short = name == "patient" and pieces[position + 2 : position + 3] != ["{eye}"]
                parts.append(f"(?P<{name}>{_FIELDS[name]}{'?' * short})")
        self._regex = re.compile(rf"(?P<above>(?:[^/]+/)*?){''.join(parts)}", re.IGNORECASE)

    def read(self, path: PurePath, guessed: Clues) -> Clues | None:
        """None if the path does not fit. Without {eye}, the eye is found as usual."""
        forms = (path.parent / path.stem, path)
        found = next(filter(None, (self._regex.fullmatch(f.as_posix()) for f in forms)), None)
        if found is None:
            return None
        said = found.groupdict()
        clues = Clues(PurePath(said["above"]).parts, said["patient"], True, said.get("date", ""))
        if eye := eye_of(said.get("eye", "")):
            return replace(clues, eyes={"name": eye})
        return replace(clues, eyes=guessed.eyes, both_eyes=guessed.both_eyes)


def suggest(path: PurePath, clues: Clues, patient: str) -> str | None:
    """A pattern for paths like this one, which takes this part of it for the patient."""
    text = (path.parent / path.stem).as_posix()
    roles = {clues.date: "{date}", clues.eye_word: "{eye}", patient: "{patient}"}
    roles = {written: role for written, role in roles.items() if written}
    for written in sorted(roles, key=len, reverse=True):
        edge = r"\d" if written[0].isdigit() else r"[^\W\d_]"
        text = re.sub(rf"(?<!{edge}){re.escape(written)}(?!{edge})", roles[written], text, count=1)
    pieces = re.split(r"(\{patient\}|\{eye\}|\{date\}|/)", text)
    pieces[::2] = [re.sub(r"[^\W_](?:.*[^\W_])?", "*", piece) for piece in pieces[::2]]
    # Beside a field, a wildcard could take a part of it.
    text = re.sub(
        r"\}[ _.-]\*$", r"}*" if pieces[-2:-1] == ["{eye}"] else r"\g<0>", "".join(pieces)
    )
    found = Pattern(text).read(path, clues) if "{patient}" in text else None
    return text if found and found.prefix == patient else None
