"""Photographs made from the sample, so that no benchmark of speed needs the user's data."""

import io
from pathlib import Path

from PIL import Image

from funduscope.clinical import Eye
from funduscope.datasets.rows import Row
from funduscope.datasets.splits import Split
from funduscope.photo.sample import sample_photo

_CAMERA_FRAME = (4288, 2848)
_CAMERA_FIELD = 3400


def camera_pair(folder: Path) -> tuple[Path, Path]:
    """The left and right eye as a 12-megapixel camera would frame and save them."""
    left, right = (folder / f"sample_12mp_{eye}.jpg" for eye in (Eye.LEFT, Eye.RIGHT))
    for eye, path in ((Eye.LEFT, left), (Eye.RIGHT, right)):
        field = Image.open(io.BytesIO(sample_photo(eye).data)).resize((_CAMERA_FIELD,) * 2)
        frame = Image.new("RGB", _CAMERA_FRAME)
        frame.paste(field, ((frame.width - field.width) // 2, (frame.height - field.height) // 2))
        frame.save(path, quality=92)
    return left, right


def small_set(folder: Path, images: int, size: int) -> list[Row]:
    """Rows whose files all differ, though only in bytes after the picture's end."""
    saved = io.BytesIO()
    Image.open(io.BytesIO(sample_photo().data)).resize((size, size)).save(saved, "JPEG")
    for number in range(images):
        (folder / f"{number}.jpg").write_bytes(saved.getvalue() + str(number).encode())
    return [Row(folder=folder, image=f"{n}.jpg", split=Split.TRAIN) for n in range(images)]
