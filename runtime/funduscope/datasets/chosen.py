"""The rows that a command scores, with an account of those that it leaves out."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from operator import attrgetter
from pathlib import Path

from funduscope.datasets.balanced import with_balanced_test
from funduscope.datasets.labels import read_all_labels
from funduscope.datasets.rows import Framing, Row
from funduscope.datasets.splits import Part
from funduscope.errors import DataError
from funduscope.photo.files.source import Source


@dataclass(frozen=True)
class Chosen:
    source: str  # for messages
    rows: Sequence[Row]
    left_out: Mapping[str, int] = field(default_factory=dict)  # rows, by what they are
    file_of: Callable[[Row], Source] = attrgetter("path")  # photographs in records have no path

    def keep(self, wanted: Callable[[Row], bool], others: str) -> "Chosen":
        """`others` describes the rest, as in "from other cameras". To keep none is an error."""
        kept = [row for row in self.rows if wanted(row)]
        lost = len(self.rows) - len(kept)
        left_out = {**self.left_out, **({others: lost} if lost else {})}
        chosen = replace(self, rows=kept, left_out=left_out)
        if not kept:
            raise DataError(f"{self.source}: no image is left to score: {chosen._reasons}")
        return chosen

    def whole_fields(self) -> "Chosen":
        usual = self.keep(lambda row: row.framing is not Framing.WIDE, "that are wide fields")
        return usual.keep(lambda r: r.framing is Framing.FIELD, "that are close-ups of the disc")

    @property
    def patients(self) -> list[list[Row]]:
        own: dict[object, list[Row]] = defaultdict(list)
        for row in self.rows:
            own[row.person].append(row)
        return list(own.values())

    @property
    def unnamed(self) -> int:
        """Photographs whose patient is not known."""
        return len({row.person for row in self.rows if not row.patient})

    @property
    def remarks(self) -> list[str]:
        """A sentence on the rows that were left out, if any were."""
        lost = sum(self.left_out.values())
        return [f"Left out {lost} of {lost + len(self.rows)} rows: {self._reasons}."] * bool(lost)

    @property
    def reservations(self) -> list[str]:
        """A warning if figures by patient are in part by photograph."""
        return [
            f"For {self.unnamed} of the photographs, neither the labels nor the file says who the "
            "patient is, so each counts as a patient with one eye. Two eyes give more false "
            "referrals than one, and if any share a patient the intervals are too narrow. Add the "
            "columns patient and eye."
        ] * bool(self.unnamed)

    @property
    def _reasons(self) -> str:
        return ", ".join(f"{count} {what}" for what, count in self.left_out.items())


def choose(data: Sequence[Path], splits: Collection[str], balanced_test: int = 0) -> Chosen:
    """The rows of these splits. `balanced_test` is that of a recipe, which redraws them."""
    rows = read_all_labels(data)
    if balanced_test and Part.ALL not in splits:
        rows = with_balanced_test(rows, balanced_test)
    others = f"outside the {' or '.join(splits)} split (--split all takes every row)"
    everything = Chosen(", ".join(map(str, data)), rows)
    return everything.keep(lambda row: Part.ALL in splits or row.split in splits, others)
