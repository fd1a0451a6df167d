"""The fonts that a PDF embeds, and what becomes of a character that none of them has.

No font of the computer's own is used, so a page is the same everywhere. docs/languages.md says
where each comes from.
"""

import unicodedata
from collections.abc import Iterator
from functools import cache
from importlib import resources
from pathlib import Path

import typst
from fontTools import ttLib

# The first that has a character sets it. DejaVu adds Armenian, Georgian and symbols.
_SCRIPTS = (
    *("Arabic", "Hebrew", "Devanagari", "Thai", "Tamil", "Ethiopic", "Bengali", "Gujarati"),
    *("Gurmukhi", "Kannada", "Khmer", "Lao", "Malayalam", "Myanmar", "Oriya", "Sinhala"),
    *("Telugu", "Thaana"),
)
_FAMILIES = ("Noto Sans", *(f"Noto Sans {script}" for script in _SCRIPTS))
_HAN_FORMS = {"ja": "JP", "ko": "KR", "zh_TW": "TC", "zh_Hant": "TC", "zh_HK": "HK"}
_JOINERS = "\N{ZERO WIDTH NON-JOINER}\N{ZERO WIDTH JOINER}"  # they change how letters are shaped
ISOLATES = "\N{LEFT-TO-RIGHT ISOLATE}\N{FIRST STRONG ISOLATE}\N{POP DIRECTIONAL ISOLATE}"


def families(language: str) -> list[str]:
    return [*_FAMILIES, f"Noto Sans CJK {_HAN_FORMS.get(language, 'SC')}", "DejaVu Sans"]


@cache
def _folders() -> list[Path]:
    cjk, matplotlib = (Path(str(resources.files(p))) for p in ("noto_cjk_sans_otc", "matplotlib"))
    return [Path(__file__).with_name("typefaces"), cjk, matplotlib / "mpl-data" / "fonts" / "ttf"]


@cache
def font_book() -> typst.Fonts:
    return typst.Fonts(False, False, _folders())


@cache
def _characters(family: str) -> frozenset[str]:
    """Those that it has in both the weights that the pages use."""
    found = []
    for font in font_book().fonts():
        if (font.family, font.style) == (family, "normal") and font.weight in (400, 700):
            with ttLib.TTFont(font.path, fontNumber=font.index, lazy=True) as file:
                found.append(frozenset(map(chr, file.getBestCmap())))
    return frozenset.intersection(*found)


def printable(text: str) -> tuple[str, bool]:
    """The text with what no font has spelt out, as in [U+1F600], and whether there was any."""
    pieces, spelt = [], False
    for cluster in _clusters(text):
        if _is_covered(cluster):
            pieces.append(cluster)
        else:
            base = cluster[0] if _is_covered(cluster[0]) else ""
            pieces += [base, *(f"[U+{ord(c):04X}]" for c in cluster[len(base) :])]
            spelt = True
    return "".join(pieces), spelt


def _clusters(text: str) -> Iterator[str]:
    """A letter with its marks, which one font must set together."""
    cluster = ""
    for character in text:
        if cluster and not (unicodedata.category(character)[0] == "M" or character in _JOINERS):
            yield cluster
            cluster = ""
        cluster += character
    yield from filter(None, [cluster])


def _is_covered(cluster: str) -> bool:
    inked = {c for c in cluster if c not in _JOINERS + ISOLATES and not _is_variant(c)}
    if any(unicodedata.category(c) in ("Cc", "Cn", "Co", "Cs", "Zl", "Zp") for c in inked):
        return False  # a font may have a glyph there, but it is nobody's letter
    return any(inked <= _characters(family) for family in families("en"))


def _is_variant(character: str) -> bool:
    """It asks for another form of the same character, and has no glyph."""
    return "VARIATION SELECTOR" in unicodedata.name(character, "")
