"""What was found in one photograph, and in one eye."""

from dataclasses import dataclass, field

from funduscope.clinical import Condition, Eye
from funduscope.conditions.glaucoma import GlaucomaFinding
from funduscope.conditions.retinopathy import DrFinding
from funduscope.gate.problems import Caution, Problem
from funduscope.gate.reading import Reading
from funduscope.system.arrays import Pixels


@dataclass(frozen=True)
class PhotoResult:
    name: str
    sha256: str | None  # None if the file could not be opened
    problems: tuple[Problem, ...] = ()
    warnings: tuple[Caution, ...] = ()
    cause: str | None = None  # why it is unreadable
    reading: Reading | None = None  # the gate's
    dr: DrFinding | None = None
    crop: Pixels | None = field(default=None, compare=False, repr=False)
    glaucoma: GlaucomaFinding | None = None
    disc_crop: Pixels | None = field(default=None, compare=False, repr=False)

    @property
    def shows_macula(self) -> bool:
        return not (
            Problem.MACULA_NOT_VISIBLE in self.problems
            or Caution.MACULA_NOT_VISIBLE in self.warnings
        )

    @property
    def side(self) -> Eye | None:
        """The eye that a judged photograph appears to show."""
        return self.reading.side if self.reading and (self.dr or self.glaucoma) else None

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
        }


@dataclass(frozen=True)
class EyeResult:
    photos: tuple[PhotoResult, ...]

    @property
    def dr_photo(self) -> PhotoResult | None:
        """The photograph that decides the grade: the worst, as a lesion may show in one only.

        Any gradable photograph can refer the eye, but clearing it takes one of the macula.
        """
        graded = [(photo.dr, photo) for photo in self.photos if photo.dr]
        if not any(dr.referable or photo.shows_macula for dr, photo in graded):
            return None
        return max(graded, key=lambda pair: (pair[0].grade, pair[0].referable_probability))[1]

    @property
    def dr(self) -> DrFinding | None:
        return photo.dr if (photo := self.dr_photo) else None

    @property
    def glaucoma_photo(self) -> PhotoResult | None:
        """The photograph with the highest risk."""
        judged = [(photo.glaucoma.probability, photo) for photo in self.photos if photo.glaucoma]
        return max(judged, key=lambda pair: pair[0])[1] if judged else None

    @property
    def glaucoma(self) -> GlaucomaFinding | None:
        return photo.glaucoma if (photo := self.glaucoma_photo) else None

    def sides(self, condition: Condition) -> set[Eye | None]:
        """The eyes that the photographs which can settle a condition appear to show."""
        if condition is Condition.GLAUCOMA:
            return {photo.side for photo in self.photos if photo.glaucoma}
        return {p.side for p in self.photos if p.dr and (p.dr.referable or p.shows_macula)}

    def to_dict(self) -> dict[str, object]:
        return {
            "photos": [photo.to_dict() for photo in self.photos],
            "dr": self.dr.to_dict() if self.dr else None,
            "glaucoma": self.glaucoma.to_dict() if self.glaucoma else None,
        }
