"""Look for dirt in a camera's latest photographs. It reads the stored crops, and stores nothing."""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from functools import lru_cache
from itertools import islice
from sqlite3 import Connection

from funduscope.clinic.cameras import photo_log
from funduscope.clinic.cameras.camera import Camera
from funduscope.clinic.visits import archive
from funduscope.errors import RecordsError, UnreadablePhotoError
from funduscope.gate import lens
from funduscope.gate.lens import Speck
from funduscope.gate.problems import NO_FIELD, Problem
from funduscope.locale import _
from funduscope.photo.files.decode import decode
from funduscope.photo.files.source import PhotoFile
from funduscope.store import Store
from funduscope.system.arrays import Pixels

_SHOWS_NO_DIRT = {*NO_FIELD, Problem.TOO_DARK, Problem.TOO_BRIGHT, Problem.DUPLICATE_PHOTO}
_MOST_VISITS = 4 * lens.PHOTOGRAPHS  # to look through for enough photographs
_SAME_PLACE = 0.04  # radii
_FAINT = 0.6  # a speck of this strength may reach the limit in another run of patients

Blemishes = tuple[tuple[float, float], ...]


@dataclass(frozen=True)
class Dirt:
    camera: Camera
    day: date  # of the latest photograph
    specks: list[Speck]
    faint: list[Speck]  # these, and those that are nearly as strong
    picture: Pixels = field(compare=False, repr=False)

    @property
    def notice(self) -> str:
        return _(
            "Clean the lens of camera {camera}. Up to {day}, different patients' photographs "
            "have specks in the same places."
        ).format(camera=self.camera.label, day=self.day)


def can_show_dirt(problems: Iterable[Problem]) -> bool:
    return _SHOWS_NO_DIRT.isdisjoint(problems)


def dirt_on(store: Store, camera: Camera) -> Dirt | None:
    with store.reading() as db:
        crops = tuple(islice(_latest_crops(db, camera), lens.PHOTOGRAPHS))
    if len(crops) < lens.PHOTOGRAPHS:
        return None
    found = _compare(store, crops, camera.record.blemishes)
    return Dirt(camera, crops[0].day, *found) if found else None


@dataclass(frozen=True)
class _Crop:
    day: date
    visit: str
    name: str


def _latest_crops(db: Connection, camera: Camera) -> Iterator[_Crop]:
    """One for each eye of a patient, since a lesion stays in its place too."""
    eyes = set()
    since = camera.record.cleaned
    for visit_id, patient, photos in photo_log.latest(db, camera.number, since, _MOST_VISITS):
        with suppress(RecordsError):  # damage is for `verify` to report
            visit = archive.read(db, visit_id)
            for eye, index in reversed(photos):
                photo = visit.screening.eyes[eye].photos[index]
                usable = can_show_dirt(photo.problems) and (patient, eye) not in eyes
                if photo.field and usable:
                    eyes.add((patient, eye))
                    yield _Crop(visit.photographed, visit_id, photo.field)


@lru_cache(maxsize=16)  # a visit's files never change
def _compare(
    store: Store, crops: tuple[_Crop, ...], blemishes: Blemishes
) -> tuple[list[Speck], list[Speck], Pixels] | None:
    pictures = []
    for crop in crops:
        with suppress(RecordsError, UnreadablePhotoError, KeyError):  # damaged, or just erased
            data = archive.StoredFiles(store, crop.visit)[crop.name]
            pictures.append(decode(PhotoFile(crop.name, data), lens.SIZE).pixels)
    faint = [
        speck
        for speck in lens.find_specks([lens.contrast(each) for each in pictures], _FAINT)
        if all(math.dist((speck.x, speck.y), known) > _SAME_PLACE for known in blemishes)
    ]
    specks = [speck for speck in faint if speck.strength >= 1]
    return (specks, faint, lens.ringed(pictures, specks)) if specks else None
