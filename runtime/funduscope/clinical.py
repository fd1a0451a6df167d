"""The clinical vocabulary that every other module shares."""

from enum import IntEnum, StrEnum

DISCLAIMER = (
    "Funduscope is a screening aid, not a cleared medical device. "
    "It does not assess macular oedema."
)


class Eye(StrEnum):
    """One of the patient's eyes, in the order in which clinicians lay them out."""

    RIGHT = "right"
    LEFT = "left"

    @property
    def label(self) -> str:
        return "Right eye (OD)" if self is Eye.RIGHT else "Left eye (OS)"

    @property
    def fellow(self) -> "Eye":
        return Eye.LEFT if self is Eye.RIGHT else Eye.RIGHT


EYE_WORDS = {
    **dict.fromkeys(("right", "r", "od", "re"), Eye.RIGHT),
    **dict.fromkeys(("left", "l", "os", "le"), Eye.LEFT),
}


class Condition(StrEnum):
    """A disease that a patient is screened for."""

    DR = "dr"
    GLAUCOMA = "glaucoma"

    @property
    def label(self) -> str:
        return "diabetic retinopathy" if self is Condition.DR else "glaucoma"


class Unphotographed(StrEnum):
    """Why an eye has no photograph. Only an absent one is excused."""

    ABSENT = "absent"
    IMPOSSIBLE = "impossible"

    @property
    def label(self) -> str:
        return "Absent (prosthesis)" if self is Unphotographed.ABSENT else "Cannot be photographed"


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
            "No apparent retinopathy",
            "Mild non-proliferative",
            "Moderate non-proliferative",
            "Severe non-proliferative",
            "Proliferative",
        )[self]


REFERABLE = Grade.MODERATE
URGENT = Grade.SEVERE


class Outcome(StrEnum):
    REFER_URGENT = "refer_urgent"
    REFER = "refer"
    INCONCLUSIVE = "inconclusive"
    NO_REFERRAL = "no_referral"

    @property
    def label(self) -> str:
        return _LABELS[self]


_LABELS = {
    Outcome.REFER_URGENT: "Refer urgently",
    Outcome.REFER: "Refer",
    Outcome.INCONCLUSIVE: "Inconclusive",
    Outcome.NO_REFERRAL: "No referral",
}
