"""Sort a folder's files into visits, and account for every one of them."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from itertools import combinations, islice
from pathlib import Path

from funduscope.clinical import Eye, is_child
from funduscope.errors import FunduscopeError
from funduscope.pairing import groups
from funduscope.pairing.claims import Claims
from funduscope.pairing.clues import Clues, is_id, read_clues
from funduscope.pairing.groups import Group, Owner
from funduscope.pairing.listing import CONTAINER, NO_PHOTOGRAPH, Found, identify, peek, walk
from funduscope.pairing.pattern import Pattern, suggest
from funduscope.photo.files.dates import day_taken
from funduscope.photo.files.identity import difference, in_doubt
from funduscope.photo.files.source import printable

log = logging.getLogger("funduscope")

_MOST_DOUBTS = 5
_MOST_TRIED = 200  # files, on which a pattern is tried before it is suggested


@dataclass(frozen=True)
class Unassigned:
    path: Path
    reason: str
    photograph: bool = True  # False for notes, scans and whatever else can hide no disease


@dataclass(frozen=True)
class Visit:
    patient: str | None
    photos: dict[Eye, list[Path]] = field(default_factory=lambda: {eye: [] for eye in Eye})
    left_out: list[Path] = field(default_factory=list)  # they may be this patient's
    skipped: list[Unassigned] = field(default_factory=list)  # this patient's, but no photographs
    day: date | None = None  # by the files' names, if they have no DICOM tags to say
    owner: Owner | None = None  # `patient` may hold folders and dates too


@dataclass(frozen=True)
class FolderContents:
    visits: list[Visit]
    unassigned: list[Unassigned]
    unpaired: list[Visit] = field(default_factory=list)  # of files that point to no visit
    doubts: list[str] = field(default_factory=list)  # why the names are ambiguous, and what to do


def read_folder(root: Path, pattern: str | None = None) -> FolderContents:
    """Every visit under `root`, and every other file with the reason that it was left out."""
    if not root.is_dir():
        hint = "give a single photograph with --left or --right" if root.exists() else "not found"
        raise FunduscopeError(f"{root}: not a folder; {hint}")
    found = list(_find(root, Pattern(pattern) if pattern else None))
    usable = [(file, stated) for file, stated in found if file.eye]
    guessed = [file for file, stated in usable if not stated]
    visits = [
        *groups.by_pattern(file for file, stated in usable if stated),
        *groups.by_tags(file for file in guessed if _tagged_id(file)),
        *groups.by_name([file for file in guessed if not _tagged_id(file)]),
    ]
    claims = Claims(visits)
    ambiguous = [visit for visit in visits if claims.add(visit)]
    others = [_in_context(file, claims) for file, _ in found if not file.eye]
    skipped, orphans = defaultdict(list), []
    for file in (file for file in others if file.reason != NO_PHOTOGRAPH):
        alone = Group(_tagged_id(file), [file], tagged=bool(_tagged_id(file)))
        owners = claims.owners(alone) if file.harmless else []
        for owner in owners:
            skipped[owner].append(_unassigned(file))
        if not (owners or not alone.tagged if file.harmless else claims.add(alone)):
            orphans.append(file)

    def visit_of(group: Group) -> Visit:
        photos = {eye: [file.path for file in group.files if file.eye is eye] for eye in Eye}
        label = printable(group.label or root.resolve().name)
        left_out = [file.path for file in claims.of(group)]
        return Visit(label, photos, left_out, skipped[group], _named_day(group.files), group.owner)

    return FolderContents(
        sorted(map(visit_of, visits), key=lambda visit: visit.patient or ""),
        [_unassigned(file) for file in others],
        [_unpaired(root, files) for files in groups.collect(orphans, _whose)],
        [] if pattern else _doubts(root, visits, ambiguous),
    )


def single_visit(left: list[Path], right: list[Path]) -> Visit:
    """Photographs whose eyes the user stated. The patient is named if all the files agree."""
    given = [(Eye.LEFT, path) for path in left] + [(Eye.RIGHT, path) for path in right]
    files = [Found(path, read_clues(Path(path.name)), peek(path)[1], eye) for eye, path in given]
    for file in files:
        if file.tags and file.tags.eye not in (None, file.eye):
            log.warning(
                "%s: given as %s, but its DICOM tag says %s", file.path, file.eye, file.tags.eye
            )
    for earlier, file in combinations(files, 2):
        one, two = groups.identity_of(earlier), groups.identity_of(file)
        if detail := difference(one, two):
            raise FunduscopeError(
                f"{file.path}: its DICOM patient {detail} differs from that of {earlier.path}"
            )
        if in_doubt(one, two):
            log.warning("%s: its patient's name and sex differ from %s's", file.path, earlier.path)
    names = {printable(file.clues.name) if file.clues.eyes else "" for file in files}
    patient = next(filter(None, map(_tagged_id, files)), names.pop() if len(names) == 1 else "")
    return Visit(patient or None, {Eye.RIGHT: right, Eye.LEFT: left}, day=_named_day(files))


def patients_and_eyes(paths: Iterable[str]) -> dict[str, tuple[str, Eye]]:
    """By names alone, for those that give an eye. All of one patient's visits get the same ID."""
    files = []
    for text in paths:
        clues = read_clues(path := Path(text.replace("\\", "/")))
        if len(eyes := set(clues.eyes.values())) == 1:
            files.append((Found(path, clues, eye=eyes.pop()), text))
    texts, found = dict(files), {}
    for group in groups.by_name(list(texts)):
        # Fellow eyes may lie in two folders, such as one for each grade.
        patient = "_".join(filter(None, (group.clues.name, group.own))) if group.clues.named else ""
        for file in group.files:
            assert file.eye
            found[texts[file]] = patient or group.label or "-", file.eye
    return found


def _find(root: Path, pattern: Pattern | None) -> Iterator[tuple[Found, bool]]:
    """Each file, and whether the pattern says whose it is."""
    for path, failure in walk(root):
        relative = path.relative_to(root)
        guessed = read_clues(relative / "-" if failure else relative)
        stated = pattern.read(relative, guessed) if pattern else None
        file = (
            Found(path, guessed, reason=failure) if failure else identify(path, stated or guessed)
        )
        spared = failure or file.harmless or file.reason == CONTAINER or _tagged_id(file)
        if pattern and not (stated or spared):
            file = replace(file, eye=None, reason="its path does not fit the pattern")
        yield file, stated is not None


def _in_context(file: Found, claims: Claims) -> Found:
    """Any folder may have a manual or an archive in it. One counts if it points to a patient."""
    if file.reason == CONTAINER and not (file.clues.eyes or claims.owners(Group("", [file]))):
        return replace(file, reason=NO_PHOTOGRAPH, harmless=True)
    return file


def _tagged_id(file: Found) -> str:
    return file.tags.patient_id if file.tags else ""


def _named_day(files: Sequence[Found]) -> date | None:
    if any(file.tags and file.tags.taken for file in files):
        return None
    return min(filter(None, (_day_in(file.clues) for file in files)), default=None)


def _day_in(clues: Clues) -> date | None:
    """A bare day in a file's name that is old enough to be a birth date may well be one."""
    day = day_taken(clues.day)
    if day and clues.date and not clues.time and not is_child(day, date.today()):
        return day_taken(replace(clues, date="").day)
    return day


def _unassigned(file: Found) -> Unassigned:
    return Unassigned(file.path, file.reason, not file.harmless)


def _whose(file: Found) -> str:
    return _tagged_id(file) or "/".join(filter(None, (*file.clues.folder, file.clues.name)))


def _unpaired(root: Path, files: Sequence[Found]) -> Visit:
    return Visit(
        printable(_whose(files[0]) or root.resolve().name),
        left_out=[file.path for file in files if not file.harmless],
        skipped=[_unassigned(file) for file in files if file.harmless],
    )


def _merges(root: Path, text: str, visits: Sequence[Group]) -> bool:
    """Whether a pattern would give one patient the files whose names start with two IDs."""
    pattern, ids = Pattern(text), dict[object, str]()
    for file in islice((file for visit in visits for file in visit.files), _MOST_TRIED):
        first = re.split(r"[\W_]", file.clues.name)[0]
        stated = pattern.read(file.path.relative_to(root), file.clues)
        numbered = re.search(r"\d", first)
        if stated and numbered and ids.setdefault((stated.folder, stated.prefix), first) != first:
            return True
    return False


def _doubts(root: Path, visits: Sequence[Group], ambiguous: Sequence[Group]) -> list[str]:
    """One line for each way in which the names can be read."""
    split = defaultdict(list)
    for visit in visits:
        if not (visit.tagged or visit.has_both_eyes) and (visit.clues.time or visit.clues.number):
            split[visit.clues.folder, visit.clues.prefix, visit.clues.day].append(visit)
    unsure = [*ambiguous, *(parts[0] for parts in split.values() if len(parts) > 1)]
    if len(visits) > 1 and not any(visit.has_both_eyes for visit in visits):
        unsure = unsure or [*visits[:1]] * (len({visit.files[0].eye for visit in visits}) > 1)
    lines: dict[tuple[str | None, ...], str] = {}
    for group in (group for group in unsure if not group.tagged):
        clues, path = group.clues, group.files[0].path
        first = re.split(r"[ _]", clues.name)[0]
        parts = (
            clues.folder_owner,
            first if is_id(first) else clues.name,
            clues.number or clues.text,
        )
        ids = tuple(dict.fromkeys(parts))
        offered = (each and suggest(path.relative_to(root), clues, each) for each in ids)
        patterns = tuple(
            each if each and not _merges(root, each, visits) else None for each in offered
        )
        ways = [
            f'if {i} is the patient, use --pattern "{p}"'
            for i, p in zip(ids, patterns, strict=True)
            if p
        ]
        advice = (
            "; ".join(ways) or 'name the files like 10_left.jpg, or use --pattern "{patient}/*"'
        )
        cause = "the names here do not show which photographs are one person's"
        lines.setdefault(patterns, printable(f"{path}: {cause}; {advice}"))
        if len(lines) == _MOST_DOUBTS:
            break
    return list(lines.values())
