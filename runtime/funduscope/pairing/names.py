"""Find the eye in a file's name, and know the words that name no patient."""

import re
from dataclasses import dataclass

from funduscope.clinical import EYE_WORDS, Eye

FILLER = " _-.,([)]"


def any_word(*words: str) -> re.Pattern[str]:
    """Any of these with no letter on either side, as in 10_left, 265_l1 and RET002OD."""
    return re.compile(rf"(?<![^\W\d_])(?:{'|'.join(words)})(?![^\W\d_])", re.IGNORECASE)


EYE = any_word(rf"(?:eye|ojo|olho|oeil)?(?:{'|'.join(EYE_WORDS)})(?:eye)?")
VIEW = any_word(
    *("eye", "ojo", "olho", "oeil", "colou?r", "field", "retake", "repeat", "copy", "extra"),
    *("dis[ck]", "optic", "onh", "macular?", "fovea", "cent(?:re|er|ral|red|ered)", "posterior"),
    *("nasal", "temporal", "superior", "inferior", "peripher(?:y|al)", "pole"),
    *("red-?free", "infrared", "faf"),
)
"""What tells one visit's photographs apart."""
PICTURE = any_word(
    *("im", "img", "image", "photo", "pic", "scan", "fundus", "retina", "dsc[nf]?", "capture"),
    *("cam", "camera", "topcon", "canon", "nidek", "zeiss", "kowa", "optomed", "remidio"),
    *(r"(?:trc|nw|cr|cx|afc|nfc|visucam|nonmyd)[-_ ]?(?:nw)?[1-9]\d{0,2}(?!\d)(?:s|dx|af|plus)?",),
    *("trc", "drs", "drsplus", "eidon", "visucam", "maestro2?", "3nethra"),
)
"""What a camera calls every photograph, or itself."""
PERSON = any_word("patient", "pat", "pt", "id", "case")

_PARTICLE = re.compile(r"(?:^|[\W_])(?:van|von|de[nr]?|te[nr]?|d[aiou])[ _-]$", re.IGNORECASE)


class AmbiguousEyeError(ValueError):
    """A name that mentions both eyes."""


@dataclass(frozen=True)
class ParsedName:
    before: str
    eye: Eye | None
    after: str
    word: str = ""  # for the eye, as it is written

    @property
    def numbered(self) -> bool:
        """Whether what follows the eye could count its photographs: _1, (2), 003."""
        return re.fullmatch(r"0*\d", self.after, re.ASCII) is not None

    @property
    def anonymous(self) -> bool:
        """Whether nothing before the eye could name a patient."""
        return not VIEW.sub("", PERSON.sub("", PICTURE.sub("", self.before))).strip(FILLER)


def eye_of(word: str) -> Eye | None:
    """The eye that one word stands for: L, OI, LeftEye."""
    return EYE_WORDS.get(re.sub("^(?:eye|ojo|olho|oeil)|eye$", "", word.lower()))


def parse_name(stem: str) -> ParsedName:
    """Split a name around its eye. What names a view is dropped from the part after it."""
    candidates = _eye_words(stem)
    if not candidates:
        return ParsedName(stem, None, "")
    if len({eye_of(match[0]) for match in candidates}) > 1:
        raise AmbiguousEyeError
    first, last = candidates[0], candidates[-1]
    between = stem[first.end() : last.start()].strip(FILLER)
    before = "_".join(filter(None, (stem[: first.start()].rstrip(" _-.,(["), between)))
    after = VIEW.sub("", stem[last.end() :]).strip(FILLER)
    return ParsedName(before, eye_of(first[0]), after, first[0])


def _eye_words(stem: str) -> list[re.Match[str]]:
    """Short words for an eye are also initials, surnames and parts of IDs, so the surest count."""
    found = [match for match in EYE.finditer(stem) if eye_of(match[0])]
    if whole := [match for match in found if len(match[0]) > 2]:
        return whole
    found = [match for match in found if not _in_a_name(match)]
    latin = [match for match in found if match[0].lower().startswith("o")]
    free = [match for match in found if not _runs_into_a_number(match)]
    likely = [match for match in free if not _could_be_a_surname(match, free)]
    return [match for match in likely if match in latin] or likely or free or latin


def _in_a_name(match: re.Match[str]) -> bool:
    """As in van Os, and in DICOM's OS^JAN."""
    before, after = match.string[: match.start()], match.string[match.end() :]
    joined = before.endswith("^") or after.startswith(("^", "'"))
    particle = len(match[0]) == 2 and _PARTICLE.search(before)
    return joined or bool(particle and (match[0].istitle() or before.endswith(" ")))


def _could_be_a_surname(match: re.Match[str], found: list[re.Match[str]]) -> bool:
    """Os and Le are written like names. So is OS in OS_JAN_R, where another eye word follows."""
    stem = match.string
    if len(match[0]) == 1:
        return False
    if match[0].istitle():
        return len(found) > 1
    words = re.search(r"[^\W\d_]{2}", stem[match.end() : found[-1].start()])
    one_case = stem.isupper() or stem.islower()
    return bool(words) and one_case and not re.search(r"\d[\W_]*$", stem[: match.start()])


def _runs_into_a_number(match: re.Match[str]) -> bool:
    """Then it belongs to that number, as in 12R34 or R1234."""
    return re.match(r"[1-9]\d|\d{3}", match.string[match.end() :]) is not None
