"""Set a page with Typst, which shapes every script and lays out right-to-left text.

The templates are fixed. All text reaches them as JSON, so none of it is ever read as markup.
"""

import json
import re
import unicodedata
from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import typst

from funduscope.locale import L_, _, current_language
from funduscope.locale.conventions import is_right_to_left
from funduscope.reports import fonts

_TEMPLATES = Path(__file__).with_name("templates")
_LEFT_TO_RIGHT, _OWN_DIRECTION, _END = list(fonts.ISOLATES)
# Invisible, and able to reorder what follows them.
_DIRECTION_MARKS = re.compile("[\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]")
# After an Arabic word, 1961-04-23 would otherwise read 23-04-1961.
_FIGURES = re.compile(r"\b\d+(?:-\d+)+\b", re.ASCII)
_SPELT_OUT = L_(
    "A character that cannot be printed is shown by its code, in square brackets. "
    "Check the patient's name and ID."
)


def as_typed(text: str, left_to_right: bool = False) -> str:
    """A name or an ID, fenced so that it and the words around it cannot reorder each other."""
    text = _DIRECTION_MARKS.sub("", text)
    if not (text and (_has_right_to_left(text) or is_right_to_left(current_language()))):
        return text
    return f"{_LEFT_TO_RIGHT if left_to_right else _OWN_DIRECTION}{text}{_END}"


def _has_right_to_left(text: str) -> bool:
    return any(unicodedata.bidirectional(c) in ("R", "AL", "AN") for c in text)


def typeset(
    template: str, content: Mapping[str, Any], pictures: Mapping[str, bytes], made: datetime
) -> bytes:
    """One A4 page in the current language. The same arguments give the same bytes."""
    return _compile(template, page_data(content), pictures, made)


def typeset_pages(template: str, pages: Sequence[Mapping[str, Any]], made: datetime) -> bytes:
    """Each is from `page_data`, and may have a language of its own."""
    return _compile(template, {**pages[0], "pages": pages}, {}, made)


def page_data(content: Mapping[str, Any]) -> dict[str, Any]:
    """What can be printed of it, with how the current language is set."""
    language, spelt_out = current_language(), False

    def checked(value: Any) -> Any:
        nonlocal spelt_out
        if isinstance(value, Mapping):
            return {name: checked(each) for name, each in value.items()}
        if isinstance(value, list | tuple):
            return [checked(each) for each in value]
        if isinstance(value, str):
            value, spelt = fonts.printable(re.sub(r"[\t\r\n]+", " ", value))
            spelt_out |= spelt
            if is_right_to_left(language) and _has_right_to_left(value):
                value = _FIGURES.sub(rf"{_LEFT_TO_RIGHT}\g<0>{_END}", value)
        return value

    data: dict[str, Any] = checked(content)
    data["page"] = {
        "language": language.partition("_")[0],
        # A page that is still in English is not mirrored.
        "right_to_left": is_right_to_left(language) and _has_right_to_left(data["title"]),
        "fonts": fonts.families(language),
        "warning": checked(_(_SPELT_OUT)) if spelt_out else "",
    }
    return data


def _compile(
    template: str, data: Mapping[str, Any], pictures: Mapping[str, bytes], made: datetime
) -> bytes:
    files: Any = {  # Typst's type hints lack this documented form
        "main.typ": (_TEMPLATES / f"{template}.typ").read_bytes(),
        "common.typ": (_TEMPLATES / "common.typ").read_bytes(),
        "data.json": json.dumps(data).encode(),
        # Files in memory must be text, and no patient's photograph is to pass through the disk.
        **{name: json.dumps(list(jpeg)).encode() for name, jpeg in pictures.items()},
    }
    return typst.compile(files, font_paths=fonts.font_book(), timestamp=made)
