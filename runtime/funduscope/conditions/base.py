"""What a condition's file says about it. Everything else loops over these definitions."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, Protocol

import numpy as np

from funduscope.bundle.manifest import RiskCalibration
from funduscope.clinical import Eye, Grade
from funduscope.intervals import Interval, Intervals
from funduscope.locale import _
from funduscope.system.arrays import Floats

Value = Grade | bool
"""An answer for one eye and one condition, whether a model's or a clinician's."""

Codes = Mapping[str, str]
"""By coding system."""

LOINC, SNOMED = "http://loinc.org", "http://snomed.info/sct"
ICD_11, LOCAL = "http://id.who.int/icd/release/11/mms", "urn:funduscope:codes"


class Crop(Enum):
    """What the network sees. The gate must find that much of the photograph clear."""

    FIELD = auto()
    DISC = auto()


class Macula(Enum):
    """What it takes to have the macula in view."""

    NOT_NEEDED = auto()
    TO_CLEAR = auto()  # disease seen elsewhere still refers
    TO_JUDGE = auto()


class Finding(Protocol):
    """A network's answer for one photograph."""

    @property
    def value(self) -> Value: ...

    @property
    def refers(self) -> bool: ...

    @property
    def probability(self) -> float:
        """That the eye needs a referral."""

    @property
    def evidence(self) -> Floats | None: ...

    def to_dict(self) -> dict[str, object]: ...


@dataclass(frozen=True)
class Details:
    """What some networks say of a photograph beside their probabilities."""

    lesions: Floats | None = None  # the chance of a red and of a bright one, shaped (2, h, w)
    likely: str | None = None  # the name of another disease
    abnormal_disc: float = 0  # the chance that it is swollen or pale


NO_DETAILS = Details()


@dataclass(frozen=True, kw_only=True)
class Definition(ABC):
    """Its texts are messages to translate."""

    name: str  # in bundles, JSON, records and flags
    position: int  # in every list of conditions
    label: str  # within a sentence
    heading: str
    probability_label: str
    # For the patient's letter, marked with `L_`. Without them it has the clinician's words.
    plain_name: str = ""
    plain_findings: Mapping[int, str] = field(default_factory=dict)  # a sentence for each answer
    crop: Crop = Crop.FIELD
    macula: Macula = Macula.TO_CLEAR

    @property
    def column(self) -> str:
        """In label files."""
        return self.name

    @abstractmethod
    def finding(
        self, raw: Floats, evidence: Floats, calibration: Any, details: Details = NO_DETAILS
    ) -> Finding: ...

    @abstractmethod
    def refers(self, value: int) -> bool: ...

    def is_urgent(self, value: int) -> bool:
        """An urgent finding also counts in a photograph that is not quite clear."""
        return False

    @abstractmethod
    def interval(self, value: int, intervals: Intervals) -> Interval | None:
        """Until the appointment, or the next screening if this condition sets one."""

    @abstractmethod
    def choices(self) -> dict[str, Value]:
        """What a clinician may answer, by a short name for each."""

    @abstractmethod
    def text(self, value: int | None) -> str:
        """None is for an eye that was not judged."""

    @abstractmethod
    def reason(self, value: int, eye: Eye) -> str:
        """A sentence that says why this answer refers."""

    @abstractmethod
    def codes(self, eye: Eye) -> Codes:
        """Of the observation."""

    @abstractmethod
    def value_codes(self, value: int) -> Codes: ...

    @property
    @abstractmethod
    def export_columns(self) -> tuple[str, str]:
        """The names of its answer and its probability in spreadsheets."""


@dataclass(frozen=True)
class Suspicion:
    """A suspect eye is a reason to refer. It is never a diagnosis."""

    probability: float
    suspect: bool
    evidence: Floats | None = field(default=None, compare=False, repr=False)

    @property
    def value(self) -> bool:
        return self.suspect

    @property
    def refers(self) -> bool:
        return self.suspect

    def to_dict(self) -> dict[str, object]:
        return {"probability": round(self.probability, 6), "suspect": self.suspect}


def calibrate_risk(raw: Floats, calibration: RiskCalibration) -> Floats:
    """The calibrated probability of disease, from the network's two, shaped (2,) or (n, 2)."""
    logs = np.log(np.maximum(raw.astype(float), 1e-30))
    log_odds = (logs[..., 1] - logs[..., 0]) / calibration.temperature + calibration.bias
    return np.asarray(np.exp(-np.logaddexp(0, -log_odds)))


@dataclass(frozen=True, kw_only=True)
class YesNo(Definition):
    """A condition of which an eye is suspected or not."""

    suspect_text: str
    clear_text: str
    reason_text: str  # a sentence with {eye}
    wait: Interval = field(default_factory=lambda: Interval(latest=3))  # a clinic may change it
    suspect_codes: Codes = field(default_factory=dict)  # beside our local one
    label_words: Mapping[str, int] = field(default_factory=dict)  # beside 0, 1, yes and no

    def finding(
        self,
        raw: Floats,
        evidence: Floats,
        calibration: RiskCalibration,
        details: Details = NO_DETAILS,
    ) -> Suspicion:
        probability = float(calibrate_risk(raw, calibration))
        return Suspicion(probability, probability >= calibration.threshold, evidence)

    def refers(self, value: int) -> bool:
        return bool(value)

    def interval(self, value: int, intervals: Intervals) -> Interval | None:
        return intervals.of_suspect(self.name, self.wait) if value else None

    def choices(self) -> dict[str, Value]:
        return {_("Not a suspect"): False, _("Suspect"): True}

    def text(self, value: int | None) -> str:
        if value is None:
            return _("Not judged")
        return _(self.suspect_text if value else self.clear_text)

    def reason(self, value: int, eye: Eye) -> str:
        return _(self.reason_text).format(eye=eye.word)

    def codes(self, eye: Eye) -> Codes:
        return {LOCAL: f"{self._code}-screening"}

    def value_codes(self, value: int) -> Codes:
        if value:
            return {LOCAL: f"{self._code}-suspect", **self.suspect_codes}
        return {LOCAL: f"not-{self._code}-suspect"}

    @property
    def export_columns(self) -> tuple[str, str]:
        return f"{self.name}_suspect", f"{self.name}_probability"

    @property
    def _code(self) -> str:
        return self.name.replace("_", "-")
