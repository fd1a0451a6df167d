"""Generated photographs of the outer eye, as a fundus camera takes them when it is drawn back.

They are the hardest thing for the gate to refuse: a pupil glows orange, a reflection passes for
the disc, and the white of the eye has vessels. Positions run from -1 to 1 across the picture.
"""

import cv2
import numpy as np

from funduscope.system.arrays import Floats, Pixels

Rng = np.random.Generator

_SKINS = np.array([(235, 180, 150), (200, 130, 90), (150, 85, 50), (80, 45, 28)])
_IRISES = np.array([(60, 30, 15), (125, 65, 25), (175, 110, 45), (115, 110, 70), (105, 120, 140)])


def outer_eye(rng: Rng, retina: Pixels) -> Pixels:
    """The size of `retina`, whose vessels it borrows for the sclera."""
    size = len(retina)
    unit = ((np.arange(size) + 0.5) * 2 / size - 1).astype(np.float32)
    centre, iris = rng.normal(0, 0.14, 2), rng.uniform(0.3, 1.05)
    x, y = np.meshgrid(unit - np.float32(centre[0]), unit - np.float32(centre[1]))
    away = np.hypot(x, y)

    picture = _sclera(rng, retina)
    picture = _over(picture, _iris(rng, x, y, iris), (iris - away) / rng.uniform(0.02, 0.12))
    pupil = iris * rng.uniform(0.2, 0.75)
    picture = _over(picture, _pupil(rng, away / pupil), (pupil - away) / 0.015)
    picture = _with_lids(rng, picture, centre, iris)
    for _ in range(rng.integers(5)):  # the flash, thrown back by the cornea
        at, radius = rng.normal(0, 0.35 * iris, 2), rng.uniform(0.015, 0.13)
        depth = 1 - np.hypot(x - at[0], y - at[1]) / radius
        picture = _over(picture, np.array([255, 245, 215]), depth / rng.uniform(0.1, 0.8))

    warmth = rng.uniform(0, 1)
    picture *= np.array([1, 1 - 0.35 * warmth, 1 - 0.7 * warmth]) * rng.uniform(0.45, 1.2)
    picture *= np.exp(0.2 * _mottle(rng, size, 3) - rng.uniform(0, 0.7) * away[..., None] ** 2)
    soft = cv2.GaussianBlur(picture, (0, 0), size * np.exp(rng.uniform(-6.3, -4.3)))
    return np.asarray(soft.clip(0, 255), np.uint8)


def _mottle(rng: Rng, size: int, cells: int) -> Floats:
    coarse = rng.normal(size=(cells, cells)).astype(np.float32)
    return np.asarray(cv2.resize(coarse, (size, size), interpolation=cv2.INTER_CUBIC), np.float32)[
        ..., None
    ]


def _over(below: Floats, above: Floats, cover: Floats) -> Floats:
    return np.asarray(below + (above - below) * cover.clip(0, 1)[..., None], np.float32)


def _sclera(rng: Rng, retina: Pixels) -> Floats:
    size = len(retina)
    middle = np.rot90(
        retina[size // 5 : -size // 5, size // 5 : -size // 5, 1], int(rng.integers(4))
    )
    green = cv2.resize(middle.astype(np.float32), (size, size)) + 10
    vessels = (1 - green / cv2.GaussianBlur(green, (0, 0), size / 50)).clip(0, 1)[..., None]
    white = np.array([235, 215, 195]) - rng.uniform(0, 1) * np.array([15, 65, 80])
    return np.asarray(white * np.exp(-vessels * rng.uniform(1, 5) * [0.35, 1, 1]), np.float32)


def _iris(rng: Rng, x: Floats, y: Floats, radius: float) -> Floats:
    """Fibres that run outwards, and a darker rim."""
    rings, spokes = int(rng.integers(4, 14)), int(rng.integers(40, 160))
    around = (np.arctan2(y, x) / (2 * np.pi) + 0.5) * (spokes - 1)
    out = (np.hypot(x, y) / radius).clip(0, 1)
    noise = rng.normal(size=(rings, spokes)).astype(np.float32)
    fibres = cv2.remap(noise, around, out * (rings - 1), cv2.INTER_LINEAR)[..., None]
    shade = rng.uniform(0.02, 0.22) * fibres + 0.07 * _mottle(rng, len(x), 24)
    colour = _IRISES[rng.integers(len(_IRISES))] * rng.uniform(0.7, 1.4)
    return np.asarray(colour * np.exp(shade - rng.uniform(0, 0.7) * out[..., None] ** 6))


def _pupil(rng: Rng, away: Floats) -> Floats:
    """Black, grey with cataract, or glowing with the retina's light behind the lens's flaws."""
    glow = np.array([230, rng.uniform(60, 150), rng.uniform(10, 60)]) * rng.uniform(0.3, 1.1)
    colour = (glow, glow, np.full(3, 12), np.full(3, rng.uniform(40, 150)))[rng.integers(4)]
    flaws = (_mottle(rng, len(away), int(rng.integers(8, 40))) - 1).clip(0, 1) * rng.uniform(0, 0.7)
    return np.asarray(colour * (1 - flaws) * np.exp(-0.4 * away[..., None].clip(0, 1) ** 2))


def _with_lids(rng: Rng, picture: Floats, centre: Floats, iris: float) -> Floats:
    size = len(picture)
    unit = (np.arange(size) + 0.5) * 2 / size - 1
    tone = rng.uniform(0, len(_SKINS) - 1)
    colour = np.array([np.interp(tone, range(len(_SKINS)), channel) for channel in _SKINS.T])
    skin = colour * np.exp(0.04 * _mottle(rng, size, 70) + 0.08 * _mottle(rng, size, 8))
    for side in (-1, 1):  # the upper lid, then the lower
        across = (unit - centre[0]) / (iris * rng.uniform(1.9, 2.6))
        edge = centre[1] + side * iris * rng.uniform(0.55, 1.2) * (1 - across**2)
        beyond = side * (unit[:, None] - edge)
        crease = np.exp(-(((beyond - iris * rng.uniform(0.2, 0.6)) / 0.03) ** 2))[..., None]
        picture = _over(picture, skin * (1 - 0.35 * crease), beyond / 0.02)
        for column in rng.integers(size, size=rng.integers(0, 70)):
            heading = side * np.pi / 2 * (1 - 0.6 * across[column]) + rng.normal(0, 0.25)
            headings = heading + rng.normal(0, 0.15, 5).cumsum()
            steps = np.column_stack([np.cos(headings), np.sin(headings)]) * iris * size / 22
            root = np.array([column, (edge[column] + 1) * size / 2])
            lash = root + (steps.cumsum(axis=0) - steps[0]) * rng.choice([1, 1, -0.7])
            cv2.polylines(picture, [lash.round().astype(np.int32)], False, (30, 18, 12))
    return picture
