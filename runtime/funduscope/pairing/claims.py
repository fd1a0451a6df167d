"""Which other files may be a visit's own. While there is one, its patient cannot be cleared.

Each step looks files up by a key, and keeps a bounded number, so the time stays linear.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from funduscope.pairing.clues import is_id
from funduscope.pairing.groups import Group, identity_of
from funduscope.pairing.listing import Found
from funduscope.pairing.names import PICTURE
from funduscope.photo.files.dates import DAY
from funduscope.photo.files.identity import difference, folded, is_unique, same_name

MOST_CLAIMS = 50

Key = tuple[str, ...]


def _words(*texts: str) -> Key:
    return tuple(word for text in texts for word in re.findall(r"[^\W_]+", folded(text)))


def _keys(group: Group) -> Iterator[Key]:
    """The words that say whose it is. Then the same, as if it lay in each folder above."""
    clues = group.clues
    if group.tagged:
        yield _words(group.label) if is_unique(group.label) else _words(*clues.folder, group.label)
        return
    folder = [part for part in clues.folder if not re.fullmatch(DAY, part)]
    name = "" if [clues.name] == folder[-1:] else PICTURE.sub("", clues.name)
    yield _words(*folder, name, group.own)
    if not group.has_both_eyes and name:
        yield from (_words(*folder[:n], name, group.own) for n in range(len(folder)))


def _day(group: Group) -> str:
    tags = group.files[0].tags
    return (tags.study_date if tags else "") or group.clues.day


def _shape(group: Group) -> str:
    """The form of its ID: 9 for 12, ret09 for RET002, and a for any word."""
    first = next(iter(_words(group.label if group.tagged else group.clues.name)), "")
    return "a" if first.isalpha() else re.sub(r"(0?)\d+", r"\g<1>9", first)


class Claims:
    """Among `visits`. A file with no eye is asked about as a group of its own."""

    def __init__(self, visits: Sequence[Group]) -> None:
        self._named: dict[Key, dict[str, list[Group]]] = defaultdict(lambda: defaultdict(list))
        self._under: dict[Key, dict[str, list[Group]]] = defaultdict(lambda: defaultdict(list))
        self._in_folder: dict[Key, list[Group]] = defaultdict(list)
        self._in_study: dict[str, list[Group]] = defaultdict(list)
        self._shapes: dict[Key, set[str]] = defaultdict(set)
        self._files: dict[Group, dict[Found, None]] = defaultdict(dict)
        self._anyones: dict[tuple[Key, bool], list[Found]] = defaultdict(list)
        for visit in visits:
            key = next(_keys(visit))
            self._named[key][_day(visit)].append(visit)
            for length in range(1, 0 if visit.tagged else len(key)):
                self._under[key[:length]][_day(visit)].append(visit)
            for folder in {file.clues.folder for file in visit.files}:
                self._in_folder[folder].append(visit)
                if visit.has_both_eyes or is_id(visit.clues.name):
                    self._shapes[folder].add(_shape(visit))
            for study in {file.tags.study_uid for file in visit.files if file.tags} - {""}:
                self._in_study[study].append(visit)

    def owners(self, group: Group) -> list[Group]:
        """The visits that its name, its folder or its tags tie it to."""
        tags = group.files[0].tags
        unnamed = tags and not (group.tagged or group.has_both_eyes)
        studied = self._in_study.get(tags.study_uid, []) if tags and unnamed else []
        kin = (visit for visit in self._kin(group) if _may_be_one(group, visit))
        return [v for v in dict.fromkeys(chain(studied[:MOST_CLAIMS], kin)) if v is not group]

    def add(self, group: Group) -> bool:
        """Lay its files at the door of whoever may own them. True if it points to somebody."""
        owners = self.owners(group)
        for owner in owners:
            self._claim(owner, group)
            if group.files[0].eye:
                self._claim(group, owner)
        if not owners and self._is_anyones(group):
            self._anyones[group.clues.folder, group.files[0].eye is None] += group.files
        return bool(owners)

    def of(self, visit: Group) -> list[Found]:
        found = [iter(self._files.get(visit, ()))]
        for folder in dict.fromkeys(file.clues.folder for file in visit.files):
            found.append(iter(self._anyones.get((folder, True), ())))
            if visit.has_both_eyes and (visit.tagged or visit.clues.named):
                found.append(iter(self._anyones.get((folder, False), ())))
        return list(dict.fromkeys(islice(chain(*found), MOST_CLAIMS)))

    def _claim(self, visit: Group, other: Group) -> None:
        if len(self._files[visit]) < MOST_CLAIMS:
            self._files[visit] |= dict.fromkeys(other.files[:MOST_CLAIMS])

    def _kin(self, group: Group) -> Iterator[Group]:
        loose, day = not group.has_both_eyes, _day(group)

        def lookup(index: dict[Key, dict[str, list[Group]]], key: Key) -> Iterator[Group]:
            days = index.get(key, {})
            lists = (days.get(day, []), days.get("", [])) if day else days.values()
            return islice(chain.from_iterable(lists), MOST_CLAIMS)

        for key in _keys(group):
            for length in range(len(key) * group.tagged, len(key) + 1):
                for visit in lookup(self._named, key[:length]):
                    beside = visit.clues.folder == group.clues.folder
                    # Ana and Ana Maria are two people, but 10 and 10_b may be one.
                    numbered = length > 0 and any(map(str.isdigit, key[length - 1]))
                    bare = beside and not (visit.clues.named or visit.tagged)
                    if bare or (length and (loose or numbered or length == len(key))):
                        yield visit
            if loose and (group.tagged or group.clues.named or is_id(group.clues.folder_owner)):
                yield from lookup(self._under, key)

    def _is_anyones(self, group: Group) -> bool:
        """Whether it lacks an eye, and nothing shows that it is some other patient's."""
        if group.has_both_eyes or group.stated or (group.tagged and is_unique(group.label)):
            return False
        folder, shape = group.clues.folder, _shape(group)
        like_an_id = bool(shape) and shape in self._shapes[folder]
        if group.files[0].eye:
            return not (like_an_id or is_id(group.clues.name) or group.tagged)
        own_folder = group.clues.folder_owner and len(self._in_folder[folder]) == 1
        return bool(own_folder) or not like_an_id or shape == "a"


def _may_be_one(a: Group, b: Group) -> bool:
    if a.stated and b.stated and folded(a.label) != folded(b.label):
        return False
    if not (a.files[0].tags and b.files[0].tags):
        return True
    one, two = identity_of(a.files[0]), identity_of(b.files[0])
    if a.tagged and b.tagged and a.has_both_eyes and b.has_both_eyes:
        return False
    detail = difference(one, two)
    # One detail may have been mistyped, unless another differs too.
    mistyped = detail == "name" or (detail == "birth date" and same_name(one.name, two.name))
    return detail is None or (mistyped and is_unique(one.id))
