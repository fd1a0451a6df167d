"""The clinical vocabulary that every other module shares."""

from datetime import date
from enum import IntEnum, StrEnum

from funduscope.locale import N_, _

DISCLAIMER = N_("Funduscope is a screening aid, not a cleared medical device.")


class Eye(StrEnum):
    """One of the patient's eyes, in the order in which clinicians lay them out."""

    RIGHT = "right"
    LEFT = "left"

    @property
    def label(self) -> str:
        return _("Right eye (OD)") if self is Eye.RIGHT else _("Left eye (OS)")

    @property
    def word(self) -> str:
        """As it stands before "eye" in a sentence."""
        return _("right") if self is Eye.RIGHT else _("left")

    @property
    def fellow(self) -> "Eye":
        return Eye.LEFT if self is Eye.RIGHT else Eye.RIGHT


EYE_WORDS = {
    **dict.fromkeys(("right", "r", "od", "re", "derecho", "direito", "droit"), Eye.RIGHT),
    **dict.fromkeys(("left", "l", "os", "le", "izquierdo", "esquerdo", "gauche"), Eye.LEFT),
    **dict.fromkeys(("oi", "oe", "og"), Eye.LEFT),  # Spanish, Portuguese and French
}


class Unphotographed(StrEnum):
    """Why an eye has no photograph. Only an absent one is excused."""

    ABSENT = "absent"
    IMPOSSIBLE = "impossible"

    @property
    def label(self) -> str:
        absent = self is Unphotographed.ABSENT
        return _("Absent (prosthesis)") if absent else _("Cannot be photographed")


class Grade(IntEnum):
    """The International Clinical Diabetic Retinopathy scale."""

    NONE = 0
    MILD = 1
    MODERATE = 2
    SEVERE = 3
    PROLIFERATIVE = 4

    @property
    def label(self) -> str:
        return (
            _("No apparent retinopathy"),
            _("Mild non-proliferative"),
            _("Moderate non-proliferative"),
            _("Severe non-proliferative"),
            _("Proliferative"),
        )[self]


REFERABLE = Grade.MODERATE
URGENT = Grade.SEVERE


YOUNGEST = 12
"""In years. England screens from this age, and the networks learnt from adults."""


def is_child(born: date | None, day: date) -> bool:
    return born is not None and (day.year - born.year, day.month, day.day) < (
        YOUNGEST,
        born.month,
        born.day,
    )


class Consent(StrEnum):
    GIVEN = "given"
    DECLINED = "declined"


class Status(StrEnum):
    """In the register. Only the eligible are invited."""

    ELIGIBLE = "eligible"
    EYE_CLINIC = "eye_clinic"
    SUSPENDED = "suspended"
    OPTED_OUT = "opted_out"
    MOVED = "moved"
    DIED = "died"

    @property
    def label(self) -> str:
        return {
            Status.ELIGIBLE: _("Eligible"),
            Status.EYE_CLINIC: _("Under an eye clinic"),
            Status.SUSPENDED: _("Suspended"),
            Status.OPTED_OUT: _("Opted out"),
            Status.MOVED: _("Moved away"),
            Status.DIED: _("Died"),
        }[self]


class Outcome(StrEnum):
    REFER_URGENT = "refer_urgent"
    REFER = "refer"
    INCONCLUSIVE = "inconclusive"
    NO_REFERRAL = "no_referral"

    @property
    def label(self) -> str:
        return _(_LABELS[self])


_LABELS = {
    Outcome.REFER_URGENT: N_("Refer urgently"),
    Outcome.REFER: N_("Refer"),
    Outcome.INCONCLUSIVE: N_("Inconclusive"),
    Outcome.NO_REFERRAL: N_("No referral"),
}
