"""Judge a cohort against a site's targets."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from enum import StrEnum
from functools import cached_property

from funduscope.clinical import Outcome
from funduscope.conditions import Condition
from funduscope.evaluation.proportions import Ratio, Share, fewest_to_meet, total
from funduscope.evaluation.validation.cohort import Cohort
from funduscope.evaluation.validation.comparison import Compared
from funduscope.evaluation.validation.two_by_two import Crossed, TwoByTwo

_KINDS = ("camera", "sex", "age")
_MOST_GROUPS = 12  # of one kind; cropped pictures may each have a size of their own


@dataclass(frozen=True)
class Targets:
    """The first two are those that IDx-DR's pivotal trial had to beat (PMC6550188)."""

    sensitivity: float = 0.85
    specificity: float = 0.825
    # Ours. Without it, a model could pass by answering only where that is easy.
    no_result: float = 0.2


class Verdict(StrEnum):
    PASSES = "passes"
    FAILS = "fails"
    TOO_FEW = "too_few"

    @classmethod
    def of_all(cls, verdicts: Sequence["Verdict"]) -> "Verdict":
        return next((each for each in (cls.FAILS, cls.TOO_FEW) if each in verdicts), cls.PASSES)


@dataclass(frozen=True)
class Check:
    """A condition's sensitivity or specificity, against its target."""

    condition: Condition
    table: TwoByTwo
    ill: bool  # whom it is measured among
    target: float

    @property
    def name(self) -> str:
        return "sensitivity" if self.ill else "specificity"

    @cached_property
    def share(self) -> Share:
        return self.table.right_among(self.ill).share

    @property
    def verdict(self) -> Verdict:
        """It fails only if the whole interval is short of the target."""
        if self.share.value is None:
            return Verdict.TOO_FEW
        if self.share.low >= self.target:
            return Verdict.PASSES
        return Verdict.FAILS if self.share.high < self.target else Verdict.TOO_FEW

    @property
    def seen(self) -> int:
        return self.table.seen(self.ill)

    @cached_property
    def _growths(self) -> tuple[float, float]:
        """To settle it, and to narrow it."""
        ratio = self.table.right_among(self.ill)
        return ratio.growth_to_settle(self.target) or math.inf, ratio.growth_to_narrow() or math.inf

    @property
    def near_target(self) -> bool:
        """Then settling it could take any number, and those asked for only narrow it."""
        return self._growths[1] < self._growths[0]

    def _more(self, count: float) -> int | None:
        return _about((growth - 1) * count) if (growth := min(self._growths)) < math.inf else None

    @property
    def more_patients(self) -> int | None:
        """To screen, if they are like these. None if that cannot be told."""
        return self._more(self.table.patients)

    @property
    def more_of_its_kind(self) -> int | None:
        """Those of them with the condition, or without. If none was seen, the fewest possible."""
        if not self.seen:
            return fewest_to_meet(self.target)
        return self._more(self.table.count(True, self.ill) + self.table.count(False, self.ill))

    def to_dict(self) -> dict[str, object]:
        return {
            **self.share.to_dict(),
            "patients": self.seen,
            "target": self.target,
            "verdict": self.verdict.value,
            "more_patients": self.more_patients,
        }


def _about(count: float) -> int:
    """Rounded up to two figures, as it is no surer than that."""
    step: int = 10 ** max(0, len(str(math.ceil(count))) - 2)
    return step * math.ceil(count / step)


@dataclass(frozen=True)
class Assessment:
    """Of one condition, in all patients or in a group of them."""

    condition: Condition
    patients: Sequence[Compared]
    targets: Targets

    @cached_property
    def table(self) -> TwoByTwo:
        return TwoByTwo.of(self.patients, self.condition)

    @cached_property
    def checks(self) -> tuple[Check, Check]:
        return (
            Check(self.condition, self.table, True, self.targets.sensitivity),
            Check(self.condition, self.table, False, self.targets.specificity),
        )

    @property
    def answers_too_few(self) -> bool:
        """Whether it would pass, but on too small a share of the patients."""
        passing = all(check.verdict is Verdict.PASSES for check in self.checks)
        return passing and (self.table.no_result.value or 0) > self.targets.no_result

    @property
    def verdict(self) -> Verdict:
        verdict = Verdict.of_all([check.verdict for check in self.checks])
        return Verdict.FAILS if self.answers_too_few else verdict

    @cached_property
    def groups(self) -> dict[str, dict[str, "Assessment"]]:
        """By kind and then by name, for each kind that is known of anybody."""
        return {
            kind: {
                name: Assessment(self.condition, own, self.targets) for name, own in groups.items()
            }
            for kind in _KINDS
            if (groups := _grouped(self.patients, kind))
        }

    def to_dict(self) -> dict[str, object]:
        checks = {check.name: check.to_dict() for check in self.checks}
        return {"verdict": self.verdict.value, **self.table.to_dict(), **checks}


def _grouped(patients: Sequence[Compared], kind: str) -> dict[str, list[Compared]]:
    groups: dict[str, list[Compared]] = defaultdict(list)
    for patient in patients:
        groups[patient.groups.get(kind, "")].append(patient)
    unknown = groups.pop("", [])
    largest = sorted(groups, key=lambda name: -len(groups[name]))
    rest = [patient for name in largest[_MOST_GROUPS:] for patient in groups[name]]
    found = {name: groups[name] for name in sorted(largest[:_MOST_GROUPS])}
    return found and found | {
        n: own for n, own in (("others", rest), ("not known", unknown)) if own
    }


@dataclass(frozen=True)
class Validation:
    cohort: Cohort
    targets: Targets = Targets()
    day: date = field(default_factory=date.today)

    @cached_property
    def assessments(self) -> list[Assessment]:
        return [Assessment(c, self.cohort.patients, self.targets) for c in self.cohort.conditions]

    @property
    def verdict(self) -> Verdict:
        """A pass takes every target at once, so their number does not make a false one likelier."""
        return Verdict.of_all([each.verdict for each in self.assessments])

    def checks(self, verdict: Verdict) -> list[Check]:
        return [c for each in self.assessments for c in each.checks if c.verdict is verdict]

    @property
    def more_patients(self) -> int | None:
        """Enough to settle every check that is open. None if one of them cannot tell."""
        if self.verdict is not Verdict.TOO_FEW:
            return 0
        needs = [check.more_patients for check in self.checks(Verdict.TOO_FEW)]
        return None if None in needs else max(need or 0 for need in needs)

    @cached_property
    def outcomes(self) -> Crossed:
        """What patients are told, by whether the reference found "urgent", "other" or "none"."""

        def found(patient: Compared) -> str | None:
            calls = [patient.reference.get(condition) for condition in self.cohort.conditions]
            if patient.urgent or any(calls):
                return "urgent" if patient.urgent else "other"
            asked = (c for c in self.cohort.conditions if c in patient.model)
            return None if any(patient.reference.get(c) is None for c in asked) else "none"

        return Crossed(self.cohort.patients, lambda patient: patient.outcome, found)

    @property
    def urgent_sensitivity(self) -> Share:
        """No result is a miss here, as it too delays the patient."""
        cells = {outcome: self.outcomes.cell(outcome, "urgent") for outcome in Outcome}
        hits = cells.pop(Outcome.REFER_URGENT)
        return Ratio(hits, [count for counts in cells.values() for count in counts]).share

    def patients_with(self, outcome: Outcome, found: str | None) -> float:
        return total(self.outcomes.cell(outcome, found))

    @property
    def missed_urgent(self) -> list[Compared]:
        """Those who were sent home come first."""
        missed = (patient for patient in self.cohort.patients if patient.missed_urgent)
        return sorted(missed, key=lambda patient: -list(Outcome).index(patient.outcome))

    def missed(self, condition: Condition) -> list[Compared]:
        return [
            patient
            for patient in self.cohort.patients
            if patient.reference.get(condition) and patient.model.get(condition) is False
        ]
