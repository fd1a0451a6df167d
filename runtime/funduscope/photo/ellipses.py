"""Fit upright ellipses, each (x, y, radius_x, radius_y), to an outline."""

import numpy as np

from funduscope.system.arrays import Floats

ON_RIM = 1.5  # thumbnail pixels between an outline point and an ellipse that it lies on
_MAX_STRETCH = 1.9  # a 16:9 frame squeezed into a square is 1.78
_MIN_RIM_SHARE = 0.08  # of the circumference; a tight crop shows only its four corners
_RIDGE = 1e-6 * np.eye(4)  # keeps a fit solvable when its points coincide


def fit(points: Floats, circle: bool) -> Floats:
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


def beyond_rim(points: Floats, ellipse: Floats) -> Floats:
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


def consensus_ellipse(rim: Floats, outline: Floats) -> Floats | None:
    """The ellipse that most of `rim` lies on and that holds `outline`; a circle if one will do."""
    if len(rim) < 20:
        return None
    extent = np.ptp(outline, axis=0).max()
    picks = np.random.default_rng(0).integers(len(rim), size=(192, 5))
    best, best_score = None, 0.0
    for circle, handicap in ((True, 1.0), (False, 0.85)):
        if best_score >= handicap * len(rim[::2]):
            break
        guesses = fit(rim[picks[:, : 3 if circle else 5]], circle)
        small, large = guesses[:, 2:].min(axis=1), guesses[:, 2:].max(axis=1)
        guesses = guesses[(small > 8) & (large < _MAX_STRETCH * small) & (large < extent)]
        if not len(guesses):
            continue
        band, reach = ON_RIM / guesses[:, 2:].min(axis=1, keepdims=True), _reach(rim[::2], guesses)
        on_rim = (reach > (1 - band) ** 2) & (reach < (1 + band) ** 2)
        spilt = _reach(outline[::2], guesses) > (1 + 2 * band) ** 2
        scores = handicap * (on_rim.sum(axis=1, dtype=np.int32) - spilt.sum(axis=1, dtype=np.int32))
        if scores.max() > best_score:
            support = rim[::2][on_rim[scores.argmax()]]
            best, best_score = fit(support, circle), float(scores.max())
    if best is None or not np.isfinite(best).all() or best[2:].max() > extent:
        return None
    seen = (np.abs(beyond_rim(rim, best)) < ON_RIM).sum()
    return best if seen > _MIN_RIM_SHARE * np.pi * best[2:].sum() else None
