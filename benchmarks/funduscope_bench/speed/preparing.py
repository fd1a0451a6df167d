"""The parts of preparing one photograph, beside what each could cost at best or with a library."""

from collections.abc import Callable
from pathlib import Path

from PIL import Image

from funduscope.photo.files.decode import decode
from funduscope.photo.files.source import read
from funduscope.photo.resample import resample
from funduscope.photo.retina import load_retina


def preparing_parts(path: Path, sizes: list[int]) -> dict[str, Callable[[], object]]:
    file = read(path)
    pixels = load_retina(file, max(sizes)).picture.pixels
    side = min(pixels.shape[:2])
    box = (0, 0, side, side)

    def with_pillow() -> object:
        image = Image.fromarray(pixels)
        return [image.resize((size, size), Image.Resampling.BICUBIC, box) for size in sizes]

    return {
        "floor: the reduced decode alone": lambda: decode(file, side),
        "resampling, ours": lambda: [resample(pixels, box, size) for size in sizes],
        "resampling, Pillow's": with_pillow,
    }
