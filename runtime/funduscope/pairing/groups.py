"""Put photographs together where they are one person's on one day. In doubt, they stay apart."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from funduscope.clinical import Eye
from funduscope.pairing.clues import Clues, is_date, is_id
from funduscope.pairing.listing import Found
from funduscope.photo.files.identity import Identity, difference, folded, in_doubt, is_unique

_MOST_PHOTOGRAPHS = 12  # of one visit, unless an ID vouches for them
_LONGEST_PAUSE = 15 * 60  # seconds, likewise
_MOST_SPELLINGS = 20  # of one person's details; with more, only equal ones are put together


@dataclass(frozen=True)
class Owner:
    """Whose a visit is, across days."""

    id: str
    place: tuple[str, ...] = ()  # the folders above it; the same ID elsewhere may be another's
    certain: bool = True  # False for a name that could be a camera's or a batch's


@dataclass(frozen=True, eq=False)
class Group:
    label: str
    files: list[Found]
    own: str = ""  # what makes it somebody else's than the others with its name
    tagged: bool = False  # DICOM says whose it is
    stated: bool = False  # the user's pattern does

    @property
    def clues(self) -> Clues:
        return self.files[0].clues

    @property
    def owner(self) -> Owner:
        if self.tagged:
            return Owner(self.label)
        clues = self.clues
        name = clues.name or clues.folder_owner
        own = _joined(name, self.own) or self.label.rpartition("/")[2]
        dated = any(map(is_date, clues.folder))
        place = tuple(
            part
            for part in clues.folder
            if part != name and not is_date(part) and not (dated and re.fullmatch(r"[0-3]\d", part))
        )
        return Owner(own, place, self.stated or (is_id(name) and not self.own))

    @property
    def has_both_eyes(self) -> bool:
        return _both_eyes(self.files)


def collect(files: Iterable[Found], key: Callable[[Found], Hashable]) -> list[list[Found]]:
    groups = defaultdict(list)
    for file in files:
        groups[key(file)].append(file)
    return list(groups.values())


def by_tags(files: Iterable[Found]) -> Iterator[Group]:
    """One visit for each patient and day. Some cameras start a study for each eye or retake."""

    def day(file: Found) -> Hashable:
        assert file.tags
        certain = file.tags.study_date and is_unique(file.tags.patient_id)
        return folded(file.tags.patient_id), file.tags.study_date, certain or file.clues.folder

    for person in (each for same in collect(files, day) for each in _people(same)):
        assert person[0].tags
        studies = collect(person, lambda file: file.tags and file.tags.study_uid)
        patient = person[0].tags.patient_id
        apart = sum(map(_both_eyes, studies)) > 1
        yield from (Group(patient, each, tagged=True) for each in (studies if apart else [person]))


def by_pattern(files: Iterable[Found]) -> Iterator[Group]:
    for visit in collect(files, lambda f: (f.clues.folder, folded(f.clues.prefix), _day(f))):
        label = "/".join((*visit[0].clues.folder, visit[0].clues.prefix))
        yield from (Group(label, person, stated=True) for person in _people(visit))


def by_name(files: Sequence[Found]) -> Iterator[Group]:
    names = defaultdict(set)
    for clues in (file.clues for file in files if file.clues.named):
        names[clues.folder].add(folded(clues.prefix))
    for family in collect(files, lambda f: (f.clues.folder, folded(f.clues.name), _day(f))):
        clues = family[0].clues
        owner = clues.name or clues.folder_owner
        # A camera or a clinic gives every file the same name.
        certain = is_id(owner) or (clues.named and len(names[clues.folder]) > 1)
        crowd = len(family) > _MOST_PHOTOGRAPHS
        for alike in collect(family, lambda file: folded(file.clues.text)):
            parts = collect(alike, lambda file: (file.clues.time, file.clues.number))
            if owner and _one_visit(alike, certain):
                label = _label(alike[0].clues, len(parts) == 1 and _could_be_an_id(alike[0].clues))
                own = alike[0].clues.text if crowd and not is_id(owner) else ""
                yield from (Group(label, person, own) for person in _people(alike))
                continue
            # With no name and small numbers, an odd photograph may be a retake.
            retakes = any(len(p[0].clues.number) == 1 and not _both_eyes(p) for p in parts)
            strangers = crowd or not (owner or retakes)
            for part in parts:
                own = _joined(part[0].clues.text, part[0].clues.time, part[0].clues.number)
                label = _label(part[0].clues, True)
                yield from (Group(label, each, own * strangers) for each in _people(part))


def _one_visit(files: Sequence[Found], certain: bool) -> bool:
    """Whether the times and numbers that tell these apart only count one person's photographs."""
    clues = [file.clues for file in files]
    if len({(each.time, each.number) for each in clues}) == 1:
        return True
    timed, named = all(each.time for each in clues), clues[0].named
    crowd = len(files) > _MOST_PHOTOGRAPHS
    numbered = collect((file for file in files if file.clues.number), lambda f: f.clues.number)
    # A number that counts on from eye to eye never comes twice. A patient's does.
    shared = sum(map(_both_eyes, numbered))
    if not timed and any(map(_could_be_an_id, clues)):
        sure_of_name = certain and len(clues[0].name) > 2 and not re.match(r"20\d\d", clues[0].name)
        by_camera = not named and (certain or any(each.prefix for each in clues))
        if shared or crowd or not (sure_of_name or by_camera):
            return False
    if certain:
        return named or not crowd
    order = sorted(files, key=lambda f: (_seconds(f.clues.time), int(f.clues.number or 0), f.eye))
    serial = timed or any(len(each.number) > 2 for each in clues)
    turns = sum(a.eye is not b.eye for a, b in pairwise(order))
    pauses = (_seconds(b.clues.time) - _seconds(a.clues.time) for a, b in pairwise(order))
    return not (crowd or (serial and turns > 2) or (timed and max(pauses) > _LONGEST_PAUSE))


def _could_be_an_id(clues: Clues) -> bool:
    return clues.number_leads or int(clues.number or 0) >= 10


def _people(files: Sequence[Found]) -> list[list[Found]]:
    """Files whose DICOM details differ part ways. One that fits two people goes with neither."""
    details = collect(files, identity_of)
    if len(details) == 1 or len(details) > _MOST_SPELLINGS:
        return details
    people: list[list[list[Found]]] = []
    for same in sorted(details, key=lambda each: -len(repr(identity_of(each[0])))):
        fitting = [p for p in people if all(_agree(same[0], other[0]) for other in p)]
        if len(fitting) == 1:
            fitting[0].append(same)
        else:
            people.append([same])
    return [sorted((f for same in p for f in same), key=lambda f: f.path) for p in people]


def identity_of(file: Found) -> Identity:
    return file.tags.identity if file.tags else Identity()


def _agree(a: Found, b: Found) -> bool:
    one, two = identity_of(a), identity_of(b)
    return not difference(one, two) and not in_doubt(one, two)  # there is nobody to ask


def _day(file: Found) -> str:
    return file.clues.day or (file.tags.study_date if file.tags else "")


def _both_eyes(files: Iterable[Found]) -> bool:
    return {file.eye for file in files} >= set(Eye)


def _seconds(time: str) -> int:
    digits = re.sub(r"\D", "", time).ljust(6, "0")
    return 3600 * int(digits[:2]) + 60 * int(digits[2:4]) + int(digits[4:6])


def _label(clues: Clues, in_full: bool) -> str:
    prefix = clues.prefix if in_full else clues.name
    own = _joined(prefix, clues.date, clues.time * in_full, clues.text, clues.number * in_full)
    return "/".join(clues.folder if own in ("", *clues.folder[-1:]) else (*clues.folder, own))


def _joined(*parts: str) -> str:
    return "_".join(filter(None, parts))
