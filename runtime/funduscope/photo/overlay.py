"""Draw an evidence map over the crop that it belongs to."""

import cv2
import numpy as np

from funduscope.system.arrays import Floats, Pixels

_HIGHLIGHT = np.array([0, 229, 255])  # cyan occurs in no retina, so it cannot pass for a lesion


def overlay(crop: Pixels, evidence: Floats, probability: float) -> Pixels:
    """Tint where the evidence lies. A healthy eye's map has a peak too, so it is drawn faint."""
    height, width = crop.shape[:2]
    spread = cv2.resize(evidence.astype(np.float32), (width, height), interpolation=cv2.INTER_CUBIC)
    strength = np.clip(spread / (evidence.max() + 1e-9), 0, 1) ** 2 * min(1, 0.25 + probability)
    alpha = (0.55 * strength * crop.any(axis=2))[..., None]
    return np.asarray(crop * (1 - alpha) + _HIGHLIGHT * alpha, np.uint8)
