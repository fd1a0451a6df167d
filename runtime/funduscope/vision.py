"""What the patient can see, what they have noticed, and the pressure in their eyes."""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping
from enum import StrEnum
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from funduscope.clinical import Eye
from funduscope.errors import FunduscopeError
from funduscope.locale import N_, _, listed

POOR_ABOVE = 0.305
"""In logMAR. The International Council of Ophthalmology refers vision worse than 6/12, or 0.30."""
REDUCED_FROM = 0.295
"""In logMAR: 6/12 itself, from which England's grade M1 refers an eye with retinopathy."""
HIGH_PRESSURE = 24
"""In mmHg, from NICE's guideline NG81."""
EMERGENCY_PRESSURE = 40
"""In mmHg, from the College of Optometrists' guidance C205."""
PRESSURES = (1, 90)  # anything else is a slip of the finger

NOT_MEASURABLE = "unable"
# Their logMAR values serve only to put them in order, below every line of a chart.
_OFF_THE_CHART = {"CF": 2.1, "HM": 2.4, "PL": 2.7, "NPL": 3.0}
_DISTANCE = r"(?:(?:@|at)?(?:[\d./]{1,4}(?:m|cm|ft|feet|metres?|meters?|')|face|nose))?"
_SPELLINGS = {  # in lower case, without spaces. A distance changes no referral.
    "CF": rf"(?:cf|fc|countingfingers)(?:cf|closetoface|{_DISTANCE})",
    "HM": rf"(?:hm|handmovements?|handmotion)(?:cf|\+(?:ve)?|{_DISTANCE})",
    "PL": r"(?:pl|lp)(?:\+(?:ve)?)?",
    "NPL": r"no?(?:pl|lp)|(?:pl|lp)-(?:ve)?",
}
_WORDS = {
    "CF": N_("counting fingers"),
    "HM": N_("hand movements"),
    "PL": N_("light only"),
    "NPL": N_("no light"),
    NOT_MEASURABLE: N_("tried, but not measurable"),
}
_ON_A_CHART = (-0.4, 2.0)  # logMAR, from 6/2.4 to 6/600
_LETTER = 0.02  # logMAR
_NUMBER = r"\d{1,4}(?:\.\d{1,3})?"


class Scale(StrEnum):
    """How a clinic writes acuity."""

    METRES = "metres"
    FEET = "feet"
    DECIMAL = "decimal"
    LOGMAR = "logmar"

    @property
    def lines(self) -> list[str]:
        """A chart's, from the best down, and then what is written below any chart."""
        chart = {
            Scale.METRES: "6/5 6/6 6/7.5 6/9 6/12 6/15 6/18 6/24 6/36 6/60 3/60",
            Scale.FEET: "20/15 20/20 20/25 20/30 20/40 20/50 20/60 20/70 20/100 20/200 20/400",
            Scale.DECIMAL: "1.2 1.0 0.8 0.7 0.6 0.5 0.4 0.3 0.2 0.1 0.05",
            Scale.LOGMAR: "-0.1 0.0 0.1 0.2 0.3 0.4 0.5 0.6 0.8 1.0 1.3",
        }[self]
        return [*chart.split(), *_WORDS]

    @property
    def label(self) -> str:
        return {
            Scale.METRES: _("Metres, as in 6/12"),
            Scale.FEET: _("Feet, as in 20/40"),
            Scale.DECIMAL: _("Decimal, as in 0.5"),
            Scale.LOGMAR: _("logMAR, as in 0.3"),
        }[self]


def word_acuity(written: str) -> str:
    return _(_WORDS[written]) if written in _WORDS else written


class Acuity(BaseModel):
    """With the patient's glasses or a pinhole. `parse_acuity` makes one."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    written: str  # it can be read back without knowing the clinic's scale
    logmar: float | None  # None if it was tried and could not be measured

    def __str__(self) -> str:
        return word_acuity(self.written)


def parse_acuity(text: str, scale: Scale | None = None) -> Acuity:
    """A bare number could be decimal or logMAR, so it takes one of those as the `scale`."""
    plain = "".join(unicodedata.normalize("NFKC", text).lower().split())
    plain = plain.replace(",", ".").replace("\N{MINUS SIGN}", "-").replace("\N{EN DASH}", "-")
    if plain == NOT_MEASURABLE:
        return Acuity(written=NOT_MEASURABLE, logmar=None)
    for word, spelling in _SPELLINGS.items():
        if re.fullmatch(spelling, re.sub(r"[()]", "", plain), re.ASCII):
            return Acuity(written=word, logmar=_OFF_THE_CHART[word])
    written, logmar = plain, math.nan
    part = r"\(?p(?:t|art|artial)?\)?|[+-]"  # of a line, which counts as the line
    if parts := re.fullmatch(rf"({_NUMBER})/({_NUMBER})(?:([+-][1-4])|{part})?", plain, re.ASCII):
        distance, size = float(parts[1]), float(parts[2])
        # Other distances are a fraction upside down, as 12/6 is. Tenths are the French way.
        if distance and size and (distance <= 6 or distance in (10, 20) or size == 10):
            logmar = math.log10(size / distance) - _LETTER * int(parts[3] or 0)
    elif parts := re.fullmatch(
        r"([+-]?(?:\d(?:\.\d{1,3})?|\.\d{1,3}))(decimal|logmar)?", plain, re.ASCII
    ):
        number, scale = float(parts[1]), Scale(parts[2]) if parts[2] else scale
        if scale is Scale.LOGMAR:
            written, logmar = f"{number + 0} logMAR", number
        elif scale is not Scale.DECIMAL:
            cause = _("acuity {text}: write decimal or logMAR after it, or give a fraction")
            raise FunduscopeError(cause.format(text=plain))
        elif number > 0:
            written, logmar = f"{number} decimal", -math.log10(number)
    if not _ON_A_CHART[0] <= logmar <= _ON_A_CHART[1]:
        forms = listed(["6/18", "20/60", "0.3 decimal", "0.5 logMAR", *_WORDS], either=True)
        cause = _("acuity {text}: write it as {forms}")
        raise FunduscopeError(cause.format(text=repr(text[:20]), forms=forms))
    return Acuity(written=written, logmar=round(logmar, 3) + 0)


def parse_pressure(text: str) -> float:
    plain = unicodedata.normalize("NFKC", text).lower().removesuffix("mmhg").strip()
    if re.fullmatch(r"\d\d?(?:[.,]\d)?", plain, re.ASCII):
        pressure = float(plain.replace(",", "."))
        if PRESSURES[0] <= pressure <= PRESSURES[1]:
            return pressure
    cause = _("eye pressure {text}: give it in mmHg, from {low} to {high}")
    raise FunduscopeError(cause.format(text=repr(text[:20]), low=PRESSURES[0], high=PRESSURES[1]))


class Symptoms(StrEnum):
    NONE = "none"
    NEW = "new"
    SUDDEN_LOSS = "sudden_loss"

    @property
    def label(self) -> str:
        return {
            Symptoms.NONE: _("No new symptoms"),
            Symptoms.NEW: _("New symptoms"),
            Symptoms.SUDDEN_LOSS: _("Sudden loss of vision"),
        }[self]


class WarningSign(StrEnum):
    """Like a sudden loss of vision, each needs an ophthalmologist on the same day."""

    FLASHES = "flashes"
    CURTAIN = "curtain"
    PAINFUL_RED_EYE = "painful-red-eye"

    @property
    def label(self) -> str:
        return {
            WarningSign.FLASHES: _("Flashes or new floaters"),
            WarningSign.CURTAIN: _("A curtain or shadow"),
            WarningSign.PAINFUL_RED_EYE: _("A painful red eye"),
        }[self]


class Vision(BaseModel):
    """Whatever is missing was not measured, or not asked."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    acuity: dict[Eye, Acuity] = {}
    symptoms: Symptoms | None = None
    pressure: dict[Eye, Annotated[float, Field(ge=PRESSURES[0], le=PRESSURES[1])]] = {}  # mmHg
    warning_signs: frozenset[WarningSign] = frozenset()
    pregnant: bool = False

    def __bool__(self) -> bool:
        return any(value for _name, value in self)

    @property
    def signs(self) -> list[WarningSign]:
        """The warning signs, in a fixed order."""
        return [sign for sign in WarningSign if sign in self.warning_signs]

    @property
    def is_emergency(self) -> bool:
        """Whether it needs an ophthalmologist today, whatever photographs might show."""
        pressing = any(level >= EMERGENCY_PRESSURE for level in self.pressure.values())
        return bool(self.warning_signs) or self.symptoms is Symptoms.SUDDEN_LOSS or pressing

    def logmar(self, eye: Eye) -> float | None:
        return self.acuity[eye].logmar if eye in self.acuity else None

    def lines(self) -> list[str]:
        """Sentences for a report. Acuity has one even when nobody measured it."""
        unknown = _("not measured")
        lines = [_("Vision: not measured.")]
        if self.acuity:
            acuity = {eye.value: self.acuity.get(eye, unknown) for eye in Eye}
            lines = [_("Vision: right eye {right}; left eye {left}.").format(**acuity)]
        if self.symptoms and not (self.symptoms is Symptoms.NONE and self.signs):
            lines.append(f"{self.symptoms.label}.")
        lines += [f"{sign.label}." for sign in self.signs]
        if self.pregnant:
            lines.append(f"{_('Pregnant')}.")
        if self.pressure:
            known = {eye: f"{value:g} mmHg" for eye, value in self.pressure.items()}
            pressure = {eye.value: known.get(eye, unknown) for eye in Eye}
            lines.append(_("Eye pressure: right eye {right}; left eye {left}.").format(**pressure))
        return lines

    def to_dict(self) -> dict[str, Any]:
        acuity = {eye: found.model_dump() for eye, found in self.acuity.items()}
        return {
            "acuity": {eye.value: acuity.get(eye) for eye in Eye},
            "symptoms": self.symptoms and self.symptoms.value,
            "pressure_mmhg": {eye.value: self.pressure.get(eye) for eye in Eye},
            "warning_signs": [sign.value for sign in self.signs],
            "pregnant": self.pregnant,
        }


UNMEASURED = Vision()


def entered_vision(
    acuity: Mapping[Eye, str | None],
    symptoms: Symptoms | None,
    pressure: Mapping[Eye, str | None],
    scale: Scale | None = None,
    warning_signs: Iterable[WarningSign] = (),
    pregnant: bool = False,
) -> Vision:
    """From what somebody typed. A blank was not measured."""
    return Vision(
        acuity={eye: parse_acuity(t, scale) for eye, t in acuity.items() if t and t.strip()},
        symptoms=symptoms,
        pressure={eye: parse_pressure(t) for eye, t in pressure.items() if t and t.strip()},
        warning_signs=frozenset(warning_signs),
        pregnant=pregnant,
    )
