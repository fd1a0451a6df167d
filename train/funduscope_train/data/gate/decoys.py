"""Generated pictures that are not retinas, for training the gate.

They do not try to list what an operator might upload. They have the edges, blobs and dark lines
of ordinary pictures, often in a retina's colours, so that only retinal structure tells them apart.
"""

import cv2
import numpy as np
from PIL import Image, ImageDraw

from funduscope.system.arrays import Floats, Pixels
from funduscope_train.data.gate.outer_eye import outer_eye

Rng = np.random.Generator


def decoy(rng: Rng, retina: Pixels) -> Pixels:
    """A picture the size of `retina`, from which some kinds borrow their texture."""
    if rng.random() < 0.55:
        return outer_eye(rng, retina)
    size = len(retina)
    kind = rng.integers(7)
    if kind == 0:
        return _scramble(rng, retina)
    canvas = Image.new("RGB", (size, size), _colour(rng))
    draw = ImageDraw.Draw(canvas)
    for paint in ([_leaves], [_leaves], [_text], [_rings], [_strokes], [])[kind - 1]:
        paint(rng, draw, size)
    picture = np.asarray(canvas, np.float32)
    picture += _clouds(rng, size, rng.uniform(0.3, 2)) * rng.uniform(0, 25)
    bend = rng.uniform(0, 0.05) * size * _clouds(rng, size, 2.5, channels=2)
    positions = (np.dstack(np.meshgrid(range(size), range(size))) + bend).astype(np.float32)
    bent = cv2.remap(
        picture, positions[..., 0], positions[..., 1], cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT
    )
    picture = np.asarray(cv2.GaussianBlur(bent, (0, 0), rng.uniform(0.3, 1.5)))
    if rng.random() < 0.5:
        tint = np.array([1, rng.uniform(0.35, 0.7), rng.uniform(0.05, 0.4)])
        picture = (picture.mean(axis=2, keepdims=True) * rng.uniform(0.2, 0.8) + 90) * tint
    return picture.clip(0, 255).astype(np.uint8)


def _colour(rng: Rng) -> tuple[int, ...]:
    return tuple(int(v) for v in (rng.uniform(20, 235) + rng.normal(0, 35, 3)).clip(0, 255))


def _clouds(rng: Rng, size: int, slope: float, channels: int = 1) -> Floats:
    """Noise whose spectrum falls off by `slope`, with a deviation of one."""
    frequency = np.hypot(np.fft.fftfreq(size)[:, None], np.fft.rfftfreq(size))
    frequency[0, 0] = np.inf
    spectrum = np.fft.rfft2(rng.normal(size=(channels, size, size))) / frequency**slope
    noise = np.moveaxis(np.fft.irfft2(spectrum), 0, -1)
    return np.asarray(noise / noise.std(), np.float32)


def _leaves(rng: Rng, draw: ImageDraw.ImageDraw, size: int) -> None:
    """Overlapping shapes of every size, which share the statistics of natural scenes."""
    for reach in sorted(size * 0.02 * (1 + rng.pareto(1.0, rng.integers(10, 300))), reverse=True):
        centre, extent = rng.uniform(0, size, 2), min(reach, size) * rng.uniform(0.2, 1, 2)
        shape = draw.ellipse if rng.random() < 0.7 else draw.rectangle
        shape([*(centre - extent), *(centre + extent)], _colour(rng))


def _text(rng: Rng, draw: ImageDraw.ImageDraw, size: int) -> None:
    height = int(rng.integers(5, 20))
    for top in range(0, size, int(height * rng.uniform(1.2, 2.5))):
        letters = rng.choice(list("abcdefghijklmnopqrstuvwxyz0123456789_|      "), size // 3)
        draw.text((rng.uniform(0, 30), top), "".join(letters), _colour(rng), font_size=height)


def _rings(rng: Rng, draw: ImageDraw.ImageDraw, size: int) -> None:
    """Round things with a bright spot: an iris and pupil, a lamp, a fruit."""
    centre = size * rng.uniform(0.3, 0.7, 2)
    for radius in sorted(size * rng.uniform(0.04, 0.5, rng.integers(1, 5)), reverse=True):
        draw.circle(tuple(centre), radius, _colour(rng))
    if rng.random() < 0.5:
        _strokes(rng, draw, size)
    draw.circle(tuple(size * rng.uniform(0.2, 0.8, 2)), size * rng.uniform(0.02, 0.09), "ivory")


def _strokes(rng: Rng, draw: ImageDraw.ImageDraw, size: int) -> None:
    """Dark lines that form no vessel tree: hair, lashes, cracks."""
    for _ in range(rng.integers(3, 60)):
        heading = rng.uniform(0, 2 * np.pi) + rng.normal(0, 0.25, rng.integers(3, 25)).cumsum()
        steps = np.column_stack([np.cos(heading), np.sin(heading)]) * size / 30
        path = rng.uniform(0, size, 2) + steps.cumsum(axis=0)
        draw.line(
            path.ravel().tolist(), tuple(v // 2 for v in _colour(rng)), int(rng.integers(1, 4))
        )
    if rng.random() < 0.5:
        draw.circle(tuple(size * rng.uniform(0.2, 0.8, 2)), size * 0.07, "khaki")


def _scramble(rng: Rng, retina: Pixels) -> Pixels:
    """A retina's own texture with its structure destroyed, by random phases or as a negative."""
    size = len(retina)
    middle = cv2.resize(retina[size // 5 : -size // 5, size // 5 : -size // 5], (size, size))
    mean = middle.mean(axis=(0, 1))
    if rng.random() < 0.3:
        return np.asarray((2 * mean - middle).clip(0, 255), np.uint8)
    phases = np.exp(1j * np.angle(np.fft.rfft2(rng.normal(size=(size, size)))))[..., None]
    texture = np.fft.irfft2(np.fft.rfft2(middle - mean, axes=(0, 1)) * phases, axes=(0, 1))
    return np.asarray((mean + texture).clip(0, 255), np.uint8)
