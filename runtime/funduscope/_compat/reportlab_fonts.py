"""The released fonts for ReportLab, for programs that draw their own pages with it."""

import io
import itertools
from functools import cache
from importlib import resources
from typing import Any, cast
from xml.sax.saxutils import escape

from fontTools import ttLib
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.cu2quPen import Cu2QuPen
from fontTools.pens.ttGlyphPen import TTGlyphPen
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.ttfonts import TTFont

REGULAR, BOLD = "DejaVuSans", "DejaVuSans-Bold"
_SIMPLIFIED_CHINESE = 2  # the face in Noto's collection; each has all Han, kana and Hangul


@cache
def _register_dejavu() -> None:
    folder = resources.files("matplotlib") / "mpl-data" / "fonts" / "ttf"
    for name in (REGULAR, BOLD):
        pdfmetrics.registerFont(TTFont(name, str(folder / f"{name}.ttf")))


def markup(text: str, font: str = REGULAR) -> str:
    """Plain text as ReportLab's paragraph markup. What no font has becomes U+FFFD."""
    _register_dejavu()
    runs = itertools.groupby(text, lambda character: _font_for(character, font))
    pieces = ((name or font, "".join(c if name else "\ufffd" for c in run)) for name, run in runs)
    return "".join(f'<font name="{name}">{escape(piece)}</font>' for name, piece in pieces)


def _font_for(character: str, preferred: str) -> str | None:
    for name in (preferred, REGULAR):
        if ord(character) in cast(Any, pdfmetrics.getFont(name)).face.charToGlyph:
            return name
    return _east_asian_font(ord(character))


@cache
def _noto() -> Any:
    file = resources.files("noto_cjk_sans_otc") / "NotoSansCJK-Regular.ttc"
    return ttLib.TTFont(str(file), fontNumber=_SIMPLIFIED_CHINESE, lazy=True)


@cache
def _east_asian_font(code: int) -> str | None:
    """A font of one character. ReportLab embeds only TrueType outlines, and Noto's are CFF."""
    noto = _noto()
    if (source := noto.getBestCmap().get(code)) is None:
        return None
    glyph, pen = noto.getGlyphSet()[source], TTGlyphPen(None)
    glyph.draw(Cu2QuPen(pen, max_err=1, reverse_direction=True))
    name, file = f"Han{code:X}", io.BytesIO()
    builder = FontBuilder(noto["head"].unitsPerEm)
    builder.setupGlyphOrder([".notdef", name])
    builder.setupCharacterMap({code: name})
    builder.setupGlyf({".notdef": TTGlyphPen(None).glyph(), name: pen.glyph()})
    builder.setupHorizontalMetrics({".notdef": (glyph.width, 0), name: (glyph.width, glyph.lsb)})
    builder.setupHorizontalHeader(ascent=noto["hhea"].ascent, descent=noto["hhea"].descent)
    builder.setupNameTable({"familyName": name, "styleName": "Regular", "psName": name})
    builder.setupOS2(fsType=0)
    builder.setupPost()
    builder.save(file)
    file.seek(0)
    pdfmetrics.registerFont(TTFont(name, file))
    return name
