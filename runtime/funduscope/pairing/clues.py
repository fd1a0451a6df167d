"""What a file's path says about its patient, its eye and its day."""

import re
from dataclasses import dataclass, field, replace
from pathlib import PurePath

from funduscope.clinical import Eye
from funduscope.pairing.names import (
    FILLER,
    PICTURE,
    VIEW,
    AmbiguousEyeError,
    ParsedName,
    any_word,
    eye_of,
    parse_name,
)
from funduscope.photo.files.dates import DAY

_TIME = r"(?:[01]\d|2[0-3]){0}[0-5]\d(?:{0}[0-5]\d(?:[._]?\d{{3}})?){1}"
_BEFORE_TIME = r"(?:[ _T@#~+=,;.(\[-]|(?i:at))+"
_THEN_TIME = rf"(?:{_BEFORE_TIME}|(?=\d{{6}}))(?P<time>{_TIME.format('[-_.:h]?', '?')})"
# With the year last, the order is unknown. It still tells days apart, if a time shows it is a date.
_YEAR_LAST = rf"[0-3]\d[-_.]?[0-3]\d[-_.]?20\d\d(?={_BEFORE_TIME}{_TIME.format('[-_.:h]?', '')})"
_MOMENT = re.compile(rf"(?<!\d)(?P<date>{DAY}|{_YEAR_LAST})(?:{_THEN_TIME})?(?!\d)", re.ASCII)
_CLOCK = re.compile(rf"(?<=[ _/@])(?P<time>{_TIME.format('[-.:]', '')})(?![\d.-])", re.ASCII)
_BARE_TIME = re.compile(rf"(.+)[ _@-]({_TIME.format('', '')})", re.ASCII)
_NUMBER = re.compile(r"(?:(.*)[ _.(\[-])?(?:f[ _-]?)?(\d+)", re.ASCII | re.IGNORECASE)
_ID = re.compile(r"(?:(?:patient|pat|pt|p|id|mrn|case)[ _-]?)?\d+|.*\d{5}.*|.+\^.+", re.IGNORECASE)
_SHARED_FOLDER = any_word(
    *("(?:mon|tues|wednes|thurs|fri|satur|sun|to|yester)?day", "week", "morning", "afternoon"),
    *("jan(?:uary)?", "feb(?:ruary)?", "mar(?:ch)?", "apr(?:il)?", "may", "june?", "july?"),
    *("aug(?:ust)?", "sep(?:tember)?", "oct(?:ober)?", "nov(?:ember)?", "dec(?:ember)?"),
    *("batch", "session", "clinic", "site", "camp", "study", "screening", "exports?", "data"),
    *("dcim", "images", "photos", "photographs", "pictures", "patients", "train", "val", "test"),
)
_DATE_FOLDER = re.compile(rf"{DAY}.*|20[0-3]\d(?:[-_.][01]\d)?|\d\d?[-_.]\d\d?[-_.](?:20)?\d\d")


@dataclass(frozen=True)
class Clues:
    """Text is as the path writes it, and empty where the path does not say."""

    folder: tuple[str, ...] = ()  # without parts that only name an eye or a view
    prefix: str = ""  # the file's name without any of what follows here
    named: bool = False  # whether the prefix could be a patient's
    date: str = ""
    time: str = ""
    text: str = ""  # after the eye, and not understood
    number: str = ""
    number_leads: bool = False  # it stands before the eye, where an ID usually does
    eye_word: str = ""
    eyes: dict[str, Eye] = field(default_factory=dict)  # by what says so
    both_eyes: bool = False

    @property
    def name(self) -> str:
        return self.prefix if self.named else ""

    @property
    def folder_owner(self) -> str:
        """The deepest folder that could be one patient's."""
        owners = [part for part in self.folder if not is_shared(part)]
        if owners and self.folder[0].startswith("20") and is_shared(self.folder[0]):
            owners = [part for part in owners if not re.fullmatch(r"[0-3]\d", part)]  # 2026/01/05
        return owners[-1] if owners else ""

    @property
    def day(self) -> str:
        """As eight digits, from the name or else from a folder."""
        dated = (
            found[0] for part in self.folder[::-1] if (found := re.match(rf"{DAY}(?!\d)", part))
        )
        return re.sub(r"\D", "", self.date or next(dated, ""))


def is_id(text: str) -> bool:
    """Whether this can hardly be the name of a camera, a clinic or a batch."""
    return _ID.fullmatch(text) is not None


def is_shared(folder: str) -> bool:
    """Whether a folder is named for a day or a collection."""
    words = PICTURE.sub("", _SHARED_FOLDER.sub("", folder))
    generic = words != folder and not re.search(r"[^\W\d_]{3}|\d{5}", words)
    return generic or is_date(folder)


def is_date(folder: str) -> bool:
    return _DATE_FOLDER.fullmatch(folder) is not None


def read_clues(path: PurePath) -> Clues:
    """`path` is relative to the folder that is being screened."""
    # What follows the last dot may be an eye or an ID, not an extension: 10.OD, OD.10
    ending = path.suffix[1:]
    stem = path.name if eye_of(ending) or ending.isdigit() else path.stem
    try:
        name, both = parse_name(stem), False
    except AmbiguousEyeError:
        name, both = ParsedName(stem, None, ""), True
    folder, eye, word = _read_folders(path.parent.parts, name.eye is None)
    eyes = {source: each for source, each in (("name", name.eye), ("folder", eye)) if each}
    clues = Clues(folder, eye_word=name.word or word, eyes=eyes, both_eyes=both)
    return _read_name(name, clues)


def _read_folders(parts: tuple[str, ...], needed: bool) -> tuple[tuple[str, ...], Eye | None, str]:
    kept, eye, word = [], None, ""
    for part in parts:
        try:
            name = parse_name(part)
        except AmbiguousEyeError:
            name = ParsedName(part, None, "")
        # Le is a surname, and in "Smith R" the R is an initial.
        surname = len(name.word) == 2 and name.word.istitle()
        says = name.anonymous or (needed and len(name.word) > 1)
        if name.eye and not name.after and not surname and says:
            eye, word, part = name.eye, name.word, "" if name.anonymous else name.before
        if VIEW.sub("", part).strip(FILLER):
            kept.append(part)
    return tuple(kept), eye, word


def _read_name(name: ParsedName, clues: Clues) -> Clues:
    before, _, after = (whole := f"{name.before}/{name.after}").partition("/")
    moments = sorted(_MOMENT.finditer(whole), key=lambda found: bool(found["time"]))
    moment = moments[-1] if moments else _CLOCK.search(whole)
    if moment and not (moment[0] == before and before.isdigit() and len(before) == 8):  # or an ID
        clues = replace(clues, date=moment.groupdict().get("date", ""), time=moment["time"] or "")
        head, tail = (
            whole[: moment.start()].rstrip(f"{FILLER}@#~+=;"),
            whole[moment.end() :].strip(FILLER),
        )
        before, after = (part.strip(FILLER) for part in f"{head}_{tail}".split("/"))
        if ParsedName(before, None, "").anonymous and (leading := head.partition("/")[2]):
            before, after = leading.strip(FILLER), tail  # OD_1001_20260105
    before = _without_views(before)
    if numbered := _NUMBER.fullmatch(after):
        after, clues = numbered[1] or "", replace(clues, number=numbered[2])
    after = "" if after.lower() == "f" else after.strip(FILLER)
    bare = PICTURE.sub("", before).strip(FILLER)
    own_folder = is_id(clues.folder_owner) and name.eye is None
    if (
        not (clues.number or after) and bare.isdecimal() and (bare != before or own_folder)
    ):  # IMG_0001
        before = before.removesuffix(bare).rstrip(FILLER)
        clues = replace(clues, number=bare, number_leads=name.eye is not None)
    elif not clues.number and (timed := _BARE_TIME.fullmatch(before)) and is_id(timed[1]):
        before, clues = timed[1], replace(clues, number=timed[2], number_leads=True)
    named = not ParsedName(before, None, "").anonymous
    if after and not named:  # OD_ana
        before, after, named = "_".join(filter(None, (before, after))), "", True
    return replace(clues, prefix=before, named=named, text=after)


def _without_views(text: str) -> str:
    """Only after a number, as some are also names."""
    while (views := list(VIEW.finditer(text))) and views[-1].end() == len(text):
        if not re.search(r"[\d^]", rest := text[: views[-1].start()].rstrip(FILLER)):
            break
        text = rest
    return text
