"""Which labelled rows `--camera` means, for `validate` and `calibrate`."""

from contextlib import suppress
from functools import cache
from pathlib import Path

from funduscope.clinic.cameras.use_cases import Cameras
from funduscope.datasets.chosen import Chosen
from funduscope.datasets.rows import Row, words
from funduscope.errors import DataError
from funduscope.photo.files.signature import signature_of
from funduscope.store.layout import DATABASE, default_folder

_NAMED = 10  # cameras, in an error


def has_records() -> bool:
    """In the default folder."""
    return (default_folder() / DATABASE).exists()


def taken_with(chosen: Chosen, name: str, cameras: Cameras | None, new: bool = False) -> Chosen:
    """By the `camera` column, or for a row with none, by the file's tags or size.

    If the camera may be `new`, and no row names a camera or is known to be its, all are.
    """

    @cache
    def known_as(text: str) -> str:
        camera = cameras and text and cameras.find(text)
        return camera.label if camera else text

    own = {row.path: known_as(row.camera or _signature(row.path)) for row in chosen.rows}

    def wanted(row: Row) -> bool:
        return words(own[row.path]) == words(known_as(name))

    if any(map(wanted, chosen.rows)):
        return chosen.keep(wanted, "from other cameras")
    if new and not any(row.camera for row in chosen.rows):
        return chosen
    found = ", ".join(sorted({*own.values()} - {""})[:_NAMED])
    raise DataError(
        f"{chosen.source}: no photograph is from the camera {name}; they are from "
        f"{found or 'none that is known'}. Name one of those, or add a camera column"
    )


def _signature(path: Path) -> str:
    with suppress(OSError), path.open("rb") as file:
        return signature_of(file)
    return ""
