"""Cut outlined lesions out of some photographs, and graft them into healthy ones.

In small training sets a referable eye is usually full of lesions, so a network can get by on a
photograph's overall look, which changes with the camera. A grafted eye differs from a healthy one
in nothing but a few lesions. Draws come from `seeded_threads.generator`.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image
from scipy import ndimage
from torch import Tensor
from torch.nn import functional as F

from funduscope_train.data.augment.macula import Macula
from funduscope_train.data.cache import Sample
from funduscope_train.data.gate.faults import below, normal, smooth, uniform

_WINDOW = 1 / 12  # of the field's width; larger lesions are left out
_MICROANEURYSM = 1 / 120  # the same; about 110 micrometres
_FAINTEST = 0.07  # in natural logs of green
_DARK_SHARE = 0.65  # outlined exudates far outnumber haemorrhages, but fewer eyes have them
_SHADOW = 10.0  # grey levels; keeps ratios steady where a channel is nearly black
_MOST_LESIONS = 20
_MOST_EXUDATES = 25


class LesionBank:
    """Each lesion is (4, w, w): the log of its ratio to the retina around it, then its outline."""

    def __init__(self, samples: Sequence[Sample]) -> None:
        self.kinds: dict[tuple[bool, bool], list[Tensor]] = {}  # by (dark, large)
        for sample in samples:
            if sample.attention:
                with Image.open(sample.crop) as crop, Image.open(sample.attention) as outline:
                    self._collect(np.asarray(crop), np.asarray(outline) > 100)

    @property
    def usable(self) -> bool:
        return any(large for _, large in self.kinds)

    def _collect(self, crop: np.ndarray, outlined: np.ndarray) -> None:
        size = len(crop)
        half = max(4, round(size * _WINDOW / 2))
        around = ~ndimage.binary_dilation(outlined, iterations=2) & (crop.max(axis=2) > _SHADOW)
        spread = size / 100
        weight = ndimage.gaussian_filter(around.astype(float), spread) + 1e-9
        retina = ndimage.gaussian_filter(crop * around[..., None] * 1.0, (spread, spread, 0))
        ratios = np.log((crop + _SHADOW) / (retina / weight[..., None] + _SHADOW))
        numbered, _ = ndimage.label(outlined, np.ones((3, 3)))
        for number, box in enumerate(ndimage.find_objects(numbered), start=1):
            middle = [(side.start + side.stop) // 2 for side in box]
            window = tuple(slice(centre - half, centre + half) for centre in middle)
            extent = max(side.stop - side.start for side in box)
            if extent > 1.3 * half or min(middle) < half or max(middle) > size - half:
                continue
            own = numbered[window] == number
            green = ratios[window][own, 1]
            if np.abs(green).max() < _FAINTEST:
                continue
            edge = ndimage.gaussian_filter(ndimage.binary_dilation(own).astype(float), 0.7)
            lesion = np.dstack([ratios[window] * edge[..., None], own]).transpose(2, 0, 1)
            large = own.sum() > math.pi / 4 * (size * _MICROANEURYSM) ** 2
            kind = (bool(green.mean() < 0), bool(large))
            self.kinds.setdefault(kind, []).append(torch.from_numpy(lesion).float())

    def graft(self, image: Tensor, macula: Macula | None = None) -> tuple[Tensor, Tensor]:
        """A crop (3, size, size) with moderate retinopathy added, and the outlines (size, size).

        Given a `macula`, it also gets a cluster of exudates there.
        """
        size = image.shape[-1]
        lit = image.amax(0) > 2 * _SHADOW
        added = image.new_zeros(4, size, size)
        strength = uniform(0.7, 1.25)
        for number in range(round(math.exp(uniform(math.log(3), math.log(_MOST_LESIONS))))):
            # Microaneurysms alone would be grade 1.
            lesion = _turned(self._pick(large=number < 2 or uniform(0, 1) < 0.3)).to(image)
            width = lesion.shape[-1]
            for _ in range(10):
                top, left = below(size - width + 1), below(size - width + 1)
                window = (slice(top, top + width), slice(left, left + width))
                if lit[window].all():
                    added[:, *window] += lesion
                    break
        if macula and (False, True) in self.kinds:
            self._add_exudates(added, lit, macula)
        ratios = smooth(added[:3], uniform(0.1, 0.8) / size) * strength
        # Some cameras record next to no blue, and others as much as green.
        ratios[2].lerp_(ratios[1], uniform(0, 1))
        return (image * ratios.exp()).clamp(0, 255), added[3].clamp(0, 1)

    def _add_exudates(self, added: Tensor, lit: Tensor, macula: Macula) -> None:
        """Exudates gather around a leak, so they are scattered about one point near the fovea."""
        size, angle, away = len(lit), uniform(0, 2 * math.pi), uniform(0.15, 0.9) * macula.radius
        leak = torch.tensor([macula.y + away * math.sin(angle), macula.x + away * math.cos(angle)])
        spread = uniform(0.12, 0.5) * macula.radius
        for number in range(round(math.exp(uniform(math.log(3), math.log(_MOST_EXUDATES))))):
            lesion = _turned(self._pick(number < 1 or uniform(0, 1) < 0.35, dark=False)).to(added)
            width = lesion.shape[-1]
            corner = (leak + spread * normal(leak) + 1) * size / 2 - width / 2
            top, left = corner.round().long().clamp(0, size - width).tolist()
            window = (slice(top, top + width), slice(left, left + width))
            if lit[window].all():
                added[:, *window] = added[:, *window].where(lesion[3] == 0, 0) + lesion

    def _pick(self, large: bool, dark: bool | None = None) -> Tensor:
        dark = uniform(0, 1) < _DARK_SHARE if dark is None else dark
        choices = ((dark, large), (not dark, large), (dark, True), (not dark, True))
        lesions = next(self.kinds[kind] for kind in choices if kind in self.kinds)
        return lesions[below(len(lesions))]


def _turned(lesion: Tensor) -> Tensor:
    angle, shrink = uniform(0, 2 * math.pi), uniform(0.85, 1.35)
    cos, sin = shrink * math.cos(angle), shrink * math.sin(angle)
    warp = torch.tensor([[[cos, -sin, 0], [sin, cos, 0]]])
    grid = F.affine_grid(warp, [1, *lesion.shape], align_corners=False)
    return F.grid_sample(lesion[None], grid, align_corners=False)[0]
