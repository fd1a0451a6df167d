"""Shares with their 95% intervals, and how many more patients would settle one against a target.

Where every patient was checked against the reference, the interval is Clopper and Pearson's. Where
only a sample of some strata was, each side of the share is a weighted count. Its bounds allow for
one more patient in the most thinly sampled stratum, as Fay and Feuer's do for weighted rates, so
that finding no miss among a few cleared patients does not pass for certainty.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from scipy.optimize import brentq
from scipy.special import betaincinv, ndtr, ndtri

_TAIL = 0.025
_POWER = 0.8  # the chance that the further patients asked for settle the question
_MOST_GROWTH = 10_000
_NARROW = 0.05
_MOST_UNCHECKED = 0.1  # of a share's patients, in strata where nobody was checked


@dataclass(frozen=True)
class Share:
    value: float | None  # None if the patients at hand cannot give one
    low: float
    high: float

    def to_dict(self) -> dict[str, float | None]:
        figures = {"value": self.value, "low": self.low, "high": self.high}
        return {name: None if v is None else round(v, 6) for name, v in figures.items()}

    def __str__(self) -> str:
        if self.value is None:
            return "not known"
        return f"{self.value:.1%} ({self.low:.1%} to {self.high:.1%})"


@dataclass(frozen=True)
class Count:
    """In a stratum of `size` patients, `checked` were compared and `found` are of this kind."""

    found: float
    checked: float
    size: float

    @property
    def estimate(self) -> float:
        return self.found * self.size / self.checked if self.checked else 0.0

    def scaled(self, factor: float) -> "Count":
        return Count(self.found * factor, self.checked * factor, self.size * factor)


def total(counts: Sequence[Count]) -> float:
    return sum(count.estimate for count in counts)


def exact(hits: float, among: float) -> Share:
    """Clopper and Pearson's interval. The counts may be effective ones, and so not whole."""
    misses = among - hits
    return Ratio([Count(hits, hits, hits)], [Count(misses, misses, misses)]).share


def fewest_to_meet(target: float) -> int:
    """The patients that it takes for the interval's lower end to reach this, with no error."""
    return math.ceil(math.log(_TAIL) / math.log(target))


@dataclass(frozen=True)
class Ratio:
    """hits / (hits + others). Each side has a count for every stratum in which it could occur."""

    hits: Sequence[Count]
    others: Sequence[Count]
    same_strata: bool = False  # as in a predictive value, where one side's gain is the other's loss

    @property
    def share(self) -> Share:
        hits, whole = total(self.hits), total(self.hits) + total(self.others)
        strata = self.hits if self.same_strata else (*self.hits, *self.others)
        unchecked = sum(count.size for count in strata if not count.checked)
        known = whole > 0 and unchecked <= _MOST_UNCHECKED * whole
        return Share(hits / whole if known else None, *self._bounds(_TAIL))

    def growth_to_settle(self, target: float) -> float | None:
        """By what factor the study must grow for its interval to leave the target to one side.

        It takes the share to be as observed, and allows for the new patients' own luck. None if
        the share is unknown, or all but on the target.
        """
        if (value := self.share.value) is None:
            return None

        def margin(factor: float) -> float:
            luck = ndtri(_POWER) * math.sqrt(1 - 1 / factor)  # those already seen do not vary
            low, high = self._grown(factor)._bounds(float(ndtr(ndtri(_TAIL) - luck)))
            return low - target if value >= target else target - high

        return _first_reaching(margin)

    def growth_to_narrow(self) -> float | None:
        """The same, for its interval to be five points wide, or half as wide if that is less."""
        now = self.share
        wanted = min(_NARROW, (now.high - now.low) / 2)

        def margin(factor: float) -> float:
            low, high = self._grown(factor)._bounds(_TAIL)
            return wanted - (high - low)

        return None if now.value is None else _first_reaching(margin)

    def _grown(self, factor: float) -> "Ratio":
        hits, others = ([count.scaled(factor) for count in s] for s in (self.hits, self.others))
        return Ratio(hits, others, self.same_strata)

    def _bounds(self, tail: float) -> tuple[float, float]:
        low = self._lowest(self.hits, self.others, tail)
        return low, 1 - self._lowest(self.others, self.hits, tail)

    def _lowest(self, hits: Sequence[Count], others: Sequence[Count], tail: float) -> float:
        """Each side is taken for a gamma variable, so their ratio follows from a beta quantile."""
        (a, a_variance), (b, b_variance) = self._moments(hits, 0), self._moments(others, 1)
        if a <= 0:
            return 0.0
        x = float(betaincinv(a * a / a_variance, b * b / b_variance, tail))
        ours, theirs = x * a_variance / a, (1 - x) * b_variance / b
        return ours / (ours + theirs)

    def _moments(self, counts: Sequence[Count], extra: int) -> tuple[float, float]:
        """A side's mean and variance, had one more patient been checked: of its kind if `extra`.

        A stratum gives Gamma(size) * Beta(found, checked - found). If all of it was checked, that
        is Gamma(found). One of which nobody was checked may be wholly of this kind, or not at all.
        """
        counts = [*counts, Count(0, 0, 0)]
        thinnest = max(counts, key=lambda count: (count.size + 1) / (count.checked + 1))
        mean = variance = 0.0
        for count in counts:
            found, checked, size = count.found, count.checked, count.size
            if count is thinnest or (size and not checked):
                found, checked, size = found + extra, checked + 1, size + 1
            if not found:
                continue
            own = found * size / checked
            mean += own
            if self.same_strata:
                variance += own * size / checked
            else:
                variance += own * ((size + 1) * (found + 1) / (checked + 1) - own)
        return mean, variance


def _first_reaching(margin: Callable[[float], float]) -> float | None:
    """The factor from which a rising margin is no longer negative."""
    if margin(1) >= 0:
        return 1.0
    return float(brentq(margin, 1, _MOST_GROWTH)) if margin(_MOST_GROWTH) > 0 else None
