"""Choose a threshold from patients' scores, each of which is that of their worst photograph."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit

from funduscope.evaluation.validation.verdicts import Targets
from funduscope.system.arrays import Floats

_LIKELIER_THAN_NOT = 0.5


@dataclass(frozen=True)
class Aim:
    """What was asked for. Where nothing was, the standard target holds."""

    sensitivity: float | None = None
    specificity: float | None = None

    @property
    def targets(self) -> tuple[float, float]:
        return self.sensitivity or Targets.sensitivity, self.specificity or Targets.specificity


class Curve:
    """Sensitivity and specificity at each threshold that parts two patients, lowest first.

    A patient below it who cannot be cleared has no result, and so counts in neither.
    """

    def __init__(self, scores: ArrayLike, ill: ArrayLike, can_be_cleared: ArrayLike) -> None:
        odds = logit(np.minimum(np.asarray(scores, float), 1 - 1e-12))
        sick, clearable = np.asarray(ill, bool), np.asarray(can_be_cleared, bool)
        steps = np.unique(odds[np.isfinite(odds)])  # no threshold refers a score of zero
        # Midway, so that neither rounding nor the next patient's luck favours one side.
        cuts = np.concatenate([steps[:1] - 1, (steps[:-1] + steps[1:]) / 2, steps[-1:] + 1])
        self.thresholds: Floats = expit(cuts)

        def below(among: ArrayLike) -> Floats:
            return np.searchsorted(np.sort(odds[np.asarray(among)]), cuts).astype(float)

        caught, alarmed = sick.sum() - below(sick), (~sick).sum() - below(~sick)
        missed, cleared = below(sick & clearable), below(~sick & clearable)
        self._right = np.array([caught, cleared])
        self._among = np.maximum(1, np.array([caught + missed, cleared + alarmed]))

    def reaches(self, targets: tuple[float, float]) -> bool:
        """Whether one threshold meets both, in these very patients."""
        return bool(self._meets(targets).any())

    def highest_for(self, sensitivity: float) -> float:
        return float(self.thresholds[self._expected(0, sensitivity)].max(initial=0))

    def lowest_for(self, specificity: float) -> float:
        return float(self.thresholds[self._expected(1, specificity)].min(initial=1))

    def choose(self, aim: Aim, before: tuple[float, float], must_refer: float = 1) -> float:
        """One figure that is asked for is met as narrowly as can be, which is best for the other.

        With both or neither, each gets the same room above its target. Where no threshold meets
        both, a sensitivity that was asked for holds; else no shortfall grows from `before`.
        As far as specificity allows, a score of `must_refer`, or of over a half, is referred.
        """
        targets = aim.targets
        if aim.sensitivity and not (aim.specificity and self.reaches(targets)):
            chosen = self.highest_for(aim.sensitivity)
        elif aim.specificity and not aim.sensitivity:
            chosen = self.lowest_for(aim.specificity)
        else:
            chosen = self._balanced(targets, before)
        kept = float(self.thresholds[self.thresholds < must_refer].max(initial=0))
        return min(chosen, max(min(_LIKELIER_THAN_NOT, kept), self.lowest_for(targets[1])))

    def _balanced(self, targets: tuple[float, float], before: tuple[float, float]) -> float:
        wanted = np.minimum(targets, 0.999)[:, None]
        room = (self._right / self._among - wanted) / np.sqrt(wanted * (1 - wanted) / self._among)
        harmless = self._meets((min(targets[0], before[0]), min(targets[1], before[1])))
        return float(self.thresholds[np.lexsort((room.sum(0), room.min(0), harmless))[-1]])

    def _meets(self, targets: tuple[float, float]) -> np.ndarray:
        return np.asarray((self._right / self._among >= np.array(targets)[:, None]).all(axis=0))

    def _expected(self, figure: int, target: float) -> np.ndarray:
        """Where new patients would meet it on average: n patients part them into n + 1 runs."""
        right, among = self._right[figure], self._among[figure]
        return np.asarray(((right + 0.5) / (among + 1) >= target) | (right == among))
