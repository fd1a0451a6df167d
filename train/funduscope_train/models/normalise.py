"""Input normalisation. It is part of each network, so that the exported graph takes raw pixels.

These layers always run in FP32: their sums and epsilons do not survive half precision.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class ImageNetNormalise(nn.Module):
    """The papers' standardisation, with ImageNet's channel means and deviations."""

    mean: Tensor
    deviation: Tensor

    def __init__(self) -> None:
        super().__init__()
        for name, values in (("mean", (0.485, 0.456, 0.406)), ("deviation", (0.229, 0.224, 0.225))):
            self.register_buffer(name, 255 * torch.tensor(values).view(1, 3, 1, 1), False)

    def forward(self, images: Tensor) -> Tensor:
        return (images - self.mean) / self.deviation


def _lit(images: Tensor) -> Tensor:
    return ((images.amax(dim=1, keepdim=True) - 3) / 8).clamp(0, 1)


def lit_mask(images: Tensor) -> Tensor:
    """(n, 1, h, w): 1 on the retina, 0 on the black surround and two pixels in from it."""
    return -F.max_pool2d(F.max_pool2d(-_lit(images), (5, 1), 1, (2, 0)), (1, 5), 1, (0, 2))


class LocalNormalise(nn.Module):
    """Keep local detail and drop what belongs to the camera: lighting, colour cast and contrast.

    Each channel becomes its difference from the local mean, over the local brightness, scaled
    by its average magnitude. The mean ignores the surround, so the rim leaves no halo.
    With `shading`, that share of what is broader stays: a blocked artery shows only as pallor.
    """

    _CELL = 8  # the local mean is found at 1/8 scale
    _DARK = 12.0  # grey levels; stops noise in shadows from being amplified
    _FLAT = 0.01  # likewise for a picture with next to no detail

    def __init__(self, size: int, shading: float = 0) -> None:
        super().__init__()
        self.shading = shading
        self.window = max(3, size // 80 | 1)  # applied twice, sigma is about 1/24 of the field

    def forward(self, images: Tensor) -> Tensor:
        mask = lit_mask(images)
        sums = F.avg_pool2d(torch.cat([images * mask, mask], dim=1), self._CELL)
        whole = sums.mean((2, 3), keepdim=True)
        for _ in range(2):
            sums = F.avg_pool2d(sums, self.window, 1, self.window // 2)
        coarse = sums[:, :3] / (sums[:, 3:] + 1e-4)
        if self.shading:
            coarse = (1 - self.shading) * coarse + self.shading * whole[:, :3] / (
                whole[:, 3:] + 1e-4
            )
        background = F.interpolate(coarse, scale_factor=self._CELL, mode="bilinear")
        detail = mask * (images - background) / (background.mean(1, keepdim=True) + self._DARK)
        lit = mask.mean((2, 3), keepdim=True) + 1e-4
        magnitude = detail.abs().mean((2, 3), keepdim=True) / lit
        # Some cameras leave only noise in the blue channel, so the others set part of its scale.
        scale = magnitude + magnitude.mean(1, keepdim=True) / 2 + self._FLAT
        return (detail / scale).clamp(-8, 8)


class Smooth(nn.Module):
    """Blur brightness a little and colour more, without mixing in the surround.

    File formats and scalers differ mostly in the finest detail, and JPEG and WebP above all in
    that of colour. Removing it makes the grade depend less on how a photograph was saved.
    """

    luma: Tensor

    def __init__(self, luma_sigma: float, colour_sigma: float) -> None:
        super().__init__()
        # Colour is blurred on a coarser grid. Going there and back blurs too, by cell^2 / 4.
        self.cell = next((cell for cell in (4, 2) if colour_sigma >= 0.7 * cell), 1)
        remaining = math.sqrt((colour_sigma / self.cell) ** 2 - (self.cell > 1) / 4)
        self.blur_luma, self.blur_colour = _Gaussian(luma_sigma, 2), _Gaussian(remaining, 4)
        self.register_buffer("luma", torch.tensor([0.299, 0.587, 0.114]).view(1, 3, 1, 1), False)

    def forward(self, images: Tensor) -> Tensor:
        lit = _lit(images)
        weighted = lit * images
        fine = self.blur_luma(torch.cat([lit, (weighted * self.luma).sum(1, keepdim=True)], dim=1))
        coarse = torch.cat([F.avg_pool2d(plane, self.cell) for plane in (lit, weighted)], dim=1)
        coarse = self.blur_colour(coarse)
        colour = coarse[:, 1:] / (coarse[:, :1] + 1e-4)
        colour = colour - (colour * self.luma).sum(dim=1, keepdim=True)
        colour = F.interpolate(colour, scale_factor=self.cell, mode="bilinear")
        luma: Tensor = fine[:, 1:] / (fine[:, :1] + 1e-4)
        return lit * (luma + colour).clamp(0, 255)


class _Gaussian(nn.Module):
    kernel: Tensor

    def __init__(self, sigma: float, planes: int) -> None:
        super().__init__()
        self.radius, self.planes = math.ceil(3 * sigma), planes
        taps = (-((torch.arange(-self.radius, self.radius + 1) / sigma) ** 2) / 2).softmax(0)
        self.register_buffer("kernel", taps.repeat(planes, 1, 1, 1), False)

    def forward(self, images: Tensor) -> Tensor:
        across = F.conv2d(images, self.kernel, padding=(0, self.radius), groups=self.planes)
        down = self.kernel.transpose(2, 3)
        return F.conv2d(across, down, padding=(self.radius, 0), groups=self.planes)


class DiscNormalise(nn.Module):
    """Standardise each channel of a disc crop within a round window, and blank the rest.

    A camera's colour and exposure go, and so do the corners, where the field's black rim shows
    for some disc positions and not for others.
    """

    window: Tensor
    _FLAT = 2.0  # grey levels; keeps an empty channel's noise small

    def __init__(self, size: int, grey: bool) -> None:
        super().__init__()
        self.grey = grey
        unit = (torch.arange(size) + 0.5) * 2 / size - 1
        window = ((1 - torch.hypot(unit, unit[:, None])) / 0.15).clamp(0, 1)
        self.register_buffer("window", window[None, None], False)

    def forward(self, images: Tensor) -> Tensor:
        mask = self.window * lit_mask(images)
        if self.grey:
            images = images.mean(1, keepdim=True).expand_as(images)
        area = mask.mean((2, 3), keepdim=True) + 1e-4
        centred = images - (images * mask).mean((2, 3), keepdim=True) / area
        deviation = ((centred.square() * mask).mean((2, 3), keepdim=True) / area).sqrt()
        return mask * centred / (deviation + self._FLAT)
