"""Whether two descriptions are of one person: the one check for files, folders and the kiosk."""

import re
import unicodedata
from dataclasses import dataclass
from datetime import date

from anyascii import anyascii

from funduscope.photo.files.dates import parse_day

_BLANK = "\N{COMBINING GRAPHEME JOINER}\N{HANGUL CHOSEONG FILLER}\N{HANGUL JUNGSEONG FILLER}"
_NO_BIRTH_DATE = {date(1900, 1, 1), date(1901, 1, 1), date(1899, 12, 30), date(1899, 12, 31)}


@dataclass(frozen=True)
class Identity:
    """Whatever is not known is empty, and agrees with anything."""

    id: str = ""
    issuer: str = ""  # an ID is unique only among its issuer's
    name: str = ""
    birth_date: date | None = None
    sex: str = ""  # F, M or O


def birth_date(text: str) -> date | None:
    """None for what systems write when they do not know it."""
    day = parse_day(text)
    return day if day and day not in _NO_BIRTH_DATE and day <= date.today() else None


def spoken_name(dicom_name: str) -> str:
    """Family^Given^Middle in its usual order. After each = is the same name in another script."""
    family, *given = next(filter(None, dicom_name.split("=")), "").split("^")[:3]
    east_asian = any(unicodedata.east_asian_width(letter) in "WH" for letter in family)
    return " ".join(" ".join([family, *given] if east_asian else [*given, family]).split())


def folded(text: str) -> str:
    """Without case, width, invisible marks or the spaces around it, and with plain digits."""
    if not text.isascii():
        text = "".join(map(_plain_sign, unicodedata.normalize("NFKC", text)))
    return " ".join(text.casefold().split())


def _plain_sign(sign: str) -> str:
    kind = unicodedata.category(sign)
    if kind == "Cf" or sign in _BLANK or "VARIATION SELECTOR" in unicodedata.name(sign, ""):
        return ""
    if kind == "Nd":
        return str(unicodedata.digit(sign))
    return "-" if kind == "Pd" or sign == "\N{MINUS SIGN}" else sign


def name_words(name: str) -> list[str]:
    """Without case, accents and apostrophes. Other scripts than Latin keep their letters."""
    letters = unicodedata.normalize("NFKD", re.sub("['`\u00b4\u2019\u02bc]", "", folded(name)))
    if not letters.isascii():
        bare = (c for c in letters if not unicodedata.combining(c))
        letters = "".join(anyascii(c) if _is_latin(c) else c for c in bare)
    return re.findall(r"[^\W_]+", letters.lower())


def difference(a: Identity, b: Identity) -> str | None:
    """The detail by which these are two people, if there is one."""
    for detail, own, other in (("ID", a.id, b.id), ("issuer", a.issuer, b.issuer)):
        if own and other and folded(own) != folded(other):
            return detail
    born = {a.birth_date, b.birth_date}
    if not born & {None, *_NO_BIRTH_DATE}:
        if len(born) > 1:
            return "birth date"
        if is_unique(a.id) and b.id:
            return None  # two identifiers agree, and a name may change, or be in another script
    return None if same_name(a.name, b.name) else "name"


def in_doubt(a: Identity, b: Identity) -> bool:
    """Whether both the name and the sex differ, as when a record was picked by mistake."""
    return bool(a.sex and b.sex) and a.sex != b.sex and not same_name(a.name, b.name)


def is_unique(patient_id: str) -> bool:
    """An ID such as ANON or 0000 may be shared."""
    return any(c.isdigit() and c != "0" for c in patient_id)


def same_name(a: str, b: str) -> bool:
    """One may lack a middle name, order or space its words otherwise, or write UE for an umlaut."""
    one, two = (
        [re.sub("(?<=[aou])e|(?<=a)a", "", word) for word in name_words(name)] for name in (a, b)
    )
    return {*one} <= {*two} or {*two} <= {*one} or "".join(one) == "".join(two)


def _is_latin(letter: str) -> bool:
    return unicodedata.name(letter, "").startswith("LATIN")
