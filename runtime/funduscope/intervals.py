"""How soon a patient is screened again or seen, by what was found."""

from calendar import monthrange
from datetime import date, timedelta
from enum import StrEnum
from typing import Annotated, Any, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    SerializerFunctionWrapHandler,
    TypeAdapter,
    field_validator,
    model_serializer,
    model_validator,
)

from funduscope.clinical import Grade
from funduscope.locale import _, ngettext

FRESH_FOR = timedelta(days=14)
"""Long enough for a patient to come back and have the other eye dilated."""

Months = Annotated[int, Field(ge=0, le=60)]
Days = Annotated[int, Field(ge=0, le=1825)]


class Unit(StrEnum):
    DAYS = "days"
    WEEKS = "weeks"
    MONTHS = "months"

    @property
    def label(self) -> str:
        return {"days": _("days"), "weeks": _("weeks"), "months": _("months")}[self]


_DAYS_IN = {Unit.DAYS: 1, Unit.WEEKS: 7}


class Interval(BaseModel):
    """From `earliest` to `latest` months after the photographs were taken.

    A shorter one comes from `of`. It has its `days`, and its months are rounded down.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    earliest: Months = 0
    latest: Months
    days: tuple[Days, Days] | None = None

    @classmethod
    def of(cls, earliest: int, latest: int, unit: Unit | str) -> Self:
        return cls.model_validate({"earliest": earliest, "latest": latest, "unit": unit})

    @model_validator(mode="before")
    @classmethod
    def _in_months(cls, given: Any) -> Any:
        if not (isinstance(given, dict) and "unit" in given):
            return given
        given = dict(given)
        if length := _DAYS_IN.get(Unit(given.pop("unit"))):
            counts = TypeAdapter(list[int]).validate_python(
                [given.get("earliest", 0), given.get("latest")]
            )
            first, last = (count * length for count in counts)
            given |= {"earliest": first * 12 // 365, "latest": last * 12 // 365}
            given["days"] = first, last
        return given

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.span[0] > self.span[1]:
            raise ValueError(_("an interval cannot end before it starts"))
        if not (self.days or self.latest):
            raise ValueError(_("an interval cannot end at 0"))
        return self

    @model_serializer(mode="wrap")
    def _days_only_if_set(self, plain: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {name: value for name, value in plain(self).items() if value is not None}

    @property
    def span(self) -> tuple[int, int]:
        """Both ends in days, by which any two intervals compare."""
        return self.days or (round(self.earliest * 365 / 12), round(self.latest * 365 / 12))

    @property
    def unit(self) -> Unit:
        if not self.days:
            return Unit.MONTHS
        return Unit.WEEKS if self.days[1] and not any(n % 7 for n in self.days) else Unit.DAYS

    @property
    def counts(self) -> tuple[int, int]:
        """Both ends in its `unit`."""
        if not self.days:
            return self.earliest, self.latest
        return self.days[0] // _DAYS_IN[self.unit], self.days[1] // _DAYS_IN[self.unit]

    def to_dict(self) -> dict[str, object]:
        return {"earliest": self.counts[0], "latest": self.counts[1], "unit": self.unit.value}

    def due(self, start: date) -> date:
        """When it opens, or its deadline if it is open from the start."""
        return self._after(start, self.counts[0] or self.counts[1])

    def deadline(self, start: date) -> date:
        return self._after(start, self.counts[1])

    def _after(self, start: date, count: int) -> date:
        """Months are the calendar's, and a short one ends on its last day."""
        if self.days:
            return start + timedelta(count * _DAYS_IN[self.unit])
        year, month = divmod(12 * start.year + start.month - 1 + count, 12)
        return date(year, month + 1, min(start.day, monthrange(year, month + 1)[1]))

    @property
    def from_now(self) -> "Interval":
        """With the same end. A referral has a deadline, and no day before which it is too soon."""
        return Interval.of(0, self.counts[1], self.unit)

    @property
    def length(self) -> str:
        """Of its far end, as in 6 months."""
        return str(Interval.of(self.counts[1], self.counts[1], self.unit))

    def __str__(self) -> str:
        first, last = self.counts
        if self.unit is Unit.DAYS:
            end = ngettext("{count} day", "{count} days", last)
        elif self.unit is Unit.WEEKS:
            end = ngettext("{count} week", "{count} weeks", last)
        elif first > 0 and first % 12 == last % 12 == 0:
            first, last = first // 12, last // 12
            end = ngettext("{count} year", "{count} years", last)
        else:
            end = ngettext("{count} month", "{count} months", last)
        end = end.format(count=last)
        if first == last:
            return end
        return (_("{start} to {end}") if first else _("under {end}")).format(start=first, end=end)


SAME_DAY = Interval.of(0, 0, Unit.DAYS)


class Intervals(BaseModel):
    """The defaults for retinopathy are the International Council of Ophthalmology's."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    none: Interval = Interval(earliest=12, latest=24)
    mild: Interval = Interval(earliest=6, latest=12)
    moderate: Interval = Interval(latest=6)
    severe: Interval = Interval(latest=3)  # not applied: every urgent result takes the next
    proliferative: Interval = Interval(latest=1)
    glaucoma_suspect: Interval = Interval(latest=3)
    other_referral: Interval = Interval(latest=3)  # as for an eye that cannot be photographed
    vision: Interval = Interval(latest=3)  # also for new symptoms and high pressure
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

    @field_validator(
        "moderate", "severe", "proliferative", "glaucoma_suspect", "other_referral", "vision"
    )
    @classmethod
    def _only_a_deadline(cls, given: Interval) -> Interval:
        return given.from_now

    @model_validator(mode="after")
    def _worse_is_no_later(self) -> Self:
        if SAME_DAY in (*dict(self).values(), *self.suspects.values()):
            raise ValueError(_("an interval cannot end at 0"))
        ends = [self.of_grade(grade).span[1] for grade in Grade]
        if ends != sorted(ends, reverse=True):
            raise ValueError(_("a worse grade cannot wait longer than a milder one"))
        return self

    def of_grade(self, grade: Grade) -> Interval:
        return (self.none, self.mild, self.moderate, self.severe, self.proliferative)[grade]

    def of_suspect(self, condition: str, default: Interval) -> Interval:
        return {"glaucoma": self.glaucoma_suspect, **self.suspects}.get(condition, default)


STANDARD = Intervals()
LOW_RESOURCE = Intervals(mild=Interval(earliest=12, latest=24), moderate=Interval(latest=12))
