"""Read the patient and the eye from a file's name."""

import re
from dataclasses import dataclass

from funduscope.clinical import EYE_WORDS, Eye


def _words(*words: str) -> re.Pattern[str]:
    """Any of these with no letter on either side, as in 10_left, 265_l1 and RET002OD."""
    return re.compile(rf"(?<![^\W\d_])(?:{'|'.join(words)})(?![^\W\d_])", re.IGNORECASE)


_EYE = _words(*EYE_WORDS)
_PLAIN_WORDS = {"left", "right", "od", "os"}  # the others are also initials and names: Le, R
_VIEW = _words("eye", "disc", "disk", "macula", "fovea", "field", "retake", "copy")
_NOBODY = _words("patient", "pat", "pt", "id", "case", "img", "image", "photo", "scan", "fundus")
_SEPARATORS = " _-.,(["
_FILLER = _SEPARATORS + ")]"
_DATE_AND_TIME = re.compile(
    r"(20\d\d[-_.]?[01]\d[-_.]?[0-3]\d)[ _T-][0-2]\d[-_.]?[0-5]\d[-_.]?[0-5]\d"
)


class AmbiguousEyeError(ValueError):
    """A name that mentions both eyes."""


@dataclass(frozen=True)
class ParsedName:
    before: str
    eye: Eye | None
    after: str

    @property
    def numbered(self) -> bool:
        """Whether what follows the eye could count its photographs: _1, (2), 003."""
        return re.fullmatch(r"0*\d", self.after, re.ASCII) is not None

    @property
    def anonymous(self) -> bool:
        """Whether nothing before the eye could name a patient."""
        return not _NOBODY.sub("", self.before).strip(_FILLER)


def parse_name(stem: str) -> ParsedName:
    """Split a name around its eye, dropping what only tells one visit's photographs apart."""
    found = [match for match in _EYE.finditer(stem) if match[0].lower() in EYE_WORDS]
    plain = [match for match in found if match[0].lower() in _PLAIN_WORDS]
    candidates = plain or [match for match in found if not _inside_an_id(match)]
    if not candidates:
        return ParsedName(stem, None, "")
    if len({EYE_WORDS[match[0].lower()] for match in candidates}) > 1:
        raise AmbiguousEyeError
    first, last = candidates[0], candidates[-1]
    between = stem[first.end() : last.start()].strip(_FILLER)
    before = "_".join(filter(None, (stem[: first.start()].rstrip(_SEPARATORS), between)))
    after = stem[last.end() :].strip(_FILLER)
    if re.fullmatch(r"0*\d?", view := _VIEW.sub("", after).strip(_FILLER)):
        after = view
    # With no ID in front, the time of day may be all that tells two patients apart.
    if (moment := _DATE_AND_TIME.fullmatch(after)) and re.search(r"\d", before):
        after = moment[1]
    return ParsedName(before, EYE_WORDS[first[0].lower()], after)


def _inside_an_id(match: re.Match[str]) -> bool:
    """A letter that runs straight into a number belongs to it, as in 12R34 or R1234."""
    return re.match(r"[1-9]\d|\d{3}", match.string[match.end() :]) is not None
