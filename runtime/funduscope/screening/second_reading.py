"""Join the answers of the quick whole-field network and the large one that reads after it.

Each yes/no question, such as "at least moderate?", is joined by itself, in log-odds.
"""

import math
from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from funduscope.bundle.manifest import Mix
from funduscope.clinical import REFERABLE
from funduscope.system.arrays import Floats

Answers = Mapping[str, Floats]
"""A network's outputs for one crop."""

Mixes = Mapping[str, Sequence[Mix]]

_DETAILS = ("likely", "lesions")  # are taken from the second as they are
_GAP = 0.1  # the least by which log-odds fall from one class to the next


def step_log_odds(probabilities: Floats) -> Floats:
    """(..., k - 1): those of "at least" each of k ordered classes but the first."""
    exact = np.maximum(probabilities.astype(float), 1e-12)
    below, above = exact.cumsum(axis=-1)[..., :-1], exact[..., ::-1].cumsum(axis=-1)[..., -2::-1]
    return np.asarray(np.log(above / below))


def doubt(mixes: Mixes, first: Answers) -> float:
    """In log-odds. From zero up, the first network has not cleared the crop by itself."""
    margins = (
        log_odds - mix.read_from
        for output, steps in mixes.items()
        for mix, log_odds in zip(steps, step_log_odds(first[output]), strict=True)
        if mix.read_from is not None
    )
    return float(max(margins, default=-math.inf))


def joined(mixes: Mixes, first: Answers, second: Answers | None) -> Answers:
    """`second` is None if it was not asked."""
    answers = {**first, **{name: own for name, own in (second or {}).items() if name in _DETAILS}}
    for output, steps in mixes.items():
        own = step_log_odds(first[output])
        other = step_log_odds(second[output]) if second else [mix.usual for mix in steps]
        log_odds = [
            mix.first * a + mix.second * b + mix.offset
            for mix, a, b in zip(steps, own, other, strict=True)
        ]
        referring = min(REFERABLE, len(steps)) - 1
        answers[output] = _probabilities(log_odds, referring)
        if second:
            name, mix = output.replace("probabilities", "evidence"), steps[referring]
            added = cv2.resize(second[name], first[name].shape[::-1])
            answers[name] = mix.first * first[name] + mix.second * added
    return answers


def _probabilities(log_odds: Sequence[float], referring: int) -> Floats:
    """Where the steps cross, the one that decides a referral keeps its own."""
    steps = list(log_odds)
    for step in reversed(range(referring)):
        steps[step] = max(steps[step], steps[step + 1] + _GAP)
    for step in range(referring + 1, len(steps)):
        steps[step] = min(steps[step], steps[step - 1] - _GAP)
    at_least = np.exp(-np.logaddexp(0, -np.array([math.inf, *steps, -math.inf])))
    return np.asarray(-np.diff(at_least))
