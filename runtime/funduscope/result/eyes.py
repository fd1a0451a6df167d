"""What was found in one photograph, and in one eye."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import cast

from funduscope.clinical import Eye
from funduscope.conditions import Condition
from funduscope.conditions.base import Crop, Finding, Macula
from funduscope.conditions.glaucoma import GlaucomaFinding
from funduscope.conditions.retinopathy import DrFinding
from funduscope.gate.problems import Caution, Problem
from funduscope.gate.reading import Reading
from funduscope.result.answer import Answer
from funduscope.result.camera import TakenWith
from funduscope.system.arrays import Pixels


@dataclass(frozen=True)
class PhotoResult:
    name: str
    sha256: str | None  # None if the file could not be opened
    problems: tuple[Problem, ...] = ()
    warnings: tuple[Caution, ...] = ()
    cause: str | None = None  # why it is unreadable
    reading: Reading | None = None  # the gate's
    findings: Mapping[Condition, Finding] = field(default_factory=dict, hash=False)  # if judged
    crop: Pixels | None = field(default=None, compare=False, repr=False)
    disc_crop: Pixels | None = field(default=None, compare=False, repr=False)
    taken: date | None = None  # by the file's own account
    unseen: bool = False  # it may show disease, but is unreadable or no single field of view
    camera: TakenWith | None = None  # None if it is unreadable
    of_child: bool = False  # by its DICOM tags

    @property
    def dr(self) -> DrFinding | None:
        return cast(DrFinding | None, self.findings.get(Condition.DR))

    @property
    def glaucoma(self) -> GlaucomaFinding | None:
        return cast(GlaucomaFinding | None, self.findings.get(Condition.GLAUCOMA))

    def crop_for(self, condition: Condition) -> Pixels | None:
        return {Crop.FIELD: self.crop, Crop.DISC: self.disc_crop}[condition.definition.crop]

    def settles(self, condition: Condition) -> bool:
        """Whether it can refer or clear the eye. Clearing may take a view of the macula."""
        if (finding := self.findings.get(condition)) is None:
            return False
        needs_macula = condition.definition.macula is not Macula.NOT_NEEDED
        return finding.refers or self.shows_macula or not needs_macula

    @property
    def shows_macula(self) -> bool:
        return not (
            Problem.MACULA_NOT_VISIBLE in self.problems
            or Caution.MACULA_NOT_VISIBLE in self.warnings
        )

    @property
    def side(self) -> Eye | None:
        """The eye that a judged photograph appears to show."""
        if not (self.reading and self.findings):
            return None
        return self.reading.side.fellow if self.camera and self.camera.turned else self.reading.side

    @property
    def advice(self) -> list[str]:
        return [problem.advice for problem in self.problems] + [c.advice for c in self.warnings]

    def to_dict(self) -> dict[str, object]:
        return {
            "name": self.name,
            "sha256": self.sha256,
            "problems": [problem.value for problem in self.problems],
            "warnings": [caution.value for caution in self.warnings],
            "cause": self.cause,
            "advice": self.advice,
            "appears_to_show": self.side.value if self.side else None,
            "camera": self.camera.to_dict() if self.camera else None,
        }


@dataclass(frozen=True)
class EyeResult:
    photos: tuple[PhotoResult, ...]

    def worst_photo(self, condition: Condition) -> PhotoResult | None:
        """The one that decides the eye, as a lesion may show in one photograph only."""
        if not any(photo.settles(condition) for photo in self.photos):
            return None
        judged = [(f, photo) for photo in self.photos if (f := photo.findings.get(condition))]
        return max(judged, key=lambda pair: (pair[0].value, pair[0].probability))[1]

    @property
    def findings(self) -> dict[Condition, Finding]:
        return {c: photo.findings[c] for c in Condition if (photo := self.worst_photo(c))}

    @property
    def answer(self) -> Answer:
        return Answer.of({condition: found.value for condition, found in self.findings.items()})

    @property
    def dr_photo(self) -> PhotoResult | None:
        return self.worst_photo(Condition.DR)

    @property
    def dr(self) -> DrFinding | None:
        return photo.dr if (photo := self.dr_photo) else None

    @property
    def glaucoma_photo(self) -> PhotoResult | None:
        return self.worst_photo(Condition.GLAUCOMA)

    @property
    def glaucoma(self) -> GlaucomaFinding | None:
        return photo.glaucoma if (photo := self.glaucoma_photo) else None

    def sides(self, condition: Condition) -> set[Eye | None]:
        """The eyes that the photographs which can settle a condition appear to show."""
        return {photo.side for photo in self.photos if photo.settles(condition)}

    def to_dict(self) -> dict[str, object]:
        findings = self.findings
        return {
            "photos": [photo.to_dict() for photo in self.photos],
            **{c.value: findings[c].to_dict() if c in findings else None for c in Condition},
        }
