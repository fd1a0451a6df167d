"""A language's code, name and direction, as the Unicode CLDR gives them."""

import re
from functools import cache

from babel import Locale, UnknownLocaleError

_CODE = re.compile(r"([a-z]{2,3})(?:[-_]([a-z]{4}))?(?:[-_]([a-z]{2}|\d{3}))?", re.ASCII)


def normal_code(text: str) -> str | None:
    """As in "pt_BR" for "pt-br". None if it is not shaped like a language's code."""
    if not (parts := _CODE.fullmatch(text.strip().lower())):
        return None
    language, script, region = parts.groups("")
    return "_".join(filter(None, (language, script.title(), region.upper())))


@cache
def conventions(code: str) -> Locale | None:
    """None for a language that the CLDR lacks. Our English is British: the day comes first."""
    for candidate in ("en_GB" if code == "en" else code, code.partition("_")[0]):
        try:
            return Locale.parse(candidate)
        except (UnknownLocaleError, ValueError):
            continue
    return None


def is_right_to_left(code: str) -> bool:
    return (known := conventions(code)) is not None and known.text_direction == "rtl"


def language_name(code: str, reader: str) -> str:
    """In the reader's language and in its own, as in "Spanish · español"."""
    if (known := conventions(code)) is None:
        return code
    name = known.get_display_name if "_" in code else known.get_language_name
    names = (name(conventions(reader) or "en"), name(known))
    shown = dict.fromkeys(each[0].upper() + each[1:] for each in names if each)
    return " · ".join(shown) or code
