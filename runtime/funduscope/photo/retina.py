"""The one preprocessing path, shared by screening and training."""

import math
from dataclasses import dataclass

from funduscope.photo.crop import crop_field
from funduscope.photo.field import FieldOfView, find_field
from funduscope.photo.files.decode import decode
from funduscope.photo.files.picture import Picture, reduced
from funduscope.photo.files.source import PhotoFile
from funduscope.system.arrays import Pixels

# Decoding at a reduced scale is a crude filter. With the field 1.5 times the crop's size or more,
# the antialiased resampling that follows hides which scale was used.
_OVERSAMPLING = 1.5
_MIN_WORKING_SIZE = 640
_CUT = 0.85  # many sensors are about this much shorter than the field is wide
_FOR_THE_DISC = 900  # pixels down a picture that is usually fine enough for the disc's crop too


@dataclass(frozen=True)
class Retina:
    """A decoded photograph and its field of view."""

    picture: Picture
    field: FieldOfView
    finest: Picture  # as it was decoded, which may be finer than `picture`

    @property
    def diameter(self) -> float:
        """The field's diameter in the file's own pixels."""
        return self.field.diameter * self.picture.reduction

    def crop(self, size: int) -> Pixels:
        return crop_field(self.picture.pixels, self.field, size)

    def to_unit(self, x: float, y: float) -> tuple[float, float]:
        """A position in the file's own pixels, measured from the field's centre in radii."""
        return self.field.to_unit(x / self.picture.reduction, y / self.picture.reduction)


def load_retina(file: PhotoFile, crop_size: int) -> Retina:
    """Decode `file` finely enough for crops of up to `crop_size`, and find its field of view."""
    wanted = max(_MIN_WORKING_SIZE, math.ceil(_OVERSAMPLING * crop_size))
    short_side = max(_MIN_WORKING_SIZE, math.ceil(_CUT * wanted))
    finest = decode(file, max(_FOR_THE_DISC, short_side))
    picture = reduced(finest, short_side)
    field = find_field(picture.pixels)
    if field.diameter < wanted and picture.reduction > 1:  # an uncut field, or a wide border
        finest = picture = finer(file, picture, finest, wanted / max(field.diameter, wanted / 4))
        field = find_field(picture.pixels)
    return Retina(picture, field, finest)


def finer(file: PhotoFile, picture: Picture, finest: Picture, times: float) -> Picture:
    """`picture` at least so many times as fine, or in full. `finest` may spare decoding again."""
    short_side = math.ceil(times * min(picture.pixels.shape[:2]))
    if finest.reduction > 1 and min(finest.pixels.shape[:2]) < short_side:
        return decode(file, short_side)
    return reduced(finest, short_side)
