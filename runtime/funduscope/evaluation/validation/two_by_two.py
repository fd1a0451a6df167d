"""The model's calls against the reference's, weighted where only some patients were checked.

The model's call is known for everybody, so the checked patients of each stratum and call stand for
all of that stratum and call. That is Begg and Greenes's correction for verification bias.
"""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass

import polars as pl

from funduscope.conditions import Condition
from funduscope.evaluation.proportions import Count, Ratio, Share, exact, total
from funduscope.evaluation.validation.comparison import Checked, Compared

Key = Callable[[Compared], Hashable]

_SAMPLED = pl.col("checked") == Checked.BY_DESIGN.name
_LOOKED_AT = pl.col("checked") != Checked.NOT.name


class Crossed:
    """Patients by what the model said and by what the reference said."""

    def __init__(self, patients: Iterable[Compared], said: Key, truth: Key) -> None:
        rows = [(str(said(p)), str(truth(p)), str(p.stratum), p.checked.name) for p in patients]
        columns = dict.fromkeys(("said", "truth", "stratum", "checked"), pl.String)
        self._table = pl.DataFrame(rows, columns, orient="row")

    def called(self, said: Hashable) -> int:
        return len(self._table.filter(said=str(said)))

    def seen(self, said: Hashable, truth: Hashable) -> int:
        """Unweighted: those who are known to be so."""
        return len(self._table.filter(_LOOKED_AT, said=str(said), truth=str(truth)))

    def cell(self, said: Hashable, truth: Hashable) -> list[Count]:
        """Never fewer than were seen, whatever the sample suggests."""
        strata = self._table.filter(said=str(said)).group_by("stratum", maintain_order=True)
        found = _SAMPLED & (pl.col("truth") == str(truth))
        sums = strata.agg(found=found.sum(), sampled=_SAMPLED.sum(), size=pl.len())
        counts = [Count(*row) for row in sums.drop("stratum").rows()]
        beyond = self.seen(said, truth) - total(counts)
        return [*counts, Count(beyond, beyond, beyond)] if beyond > 0 else counts


@dataclass(frozen=True)
class TwoByTwo:
    """For one condition. Its four shares are among patients with a result and a reference."""

    crossed: Crossed

    @classmethod
    def of(cls, patients: Iterable[Compared], condition: Condition) -> "TwoByTwo":
        screened = (patient for patient in patients if condition in patient.model)
        return cls(
            Crossed(screened, lambda p: p.model[condition], lambda p: p.reference.get(condition))
        )

    def count(self, referred: bool | None, ill: bool | None) -> float:
        return total(self.crossed.cell(referred, ill))

    @property
    def patients(self) -> int:
        return sum(map(self.crossed.called, (True, False, None)))

    def seen(self, ill: bool) -> int:
        """With a result, and known to have the condition, or known not to."""
        return self.crossed.seen(True, ill) + self.crossed.seen(False, ill)

    def right_among(self, ill: bool, no_result_refers: bool = False) -> Ratio:
        """Sensitivity among the ill, and specificity among the rest."""
        right, wrong = self.crossed.cell(ill, ill), self.crossed.cell(not ill, ill)
        if no_result_refers:
            (right if ill else wrong).extend(self.crossed.cell(None, ill))
        return Ratio(right, wrong)

    def predictive_value(self, referred: bool) -> Share:
        cells = (self.crossed.cell(referred, ill) for ill in (referred, not referred))
        return Ratio(next(cells), next(cells), same_strata=True).share

    @property
    def no_result(self) -> Share:
        """It takes no reference, so it is of all patients."""
        return exact(self.crossed.called(None), self.patients)

    @property
    def shares(self) -> dict[str, Share]:
        return {
            "sensitivity": self.right_among(True).share,
            "specificity": self.right_among(False).share,
            "positive_predictive_value": self.predictive_value(True),
            "negative_predictive_value": self.predictive_value(False),
            "no_result": self.no_result,
        }

    def to_dict(self) -> dict[str, object]:
        calls = {"referred": True, "cleared": False, "no_result": None}
        truths = {"with": True, "without": False, "no_reference": None}
        table = {
            row: {column: round(self.count(call, ill), 1) for column, call in calls.items()}
            for row, ill in truths.items()
        }
        shares = {name: share.to_dict() for name, share in self.shares.items()}
        return {"patients": self.patients, "table": table, **shares}
