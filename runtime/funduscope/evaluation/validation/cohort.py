"""The patients that a validation rests on, and what its reader must know about them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from funduscope.conditions import Condition
from funduscope.evaluation.validation.comparison import Checked, Compared


@dataclass(frozen=True)
class Cohort:
    data: str  # where the patients and the reference come from
    patients: Sequence[Compared]
    photographs: int
    conditions: Sequence[Condition]  # that the reference answers for
    bundles: Mapping[str, str]  # names, by checksum
    thresholds: Sequence[str]  # whose were used, for each camera that has its own
    remarks: Sequence[str] = ()
    reservations: Sequence[str] = ()  # reasons for which the figures may flatter
    named_by: str = "patient"  # what the patients' names are the IDs of

    @property
    def checked(self) -> int:
        return sum(patient.checked is Checked.BY_DESIGN for patient in self.patients)

    @property
    def weighted(self) -> bool:
        return self.checked < len(self.patients)
