"""Two published fundus croppers. Neither is a dependency: install them only to compare."""

from collections.abc import Callable, Iterator
from importlib import import_module
from pathlib import Path

import numpy as np
from PIL import Image

from funduscope.system.arrays import Pixels
from funduscope.system.machine import installed_version


def _decoded(file: Path) -> Pixels:
    with Image.open(file) as picture:
        return np.array(picture)


def _toolbox(file: Path, size: int) -> object:
    return import_module("fundus_image_toolbox.circle_crop").crop(_decoded(file), size=size)


def _fundusprep(file: Path, size: int) -> object:
    bounds = import_module("rtnls_fundusprep.mask_extraction").get_cfi_bounds(_decoded(file))
    return bounds.crop(size)


def rival_croppers() -> Iterator[tuple[str, Callable[[Path, int], object]]]:
    for name, crop in (("fundus-image-toolbox", _toolbox), ("retinalysis-fundusprep", _fundusprep)):
        if installed_version(name):
            yield name, crop
