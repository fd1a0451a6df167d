"""Find the camera's field of view: the lit circle, or an ellipse if the file was stretched.

The outline of whatever differs from the surround is traced on a thumbnail. A consensus fit picks
the ellipse that most of that outline lies on, so clipped sides, a notch and shadows do not move
it. The rim is then located to a fraction of a pixel on the picture itself.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from funduscope.system.arrays import Floats, Pixels
from funduscope.system.percentiles import percentiles

_THUMBNAIL = 256
_ON_RIM = 1.5  # thumbnail pixels between an outline point and an ellipse that it lies on
_MAX_STRETCH = 1.9  # a 16:9 frame squeezed into a square is 1.78
_MIN_RIM_SHARE = 0.08  # of the circumference; a tight crop shows only its four corners
_MIN_LIT_SHARE = 0.02  # of the frame
# Shares of the retina's brightness. The low level keeps a dark periphery; the others cut off the
# halo that a flare throws into the surround.
_LIT_LEVELS = (0.12, 0.25, 0.45, 0.7)
_SOFT_EDGE = 0.12
_SHARP_EDGE = 0.75  # a rim this sharp ends the search
_CLEAR_EDGE = 0.5  # and so does this one, once a higher level makes it no sharper
_RIDGE = 1e-6 * np.eye(4)  # keeps a fit solvable when its points coincide


@dataclass(frozen=True)
class FieldOfView:
    """An upright ellipse and the box that clips it. Pixel (0, 0) spans 0 to 1 on both axes."""

    x: float
    y: float
    radius_x: float
    radius_y: float
    box: tuple[float, float, float, float]  # left, top, right, bottom
    rim_visible: bool = True
    alone: bool = True  # False if something as large lies beside it, as in a montage of two eyes

    @property
    def diameter(self) -> float:
        return 2 * min(self.radius_x, self.radius_y)

    def mapped(self, scale: tuple[float, float], shift: tuple[int, int] = (0, 0)) -> "FieldOfView":
        """The same field in a picture whose coordinates are these, scaled and then shifted."""
        (x, y), top_left, bottom_right = (
            np.array([(self.x, self.y), self.box[:2], self.box[2:]]) * scale + shift
        ).tolist()
        radius_x, radius_y = self.radius_x * scale[0], self.radius_y * scale[1]
        box = (*top_left, *bottom_right)
        return replace(self, x=x, y=y, radius_x=radius_x, radius_y=radius_y, box=box)

    def to_unit(self, x: float, y: float) -> tuple[float, float]:
        """A position in the picture, measured from the field's centre in radii."""
        return (x - self.x) / self.radius_x, (y - self.y) / self.radius_y


def find_field(pixels: Pixels) -> FieldOfView:
    """The field of view. Where no rim shows, the lit area is taken as a tight crop of one."""
    height, width = pixels.shape[:2]
    shrink = min(1.0, _THUMBNAIL / max(height, width))
    size = (max(1, round(width * shrink)), max(1, round(height * shrink)))
    thumbnail = np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA), np.uint8)
    scale = (width / size[0], height / size[1])

    surround, noise = _surround(thumbnail)
    if surround is None:
        return _tight_crop((0, 0, width, height))
    contrast = _contrast(thumbnail, surround)
    outline, ellipse = _trace(contrast, noise)
    if outline is None:
        return _tight_crop((0, 0, width, height))
    if ellipse is None:
        lit = _tight_crop((*(outline.min(axis=0) - 0.5), *(outline.max(axis=0) + 0.5))).mapped(
            scale
        )
        return _inside_mount(pixels, _refine_box(pixels, surround, lit, max(scale)))

    x, y, radius_x, radius_y = map(float, ellipse)
    box = _clipping_box(outline, ellipse, size)
    rough = FieldOfView(x, y, radius_x, radius_y, box, alone=_is_alone(contrast, ellipse))
    field = _refine_rim(pixels, surround, rough.mapped(scale))
    return _refine_box(pixels, surround, field, max(scale))


def _inside_mount(pixels: Pixels, lit: FieldOfView) -> FieldOfView:
    """A photograph pasted on another colour has a surround of its own, so look again inside."""
    left, top, right, bottom = (round(edge) for edge in lit.box)
    inner = pixels[max(0, top) : bottom, max(0, left) : right]
    if not 0.05 < inner.size / pixels.size < 0.98:
        return lit
    found = find_field(inner)
    return found.mapped((1, 1), (max(0, left), max(0, top))) if found.rim_visible else lit


def _is_alone(contrast: Floats, ellipse: Floats) -> bool:
    y, x = (np.arange(length) + 0.5 for length in contrast.shape)
    reach = ((x - ellipse[0]) / ellipse[2]) ** 2 + ((y[:, None] - ellipse[1]) / ellipse[3]) ** 2
    inside = contrast[reach < 1]
    level = 0.3 * inside.sum() / np.float64(max(1, inside.size))
    return bool((contrast[reach > 1.15**2] > level).sum() < 0.3 * (inside > level).sum())


def _tight_crop(box: tuple[float, ...]) -> FieldOfView:
    left, top, right, bottom = map(float, box)
    radius = float(np.hypot(right - left, bottom - top)) / 2  # keeps lesions in the corners
    centre = (left + right) / 2, (top + bottom) / 2
    return FieldOfView(*centre, radius, radius, (left, top, right, bottom), rim_visible=False)


def _surround(thumbnail: Pixels) -> tuple[Floats | None, float]:
    """The colour around the field and its noise. None if the corners show retina."""
    n = max(1, min(thumbnail.shape[:2]) // 40)
    ends = (slice(None, n), slice(-n, None))
    corners = np.stack([thumbnail[rows, columns] for rows in ends for columns in ends])
    corners = corners.reshape(4, -1, 3).astype(np.float32)
    colours = np.median(corners, axis=1)
    neutral = np.ptp(colours, axis=1) < 16
    if not neutral.any():
        return None, 0.0
    # One corner may hold text or retina, so the one most like the others speaks for all.
    unlike = np.abs(colours[:, None] - colours[neutral]).sum(axis=(1, 2))
    corner = int(np.argmin(np.where(neutral, unlike, np.inf)))
    noise = np.median(np.abs(corners[corner] - colours[corner]).max(axis=1))
    return colours[corner], float(noise)


def _contrast(pixels: Pixels, surround: Floats) -> Floats:
    red, green, blue = (np.abs(pixels[..., channel] - surround[channel]) for channel in range(3))
    return np.asarray(np.maximum(np.maximum(red, green), blue))


def _trace(contrast: Floats, noise: float) -> tuple[Floats | None, Floats | None]:
    """The lit area's outline and its ellipse, at the level that gives the sharpest rim."""
    floor = 2.0 + 3 * noise
    above_floor = contrast[contrast > floor]
    if above_floor.size < _MIN_LIT_SHARE * contrast.size:
        return None, None
    (bright,) = percentiles(above_floor, 75)
    best: tuple[Floats | None, Floats | None] = None, None
    best_step = -np.inf
    for level in _LIT_LEVELS:
        outline = _outline(contrast > max(floor, level * bright))
        if outline is None:
            break
        extent = np.ptp(outline, axis=0).prod()
        if 0.985 * extent < cv2.contourArea(outline.astype(np.float32)) < 0.95 * contrast.size:
            return (outline, None) if best[1] is None else best  # a rectangle on a mount
        inside_frame = ((outline > 1) & (outline < np.array(contrast.shape[::-1]) - 1)).all(axis=1)
        ellipse = _consensus_ellipse(outline[inside_frame], outline)
        if ellipse is None and best[0] is not None:
            continue
        # A shadow that a high level outlines has a soft edge, so it does not pass for a rim.
        step = _SOFT_EDGE * bright if ellipse is None else _rim_step(contrast, ellipse)
        # With enough of the rim in view, refining it leaves nothing between such a tie.
        settled = best_step > max(_CLEAR_EDGE * bright, 0.99 * step) and inside_frame.mean() > 0.4
        if step > best_step:
            best, best_step = (outline, ellipse), step
        if settled or best_step > _SHARP_EDGE * bright:
            break
    return best


def _rim_step(contrast: Floats, ellipse: Floats) -> float:
    """The mean fall in contrast across the part of the rim that is in the frame."""
    angles = np.linspace(0, 2 * np.pi, 120, endpoint=False)
    directions = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    sides = np.stack([ellipse[:2] + (ellipse[2:] + step) * directions for step in (-2.5, 1.5)])
    x, y = sides[:, ((sides >= 0) & (sides < contrast.shape[::-1])).all(axis=(0, 2))].astype(int).T
    return float(np.mean(-np.diff(contrast[y, x]))) if len(x) else 0.0


def _outline(lit: NDArray[np.bool_]) -> Floats | None:
    """Points (x, y) around the largest lit area."""
    without_text = cv2.morphologyEx(lit.astype(np.uint8), cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
    contours, _ = cv2.findContours(without_text, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    largest = max(contours, key=cv2.contourArea, default=None)
    if largest is None or cv2.contourArea(largest) < _MIN_LIT_SHARE * lit.size:
        return None
    return np.asarray(largest, np.float64).reshape(-1, 2) + 0.5


def _fit(points: Floats, circle: bool) -> Floats:
    """Least-squares (x, y, radius_x, radius_y) of each point set in (..., n, 2). NaN if none."""
    # (x^2 + y^2) = p0 x + p1 y + p2 + p3 (x^2 - y^2); a circle has p3 = 0.
    terms = np.ones((*points.shape[:-2], 5, points.shape[-2]))  # those four, then the left side
    offsets = terms[..., :2, :]
    offsets[...] = points.swapaxes(-1, -2)
    origin = offsets.mean(axis=-1, keepdims=True)
    offsets -= origin
    terms[..., 3:, :] = np.array([[0.0, 0] if circle else [1, -1], [1, 1]]) @ offsets**2
    sums = terms[..., :4, :] @ terms.swapaxes(-1, -2)
    p = np.linalg.solve(sums[..., :4] + _RIDGE, sums[..., 4:])[..., 0]
    with np.errstate(all="ignore"):
        weights = 1 + p[..., 3:] * (-1, 1)
        centre = p[..., :2] / (2 * weights)
        level = p[..., 2:3] + (weights * centre**2).sum(-1, keepdims=True)
        return np.concatenate([centre + origin[..., 0], np.sqrt(level / weights)], -1)


def _beyond_rim(points: Floats, ellipse: Floats) -> Floats:
    """How far each of n points lies outside the ellipse."""
    x, y, radius_x, radius_y = ellipse
    reach = np.sqrt(((points[:, 0] - x) / radius_x) ** 2 + ((points[:, 1] - y) / radius_y) ** 2)
    return np.asarray((reach - 1) * min(radius_x, radius_y))


def _reach(points: Floats, ellipses: Floats) -> Floats:
    """(m, n): each point's squared distance from each centre, in radii."""
    centres, weights = ellipses[:, :2], ellipses[:, 2:] ** -2.0
    factors = [weights, -2 * weights * centres, (weights * centres**2).sum(axis=1, keepdims=True)]
    terms = np.vstack([points.T**2, points.T, np.ones(len(points))])
    return (np.hstack(factors)[:, None] @ terms)[:, 0]  # row by row, or BLAS would start threads


def _consensus_ellipse(rim: Floats, outline: Floats) -> Floats | None:
    """The ellipse that most of `rim` lies on and that holds `outline`; a circle if one will do."""
    if len(rim) < 20:
        return None
    extent = np.ptp(outline, axis=0).max()
    picks = np.random.default_rng(0).integers(len(rim), size=(192, 5))
    best, best_score = None, 0.0
    for circle, handicap in ((True, 1.0), (False, 0.85)):
        if best_score >= handicap * len(rim[::2]):
            break
        guesses = _fit(rim[picks[:, : 3 if circle else 5]], circle)
        small, large = guesses[:, 2:].min(axis=1), guesses[:, 2:].max(axis=1)
        guesses = guesses[(small > 8) & (large < _MAX_STRETCH * small) & (large < extent)]
        if not len(guesses):
            continue
        band, reach = _ON_RIM / guesses[:, 2:].min(axis=1, keepdims=True), _reach(rim[::2], guesses)
        on_rim = (reach > (1 - band) ** 2) & (reach < (1 + band) ** 2)
        spilt = _reach(outline[::2], guesses) > (1 + 2 * band) ** 2
        scores = handicap * (on_rim.sum(axis=1, dtype=np.int32) - spilt.sum(axis=1, dtype=np.int32))
        if scores.max() > best_score:
            support = rim[::2][on_rim[scores.argmax()]]
            best, best_score = _fit(support, circle), float(scores.max())
    if best is None or not np.isfinite(best).all() or best[2:].max() > extent:
        return None
    seen = (np.abs(_beyond_rim(rim, best)) < _ON_RIM).sum()
    return best if seen > _MIN_RIM_SHARE * np.pi * best[2:].sum() else None


def _clipping_box(
    outline: Floats, ellipse: Floats, size: tuple[int, int]
) -> tuple[float, float, float, float]:
    """The frame, drawn in on each side where the lit area ends in a straight cut."""
    box = [0.0, 0.0, float(size[0]), float(size[1])]
    cut = outline[_beyond_rim(outline, ellipse) < -_ON_RIM]
    for side in range(4):
        axis, sign = side % 2, (-1 if side < 2 else 1)
        extreme = sign * (sign * outline[:, axis]).max()
        if (np.abs(cut[:, axis] - extreme) <= 1).sum() > 0.3 * ellipse[2:].min():
            box[side] = float(extreme) + sign * 0.5
    return box[0], box[1], box[2], box[3]


def _edges(pixels: Pixels, surround: Floats, paths: Floats) -> tuple[Floats, Floats]:
    """Where the picture falls to the surround along each outward path in (n, steps, 2).

    Returns the positions (n, 2) and the steepness of each fall.
    """
    grid = (paths - 0.5).astype(np.float32)
    samples = cv2.remap(
        pixels, grid[..., 0], grid[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
    )
    fall = np.maximum(-np.diff(_contrast(np.asarray(samples), surround), axis=1), 0)
    steepest = fall.max(axis=1, keepdims=True)
    weights = np.maximum(fall - steepest / 2, 0) + 1e-9
    midpoints = (paths[:, 1:] + paths[:, :-1]) / 2
    positions = (midpoints * weights[..., None]).sum(axis=1) / weights.sum(axis=1, keepdims=True)
    return positions, steepest[:, 0]


def _refine_rim(pixels: Pixels, surround: Floats, field: FieldOfView) -> FieldOfView:
    angles = np.linspace(0, 2 * np.pi, 240, endpoint=False)
    spokes = np.stack([field.radius_x * np.cos(angles), field.radius_y * np.sin(angles)], axis=1)
    paths = (field.x, field.y) + spokes[:, None] * np.linspace(0.955, 1.025, 29)[:, None]
    paths = paths[((paths > field.box[:2]) & (paths < field.box[2:])).all(axis=(1, 2))]
    if len(paths) < 60:
        return field
    points, steepness = _edges(pixels, surround, paths)
    points = points[steepness > 0.25 * np.median(steepness)]
    circle = abs(field.radius_x / field.radius_y - 1) < 0.01
    ellipse = np.array([field.x, field.y, field.radius_x, field.radius_y])
    for tolerance in (0.03, 0.012, 0.006):
        support = points[np.abs(_beyond_rim(points, ellipse)) < tolerance * field.radius_x]
        if len(support) < 40:
            break
        # Half a rim pins down a circle but not an ellipse.
        ellipse = _fit(support, circle and len(support) < 200)
    x, y, radius_x, radius_y = map(float, ellipse)
    moved = np.abs(ellipse - (field.x, field.y, field.radius_x, field.radius_y)).max()
    if not moved < 0.05 * field.radius_x:
        return field
    return replace(field, x=x, y=y, radius_x=radius_x, radius_y=radius_y)


def _refine_box(pixels: Pixels, surround: Floats, field: FieldOfView, slack: float) -> FieldOfView:
    """Locate each straight cut, known to within `slack` pixels, as exactly as the rim."""
    frame = (0, 0, pixels.shape[1], pixels.shape[0])
    centre, box = (field.x, field.y), list(field.box)
    for side in range(4):
        if abs(box[side] - frame[side]) < slack / 2:
            continue
        axis, sign = side % 2, (-1 if side < 2 else 1)
        paths = np.empty((15, 25, 2))
        paths[..., axis] = box[side] + sign * slack * np.linspace(-3, 3, 25)
        along = np.linspace(-0.08, 0.08, 15)[:, None] * field.diameter
        paths[..., 1 - axis] = centre[1 - axis] + along
        box[side] = float(np.median(_edges(pixels, surround, paths)[0][:, axis]))
    return replace(field, box=(box[0], box[1], box[2], box[3]))
