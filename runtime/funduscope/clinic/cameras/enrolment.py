"""Name a camera, and teach the records to recognise it from some of its photographs."""

import sqlite3
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from funduscope.clinic.cameras import photo_log, register
from funduscope.clinic.cameras.camera import ANY_SIZE, Camera
from funduscope.errors import RecordsError, one_line
from funduscope.locale import _
from funduscope.photo.files.signature import is_size, signature_of
from funduscope.records.patient import plain_line
from funduscope.result.camera import MAX_NAME_LENGTH

_MOST_SIGNATURES = 8  # beyond which these are several cameras, or pictures cropped one by one


def signatures_in(photos: Iterable[Path]) -> list[str]:
    """The commonest first. A file that is no picture has none."""
    found = Counter[str]()
    for path in photos:
        try:
            with path.open("rb") as file:
                found[signature_of(file)] += 1
        except OSError as error:
            raise RecordsError(f"{path}: {one_line(error)}") from error
    return [signature for signature, _count in found.most_common() if signature]


def free_name(db: sqlite3.Connection, camera: Camera, wanted: str | None) -> str:
    """With nothing `wanted`, it is what the camera is called already."""
    name = plain_line(camera.label[:MAX_NAME_LENGTH] if wanted is None else wanted)
    if not 0 < len(name) <= MAX_NAME_LENGTH:
        cause = _("a camera's name needs 1 to {limit} characters")
        raise RecordsError(cause.format(limit=MAX_NAME_LENGTH))
    if (other := register.find(db, name)) and other.number != camera.number:
        raise RecordsError(_("{name}: another camera is called that").format(name=name))
    return name


def enrol(db: sqlite3.Connection, name: str, signatures: Sequence[str], any_size: bool) -> Camera:
    """Cameras that were seen with these signatures, and never named, become part of it."""
    camera = register.find(db, name)
    if any_size or (camera and camera.any_size):
        unnamed = (each.label for each in register.read_all(db) if not each.name)
        claimed = [s for s in signatures if not is_size(s) or register.find(db, s)]
        signatures = [ANY_SIZE, *claimed, *filter(is_size, unnamed)]
    elif len(signatures) > _MOST_SIGNATURES:
        raise RecordsError(
            f"{name}: these photographs have {len(signatures)} different sizes or tags. If one "
            "camera crops each picture differently, run `funduscope cameras add NAME --any-size`"
        )
    for signature in signatures:
        number = photo_log.camera_of(db, signature) or photo_log.add_camera(db, signature)
        known = register.read(db, number)
        if camera and camera.number == number:
            continue
        if known.name and known.any_size and signature not in known.signatures:
            known = register.read(db, photo_log.add_camera(db, signature))
        if known.name:
            raise RecordsError(
                f"{name}: photographs that are recognised by {signature} belong to the camera "
                f"{known.name}; use that name, or leave them out"
            )
        if camera:
            register.absorb(db, camera.number, known.number)
        camera = camera or known
    if camera is None:
        raise RecordsError(f"{name}: there is no photograph to recognise it by")
    return register.update(db, camera, name=camera.name or free_name(db, camera, name))
