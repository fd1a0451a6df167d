"""Copies of a photograph spoilt until its vessels vanish. None of them should get a result.

They are made on the whole picture and saved as JPEG, unlike the faults that the gate trains on.
"""

import io

from PIL import Image, ImageEnhance, ImageFilter

from funduscope.photo.retina import Retina


def spoilt_copies(retina: Retina) -> dict[str, bytes]:
    picture = Image.fromarray(retina.picture.pixels)
    copies = {
        "blurred": picture.filter(ImageFilter.GaussianBlur(retina.field.diameter / 80)),
        "darkened": ImageEnhance.Brightness(picture).enhance(0.06),
        "washed_out": Image.blend(picture, Image.new("RGB", picture.size, "white"), 0.93),
    }
    return {name: _saved(copy) for name, copy in copies.items()}


def _saved(picture: Image.Image) -> bytes:
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=90)
    return file.getvalue()
