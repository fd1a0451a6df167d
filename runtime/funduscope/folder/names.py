"""Read the patient and the eye from a file's name."""

import re
from dataclasses import dataclass

from funduscope.clinical import EYE_WORDS, Eye

# A word for an eye with no letter on either side: 10_left, 265_l1, RET002OD.
_EYE = re.compile(rf"(?<![^\W\d_])({'|'.join(EYE_WORDS)})(?![^\W\d_])", re.IGNORECASE)
_PLAIN_WORDS = {"left", "right", "od", "os"}  # the others are also initials and names: Le, R
_SEPARATORS = " _-.,(["
_FILLER = _SEPARATORS + ")]"
_TIME_AFTER_DATE = re.compile(
    r"((?<!\d)20\d\d[-_.]?[01]\d[-_.]?[0-3]\d)[ _T-]?[0-2]\d[-_.]?[0-5]\d[-_.]?[0-5]\d(?!\d)"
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
        """Whether what follows the eye could count its photographs: _1, (2), 03."""
        return re.fullmatch(r"0?\d", self.after, re.ASCII) is not None


def parse_name(stem: str) -> ParsedName:
    """Split a name around its eye. A date stays, as it tells visits apart; a time of day goes."""
    stem = _TIME_AFTER_DATE.sub(r"\1", stem)
    found = [match for match in _EYE.finditer(stem) if match[0].lower() in EYE_WORDS]
    plain = [match for match in found if match[0].lower() in _PLAIN_WORDS]
    candidates = plain or [match for match in found if not _inside_an_id(match)]
    if not candidates:
        return ParsedName(stem, None, "")
    if len({EYE_WORDS[match[0].lower()] for match in candidates}) > 1:
        raise AmbiguousEyeError
    before, after = stem[: candidates[0].start()], stem[candidates[-1].end() :]
    between = stem[candidates[0].end() : candidates[-1].start()].strip(_FILLER)
    before = "_".join(filter(None, (before.rstrip(_SEPARATORS), between)))
    return ParsedName(before, EYE_WORDS[candidates[0][0].lower()], after.strip(_FILLER))


def _inside_an_id(match: re.Match[str]) -> bool:
    """A letter that runs straight into a number belongs to it, as in 12R34 or R1234."""
    return re.match(r"[1-9]\d|\d{3}", match.string[match.end() :]) is not None
