"""The one preprocessing path, shared by screening and training."""

import math
from dataclasses import dataclass

from funduscope.photo.crop import crop_field
from funduscope.photo.field import FieldOfView, find_field
from funduscope.photo.files.decode import decode
from funduscope.photo.files.picture import Picture
from funduscope.photo.files.source import PhotoFile
from funduscope.system.arrays import Pixels

# Decoding at a reduced scale is a crude filter. With the field 1.5 times the crop's size or more,
# the antialiased resampling that follows hides which scale was used.
_OVERSAMPLING = 1.5
_MIN_WORKING_SIZE = 640
_CUT = 0.85  # many sensors are about this much shorter than the field is wide


@dataclass(frozen=True)
class Retina:
    """A decoded photograph and its field of view."""

    picture: Picture
    field: FieldOfView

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
    picture = decode(file, max(_MIN_WORKING_SIZE, math.ceil(_CUT * wanted)))
    field = find_field(picture.pixels)
    if field.diameter < wanted and picture.reduction > 1:  # an uncut field, or a wide border
        short_side = min(picture.pixels.shape[:2])
        picture = decode(file, math.ceil(short_side * wanted / max(field.diameter, wanted / 4)))
        field = find_field(picture.pixels)
    return Retina(picture, field)
