"""What can be wrong with a photograph, and what the operator should do about it."""

from enum import StrEnum

from funduscope.locale import N_, _


class Problem(StrEnum):
    """Stops a photograph from being judged, for one condition or more."""

    UNREADABLE = "unreadable"
    NOT_FUNDUS = "not_fundus"
    WIDE_FIELD = "wide_field"
    LOW_RESOLUTION = "low_resolution"
    TOO_DARK = "too_dark"
    TOO_BRIGHT = "too_bright"
    BLURRED = "blurred"
    POOR_QUALITY = "poor_quality"
    DISC_NOT_VISIBLE = "disc_not_visible"
    DISC_OVEREXPOSED = "disc_overexposed"
    MACULA_NOT_VISIBLE = "macula_not_visible"
    DUPLICATE_PHOTO = "duplicate_photo"

    @property
    def advice(self) -> str:
        return _(_PROBLEM_ADVICE[self])


class Caution(StrEnum):
    """Worth the operator's attention, though the photograph still counts."""

    WRONG_EYE = "wrong_eye"
    POOR_QUALITY = "poor_quality"
    MACULA_NOT_VISIBLE = "macula_not_visible"
    DISC_NOT_VISIBLE = "disc_not_visible"

    @property
    def advice(self) -> str:
        return _(_CAUTION_ADVICE[self])


NO_FIELD = frozenset({Problem.UNREADABLE, Problem.NOT_FUNDUS, Problem.WIDE_FIELD})
"""Of files that show no ordinary field of view, sharp or not."""

_PROBLEM_ADVICE = {
    Problem.UNREADABLE: N_("Unreadable: export the photograph from the camera again."),
    Problem.NOT_FUNDUS: N_(
        "Not a colour photograph of one retina: check the file and camera mode."
    ),
    Problem.WIDE_FIELD: N_("A wide-field picture, which cannot be graded: take a 45-degree one."),
    Problem.LOW_RESOLUTION: N_("Too small: export the photograph at the camera's full size."),
    Problem.TOO_DARK: N_("Too dark: dim the room, wait a minute and retake."),
    Problem.TOO_BRIGHT: N_("Too bright: lower the flash, check the working distance and retake."),
    Problem.BLURRED: N_("Blurred or hazy: clean the lens, refocus, ask for a blink and retake."),
    Problem.POOR_QUALITY: N_("Shadow or glare hides the retina: centre on the pupil and retake."),
    Problem.DISC_NOT_VISIBLE: N_("Optic disc not clear: bring it into view, refocus and retake."),
    Problem.DISC_OVEREXPOSED: N_(
        "Optic disc burnt out: take one more picture of the disc, with less flash."
    ),
    Problem.MACULA_NOT_VISIBLE: N_("Macula hidden: dim the room, centre the gaze and retake."),
    Problem.DUPLICATE_PHOTO: N_("Same photograph as the other eye: add this eye's own photograph."),
}
_CAUTION_ADVICE = {
    Caution.WRONG_EYE: N_("This looks like the other eye: check that the eyes are not exchanged."),
    Caution.POOR_QUALITY: N_("The photograph is unclear, but what shows needs a referral."),
    Caution.MACULA_NOT_VISIBLE: N_(
        "Macula not in view: the grade rests on the rest of the retina."
    ),
    Caution.DISC_NOT_VISIBLE: N_("The optic disc is not clearly in view."),
}
