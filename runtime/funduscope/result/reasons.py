"""Why a decision is what it is: codes to store, and their wording for when they are shown."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from enum import StrEnum

from funduscope.clinical import Eye, Outcome
from funduscope.conditions import Condition
from funduscope.intervals import SAME_DAY, Interval
from funduscope.locale import N_, _, listed, ngettext
from funduscope.vision import word_acuity


class Circumstance(StrEnum):
    """A reason that is no condition."""

    CLINICIAN = "clinician"
    IMPOSSIBLE = "cannot_be_photographed"
    NO_PHOTOGRAPH = "no_photograph"
    NOT_JUDGED = "not_judged"
    SAME_EYE = "same_eye"
    BOTH_ABSENT = "both_absent"
    ABSENT = "absent"
    LEFT_OUT = "left_out"
    TAKEN_EARLIER = "taken_earlier"
    OVERDUE = "overdue"
    POOR_VISION = "vision"
    VISION_NOT_MEASURABLE = "vision_not_measurable"
    SYMPTOMS = "symptoms"
    SUDDEN_LOSS = "sudden_loss"
    FLASHES = "flashes"
    CURTAIN = "curtain"
    PAINFUL_RED_EYE = "painful_red_eye"
    PRESSURE = "pressure"
    OEDEMA_WITH_POOR_VISION = "oedema_with_poor_vision"
    DR_WITH_REDUCED_VISION = "dr_with_reduced_vision"
    PREGNANT = "pregnant"
    CHILD = "child"
    NOT_ASSESSED = "not_assessed"
    UNDER_CARE = "under_care"
    DISCHARGED = "discharged"


_SENTENCES = {
    Circumstance.CLINICIAN: N_("The clinician's note gives a reason."),
    Circumstance.IMPOSSIBLE: N_("The {eye} eye cannot be photographed."),
    Circumstance.NO_PHOTOGRAPH: N_("The {eye} eye has no photograph."),
    Circumstance.NOT_JUDGED: N_("The {eye} eye could not be judged."),
    Circumstance.SAME_EYE: N_("The photographs appear to show the same eye."),
    Circumstance.BOTH_ABSENT: N_("Both eyes are marked absent."),
    Circumstance.ABSENT: N_("The {eye} eye is absent, so this rests on the {other} eye alone."),
    Circumstance.TAKEN_EARLIER: N_("That counts from {day}, when the photographs were taken."),
    Circumstance.OVERDUE: N_("The photographs are from {day}, so that time has passed: act now."),
    Circumstance.POOR_VISION: N_("Vision in the {eye} eye is poor ({measured})."),
    Circumstance.VISION_NOT_MEASURABLE: N_("Vision in the {eye} eye could not be measured."),
    Circumstance.SYMPTOMS: N_("The patient has new visual symptoms."),
    Circumstance.SUDDEN_LOSS: N_("The patient has had a sudden loss of vision."),
    Circumstance.FLASHES: N_("The patient has flashes or new floaters."),
    Circumstance.CURTAIN: N_("The patient sees a curtain or shadow."),
    Circumstance.PAINFUL_RED_EYE: N_("The patient has a painful red eye."),
    Circumstance.OEDEMA_WITH_POOR_VISION: N_(
        "The {eye} eye has both suspected oedema and poor vision ({measured})."
    ),
    Circumstance.DR_WITH_REDUCED_VISION: N_(
        "The {eye} eye has both retinopathy and reduced vision ({measured})."
    ),
    Circumstance.PREGNANT: N_("The patient is pregnant, and retinopathy can then advance quickly."),
    Circumstance.CHILD: N_(
        "The patient is under 12. Funduscope is not made for children, and does not look for "
        "retinopathy of prematurity."
    ),
    Circumstance.NOT_ASSESSED: N_(
        "The {eye} eye was not assessed for {conditions}, as its optic disc is not clear."
    ),
    Circumstance.PRESSURE: N_("Pressure in the {eye} eye is high ({measured})."),
    Circumstance.UNDER_CARE: N_("Already under an eye clinic, so keep its appointments: {finding}"),
    Circumstance.DISCHARGED: N_("Already checked for glaucoma, and discharged: {finding}"),
}
_NAMED = 10  # files, in one sentence
_STEPS = {
    Outcome.REFER_URGENT: N_("Refer urgently to an ophthalmologist, to be seen within {time}."),
    Outcome.REFER: N_("Refer to an ophthalmologist, to be seen within {time}."),
    Outcome.NO_REFERRAL: N_("Screen again in {interval}."),
}


@dataclass(frozen=True)
class Reason:
    code: Condition | Circumstance
    eye: Eye | None = None
    value: int = 1  # a condition's grade, or how many files were left out
    conditions: tuple[Condition, ...] = ()  # those not judged, where others were
    side_in_doubt: bool = False  # a photograph given for this eye may show the other
    files: tuple[str, ...] = ()  # that were left out
    day: date | None = None  # on which the photographs were taken
    measured: str = ""  # an acuity or a pressure, as it is written
    level: float = 0  # the same as a number: logMAR or mmHg
    about: Condition | Circumstance | None = None  # the finding that an eye clinic knows of
    burnt_out: bool = False  # the optic disc is, which is why it was not judged
    awaited: bool = False  # its `files` are outstanding in the clinic's records

    @property
    def text(self) -> str:
        if self.about and isinstance(self.code, Circumstance):
            finding = replace(self, code=self.about, about=None)
            return _(_SENTENCES[self.code]).format(finding=finding.text)
        if isinstance(self.code, Condition):
            assert self.eye
            return self.code.definition.reason(self.value, self.eye)
        if self.files:
            names = [*self.files[:_NAMED], *[_("others")] * (len(self.files) > _NAMED)]
            return _("Not judged, and may be this patient's: {files}.").format(files=listed(names))
        if self.code is Circumstance.LEFT_OUT:
            return ngettext(
                "{count} more of this patient's files had no clear eye: rename and screen again.",
                "{count} more of this patient's files had no clear eye: rename and screen again.",
                self.value,
            ).format(count=self.value)
        sentence = _(_SENTENCES[self.code])
        if self.burnt_out:
            sentence = _(
                "The {eye} eye was not assessed for {conditions}, as the flash burnt out its "
                "optic disc."
            )
        elif self.conditions and self.code is Circumstance.NOT_JUDGED:
            sentence = _("The {eye} eye could not be judged for {conditions}.")
        sides = {"eye": self.eye.word, "other": self.eye.fellow.word} if self.eye else {}
        missing = listed([condition.label for condition in self.conditions], either=True)
        measured = word_acuity(self.measured)
        return sentence.format(conditions=missing, day=self.day, measured=measured, **sides)

    @property
    def tag(self) -> str:
        """The code and the eye in one word, as in dr:left."""
        return f"{self.code}:{self.eye}" if self.eye else self.code.value

    def to_dict(self) -> dict[str, object]:
        found: dict[str, object] = {"code": self.code.value, "eye": self.eye and self.eye.value}
        if self.conditions:
            found["conditions"] = [condition.value for condition in self.conditions]
        if self.files:
            found["files"] = list(self.files)
        if self.about:
            found["about"] = self.about.value
        return found | ({"side_in_doubt": True} if self.side_in_doubt else {})


def word_advice(
    outcome: Outcome, interval: Interval | None, reasons: Sequence[Reason], notes: Sequence[Reason]
) -> str:
    dated = [note for note in notes if note.day]
    sentences = []
    for reason in (*dated, *reasons, *(note for note in notes if not note.day)):
        sentences.append(reason.text)
        if reason.side_in_doubt and reason.eye:
            doubt = _("A photograph given as the {eye} eye may show the {other}: check both eyes.")
            sentences.append(doubt.format(eye=reason.eye.word, other=reason.eye.fellow.word))
    codes = {reason.code for reason in reasons}
    if outcome is Outcome.NO_REFERRAL and any(n.code is Circumstance.OVERDUE for n in dated):
        now = _("Screen again now: the photographs are from {day}, and that was due in {interval}.")
        sentences[0] = now.format(day=dated[0].day, interval=interval)
    elif interval == SAME_DAY:
        sentences.insert(0, _("Refer as an emergency, to be seen by an ophthalmologist today."))
    elif interval:
        sentences.insert(0, _(_STEPS[outcome]).format(interval=interval, time=interval.length))
    elif Circumstance.CHILD in codes:
        sentences.append(_("Have an eye specialist examine the child."))
    elif Circumstance.BOTH_ABSENT in codes:
        sentences.append(_("There is nothing to screen. If that is a mistake, start a new visit."))
    elif any(reason.awaited for reason in reasons):
        sentences.append(_("Add or discard what was not judged; it is in the inbox."))
    elif all(reason.burnt_out for reason in reasons):
        sentences.append(_("Take one more picture of the disc, with less flash."))
    elif Circumstance.LEFT_OUT in codes:
        sentences.append(_("Rename, export again or remove what was not judged, and screen again."))
    else:
        sentences.append(_("Retake. If that fails, dilate and retake. If that fails too, refer."))
    return " ".join(dict.fromkeys(sentences))


def assessed(conditions: Iterable[Condition], notes: Iterable[Reason]) -> tuple[Condition, ...]:
    """Those of the conditions that an outcome with these notes covers."""
    spared = {
        c for note in notes if note.code is Circumstance.NOT_ASSESSED for c in note.conditions
    }
    return tuple(condition for condition in conditions if condition not in spared)
