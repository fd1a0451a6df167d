"""Find the camera's field of view: the lit circle, or an ellipse if the file was stretched.

The outline of whatever differs from the surround is traced on a thumbnail. A consensus fit picks
the ellipse that most of that outline lies on, so clipped sides, a notch and shadows do not move
it. The rim is then located to a fraction of a pixel on the picture itself.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from funduscope.photo import ellipses
from funduscope.photo.files import page
from funduscope.system.arrays import Floats, Pixels

_THUMBNAIL = 256
_MIN_LIT_SHARE = 0.02  # of the frame
# Shares of the retina's brightness. The low level keeps a dark periphery; the others cut off the
# halo that a flare throws into the surround.
_LIT_LEVELS = (0.12, 0.25, 0.45, 0.7)
_SOFT_EDGE = 0.12
_SHARP_EDGE = 0.75  # a rim this sharp ends the search
_CLEAR_EDGE = 0.5  # and so does this one, once a higher level makes it no sharper


@dataclass(frozen=True)
class FieldOfView:
    """An upright ellipse and the box that clips it. Pixel (0, 0) spans 0 to 1 on both axes."""

    x: float
    y: float
    radius_x: float
    radius_y: float
    box: tuple[float, float, float, float]  # left, top, right, bottom
    rim_visible: bool = True
    alone: bool = True  # False if the picture holds another retina too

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
    thumbnail = _thumbnail(pixels)
    ground = page.ground_of(thumbnail)
    field = _locate(pixels, thumbnail)
    if ground.is_varied:
        bare = ground.painted_black(pixels)
        other = _locate(bare, _thumbnail(bare))
        moved = np.abs(np.subtract(_edges_of(other), _edges_of(field))).max()
        if ground.is_coloured or (other.rim_visible and moved > 0.02 * other.diameter):
            field = other
    shrink = len(thumbnail) / len(pixels)
    ellipse = np.array([field.x, field.y, field.radius_x, field.radius_y]) * shrink
    return replace(field, alone=page.is_alone(thumbnail, ground, ellipse, field.rim_visible))


def _edges_of(field: FieldOfView) -> Floats:
    """Left, top, right and bottom of what is in view."""
    centre, radii = np.array([field.x, field.y]), np.array([field.radius_x, field.radius_y])
    corners = np.maximum(centre - radii, field.box[:2]), np.minimum(centre + radii, field.box[2:])
    return np.concatenate(corners)


def _thumbnail(pixels: Pixels) -> Pixels:
    height, width = pixels.shape[:2]
    shrink = min(1.0, _THUMBNAIL / max(height, width))
    size = (max(1, round(width * shrink)), max(1, round(height * shrink)))
    return np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA), np.uint8)


def _locate(pixels: Pixels, thumbnail: Pixels) -> FieldOfView:
    height, width = pixels.shape[:2]
    size = thumbnail.shape[1], thumbnail.shape[0]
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
    rough = FieldOfView(x, y, radius_x, radius_y, box)
    field = _refine_rim(pixels, surround, rough.mapped(scale))
    return _refine_box(pixels, surround, field, max(scale))


def _inside_mount(pixels: Pixels, lit: FieldOfView) -> FieldOfView:
    """A photograph pasted on another colour has a surround of its own, so look again inside."""
    left, top, right, bottom = (round(edge) for edge in lit.box)
    inner = pixels[max(0, top) : bottom, max(0, left) : right]
    if not 0.05 < inner.size / pixels.size < 0.98:
        return lit
    found = _locate(inner, _thumbnail(inner))
    return found.mapped((1, 1), (max(0, left), max(0, top))) if found.rim_visible else lit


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
    bright = float(np.percentile(above_floor, 75))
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
        ellipse = ellipses.consensus_ellipse(outline[inside_frame], outline)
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


def _clipping_box(
    outline: Floats, ellipse: Floats, size: tuple[int, int]
) -> tuple[float, float, float, float]:
    """The frame, drawn in on each side where the lit area ends in a straight cut."""
    box = [0.0, 0.0, float(size[0]), float(size[1])]
    cut = outline[ellipses.beyond_rim(outline, ellipse) < -ellipses.ON_RIM]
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
        support = points[np.abs(ellipses.beyond_rim(points, ellipse)) < tolerance * field.radius_x]
        if len(support) < 40:
            break
        # Half a rim pins down a circle but not an ellipse.
        ellipse = ellipses.fit(support, circle and len(support) < 200)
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
