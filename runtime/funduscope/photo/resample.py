"""Pillow's antialiased bicubic resampling, in under half of its time.

Each axis is a product with a narrow band of weights, which BLAS does with vector instructions.
The weights and the roundings are Pillow's. Only the sums are in floating point, which leaves a few
values in 100,000 one grey level off.
"""

import math

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from funduscope.system.arrays import Floats, Integers, Pixels

_STRIP = 4  # output rows to a product; more would mostly multiply zeros
_STRIPS = 4  # products to a call; few enough that their input stays in the processor's cache
_SERIAL = 2**18  # multiply-adds in a product, above which BLAS would start threads of its own
_HALVES_UP = np.array([2.0**-16, 0, 0, 0])  # a scalar to OpenCV, which would round them to even


def resample(pixels: Pixels, box: tuple[float, float, float, float], size: int) -> Pixels:
    """The box (left, top, right, bottom) at `size` x `size`. Beyond the picture lies black."""
    left, top, right, bottom = box
    rows = _Axis(top, bottom, size, pixels.shape[0])
    columns = _Axis(left, right, size, pixels.shape[1])
    region = pixels[rows.seen, columns.seen]
    if not region.size:
        return np.zeros((size, size, 3), np.uint8)
    # The first pass is rounded, so the order matters. This is Pillow's.
    if rows.shrinkage > max(0, 2 * columns.shrinkage):
        return _transposed(columns.apply(_transposed(rows.apply(region))))
    return rows.apply(_transposed(columns.apply(_transposed(region))))


def _transposed(pixels: Pixels) -> Pixels:
    return np.asarray(cv2.transpose(pixels), np.uint8)


class _Axis:
    """The weights that take `start` to `end`, of an axis `length` long, to `size` pixels."""

    def __init__(self, start: float, end: float, size: int, length: int) -> None:
        origin, limit = math.floor(start), math.ceil(end)
        self.seen = slice(min(max(origin, 0), length), min(max(limit, 0), length))
        self.shrinkage = limit - origin - size
        first, weights = _taps(start - origin, end - origin, size, limit - origin)
        # Within a call, each strip reads the input from one step further on.
        self._size, self._step = size, max(1, round(_STRIP * (end - start) / size))
        rows = np.arange(size)
        call, strip, _ = np.unravel_index(rows, (size, _STRIPS, _STRIP))
        first += origin - self.seen.start - strip * self._step
        self._starts = np.minimum.reduceat(first, rows[:: _STRIPS * _STRIP])
        columns = (first - self._starts[call])[:, None] + np.arange(weights.shape[1])
        self._bands = np.zeros((len(self._starts), _STRIPS, _STRIP, columns.max() + 1), np.float32)
        self._bands.reshape(-1, self._bands.shape[3])[rows[:, None], columns] = weights

    def apply(self, pixels: Pixels) -> Pixels:
        """Resample the first axis, of which `pixels` holds the part that is `seen`."""
        source = pixels.reshape(len(pixels), -1)
        result = np.zeros((len(self._bands), _STRIPS * _STRIP, source.shape[1]), np.uint8)
        width = max(1, _SERIAL // self._bands[0, 0].size)
        for x in range(0, source.shape[1], width):
            self._multiply(source[:, x : x + width], result[..., x : x + width])
        return result.reshape(-1, *pixels.shape[1:])[: self._size]

    def _multiply(self, source: Pixels, result: Pixels) -> None:
        reach, width = self._bands.shape[3], source.shape[1]
        values = np.zeros(((_STRIPS - 1) * self._step + reach, width), np.float32)
        windows = sliding_window_view(values, reach, 0)[:: self._step].swapaxes(1, 2)
        for start, bands, rows in zip(self._starts.tolist(), self._bands, result, strict=True):
            low, high = max(0, start), min(len(source), start + len(values))
            if low < high:
                values[low - start : high - start] = source[low:high]
                values[high - start :] = 0  # the starts only grow, so what lies before is still 0
                sums = (bands @ windows).reshape(-1, width)
                cv2.add(sums, _HALVES_UP, rows, dtype=cv2.CV_8U)  # rounds and clips in one pass


def _taps(start: float, end: float, size: int, length: int) -> tuple[Integers, Floats]:
    """For each output pixel, its first input pixel and the weights from there on."""
    start32, end32 = np.float32(start), np.float32(end)  # as Pillow holds them
    scale = float(end32 - start32) / size
    stretch = max(1.0, scale)
    centres = float(start32) + (np.arange(size) + 0.5) * scale
    first = np.maximum((centres - 2 * stretch + 0.5).astype(int), 0)
    beyond = np.minimum((centres + 2 * stretch + 0.5).astype(int), length)
    positions = first[:, None] + np.arange(2 * math.ceil(2 * stretch) + 1)
    x = np.abs((positions - centres[:, None] + 0.5) * (1 / stretch))
    weights = np.where(x < 1, (1.5 * x - 2.5) * x * x + 1, (((x - 5) * x + 8) * x - 4) * -0.5)
    weights *= (x < 2) & (positions < beyond[:, None])
    weights /= weights.sum(axis=1, keepdims=True)
    return first, np.round(weights * 2**22) / 2**22
