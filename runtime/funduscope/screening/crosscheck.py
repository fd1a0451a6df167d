"""Check a patient's photographs against the eye that each was given for, and against each other."""

from collections.abc import Sequence
from dataclasses import replace

from funduscope.clinical import Eye
from funduscope.gate.problems import Caution, Problem
from funduscope.result.eyes import EyeResult, PhotoResult
from funduscope.screening.examiner import Examined

# On validation photographs, a left and a right eye correlate at 0.34 at most, and a copy that was
# shrunk and heavily compressed at 0.61 at least.
_SAME_PHOTOGRAPH = 0.5


def sort_into_eyes(photos: Sequence[tuple[Eye, Examined]]) -> dict[Eye, EyeResult | None]:
    eyes: dict[Eye, EyeResult | None] = {}
    for eye in Eye:
        others = [photo for stated, photo in photos if stated is not eye]
        own = tuple(_checked(eye, photo, others) for stated, photo in photos if stated is eye)
        eyes[eye] = EyeResult(own) if own else None
    return eyes


def _checked(stated: Eye, photo: Examined, fellow_photos: Sequence[Examined]) -> PhotoResult:
    result = photo.result
    if result.side is None:
        return result
    if result.side is not stated:
        result = replace(result, warnings=(*result.warnings, Caution.WRONG_EYE))
    # One copy keeps its findings, so that disease in it still refers: the one for the side shown.
    copies = [other.result for other in fellow_photos if _same_photograph(photo, other)]
    sides = {result.side, *(copy.side for copy in copies if copy.side)}
    keeper = result.side if len(sides) == 1 else Eye.RIGHT
    if stated is not keeper and any(copy.side for copy in copies):
        problems = (*result.problems, Problem.DUPLICATE_PHOTO)
        return replace(result, problems=problems, findings={})
    return result


def _same_photograph(a: Examined, b: Examined) -> bool:
    if a.fingerprint is None or b.fingerprint is None:
        return False
    # Turned upside down, a copy looks like the other eye.
    views = (b.fingerprint, b.fingerprint[::-1])
    return any(a.fingerprint @ view > _SAME_PHOTOGRAPH for view in views)
