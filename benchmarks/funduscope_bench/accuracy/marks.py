"""Count the lesion outlines that a clinician would be shown against those that graders drew."""

from dataclasses import dataclass

import cv2
import numpy as np

from funduscope.conditions.retinopathy import DrFinding
from funduscope.photo.lesions import Lesion, lesion_mask
from funduscope.system.arrays import Pixels

_NEAR = np.ones((5, 5), np.uint8)  # two pixels each way, which is inside the outline as drawn


@dataclass(frozen=True)
class Marks:
    shown: dict[Lesion, int]
    right: dict[Lesion, int] | None = None  # of those, the ones on a drawn lesion of either kind
    drawn: int = 0
    found: int = 0  # of those


def count_marks(finding: DrFinding, crop: Pixels, drawn: Pixels | None) -> Marks:
    """A lesion is one connected patch. An eye of grade 0 is shown no outlines."""
    mask = np.zeros_like(crop)
    if finding.grade and finding.lesions is not None:
        mask = lesion_mask(finding.lesions, crop)
    truth = np.zeros(crop.shape[:2], bool) if drawn is None else drawn > 127
    counts = {kind: _touching(mask[..., i] > 0, truth) for i, kind in enumerate(Lesion)}
    shown = {kind: count for kind, (count, _) in counts.items()}
    if drawn is None:
        return Marks(shown)
    right = {kind: count for kind, (_, count) in counts.items()}
    return Marks(shown, right, *_touching(truth, mask.any(axis=2)))


def _touching(patches: np.typing.ArrayLike, others: np.typing.ArrayLike) -> tuple[int, int]:
    """How many patches there are, and how many of them are near one of the others."""
    count, numbered = cv2.connectedComponents(np.asarray(patches, np.uint8))
    near = numbered[cv2.dilate(np.asarray(others, np.uint8), _NEAR) > 0]
    return count - 1, len(set(near.tolist()) - {0})
