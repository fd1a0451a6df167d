"""How soon a patient is screened again or seen, by what was found."""

from datetime import date, timedelta
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from funduscope.clinical import Grade
from funduscope.locale import _, ngettext

FRESH_FOR = timedelta(days=14)
"""Long enough for a patient to come back and have the other eye dilated."""

Months = Annotated[int, Field(ge=0, le=60)]


def _after(start: date, months: int) -> date:
    return start + timedelta(days=round(months * 365 / 12))


class Interval(BaseModel):
    """From `earliest` to `latest` months after the photographs were taken."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    earliest: Months = 0
    latest: Annotated[Months, Field(ge=1)]

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.earliest > self.latest:
            raise ValueError("an interval cannot end before it starts")
        return self

    def due(self, start: date) -> date:
        """When it opens, or its deadline if it is open from the start."""
        return _after(start, self.earliest or self.latest)

    def deadline(self, start: date) -> date:
        return _after(start, self.latest)

    def __str__(self) -> str:
        whole_years = self.earliest > 0 and self.earliest % 12 == self.latest % 12 == 0
        first, last = (
            months // (12 if whole_years else 1) for months in (self.earliest, self.latest)
        )
        if whole_years:
            end = ngettext("{count} year", "{count} years", last).format(count=last)
        else:
            end = ngettext("{count} month", "{count} months", last).format(count=last)
        if first == last:
            return end
        return (_("{start} to {end}") if first else _("under {end}")).format(start=first, end=end)


class Intervals(BaseModel):
    """The defaults for retinopathy are the International Council of Ophthalmology's."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    none: Interval = Interval(earliest=12, latest=24)
    mild: Interval = Interval(earliest=6, latest=12)
    moderate: Interval = Interval(earliest=3, latest=6)
    severe: Interval = Interval(latest=3)  # not applied: every urgent result takes the next
    proliferative: Interval = Interval(latest=1)
    glaucoma_suspect: Interval = Interval(latest=3)
    other_referral: Interval = Interval(latest=3)  # as for an eye that cannot be photographed
    suspects: dict[str, Interval] = {}  # by condition, where it differs from that condition's own

    def __hash__(self) -> int:
        return hash(tuple(value for name, value in self if name != "suspects"))

    @model_validator(mode="before")
    @classmethod
    def _glaucoma_in_its_field(cls, given: Any) -> Any:
        if isinstance(given, dict) and isinstance(given.get("suspects"), dict):
            others = dict(given["suspects"])
            if own := others.pop("glaucoma", None):
                return given | {"suspects": others, "glaucoma_suspect": own}
        return given

    @model_validator(mode="after")
    def _worse_is_no_later(self) -> Self:
        ends = [self.of_grade(grade).latest for grade in Grade]
        if ends != sorted(ends, reverse=True):
            raise ValueError("a worse grade cannot wait longer than a milder one")
        return self

    def of_grade(self, grade: Grade) -> Interval:
        return (self.none, self.mild, self.moderate, self.severe, self.proliferative)[grade]

    def of_suspect(self, condition: str, default: Interval) -> Interval:
        return {"glaucoma": self.glaucoma_suspect, **self.suspects}.get(condition, default)


STANDARD = Intervals()
LOW_RESOURCE = Intervals(
    mild=Interval(earliest=12, latest=24), moderate=Interval(earliest=6, latest=12)
)
