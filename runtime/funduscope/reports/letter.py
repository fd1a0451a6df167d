"""The patient's letter: plain words, dates in place of intervals, and no probabilities.

Every message here is a whole sentence or a label, since it is translated into more languages than
the kiosk is. It borrows no wording from elsewhere, except what is marked with `L_`.
"""

from datetime import date

from funduscope.clinical import Eye, Outcome, Unphotographed
from funduscope.conditions import Condition
from funduscope.intervals import SAME_DAY
from funduscope.locale import N_, _, current_language, long_date
from funduscope.records.referral import OPEN, Stage
from funduscope.records.visit import Visit
from funduscope.reports.typesetting import as_typed, typeset
from funduscope.reports.wording import COLOURS
from funduscope.result.reasons import Circumstance

_SIGNS = (
    N_("Sudden loss of sight, or sight that gets worse quickly"),
    N_("New floating spots or flashes of light"),
    N_("A shadow or curtain over part of your sight"),
    N_("Straight lines that look bent or wavy"),
    N_("A painful, red eye"),
)
_UNPHOTOGRAPHED = {
    Unphotographed.ABSENT: N_("Not checked, as this eye is missing or artificial."),
    Unphotographed.IMPOSSIBLE: N_("We could not photograph this eye."),
}
_CIRCUMSTANCES = {
    Circumstance.POOR_VISION: N_("Your sight in this eye is reduced."),
    Circumstance.VISION_NOT_MEASURABLE: N_("We could not measure your sight in this eye."),
    Circumstance.PRESSURE: N_("The pressure in this eye is high."),
    Circumstance.SYMPTOMS: N_("You told us of new problems with your sight."),
    Circumstance.SUDDEN_LOSS: N_("You told us of a sudden loss of sight."),
    Circumstance.FLASHES: N_("You told us of flashes of light or new floating spots."),
    Circumstance.CURTAIN: N_("You told us of a shadow or curtain over your sight."),
    Circumstance.PAINFUL_RED_EYE: N_("You told us of a painful, red eye."),
    Circumstance.DR_WITH_REDUCED_VISION: N_("Your sight in this eye is reduced."),
    Circumstance.PREGNANT: N_("In pregnancy, your eyes need to be checked more often."),
    Circumstance.CHILD: N_(
        "This screening is not made for children. It does not look for the eye disease of "
        "babies who are born early."
    ),
    Circumstance.CLINICIAN: N_("Our clinician wants an eye doctor to examine you."),
    Circumstance.DISCHARGED: N_("An eye doctor has already checked you for glaucoma."),
}
# With any of these, neither eye can be called clear.
_IN_DOUBT = {Circumstance.SAME_EYE, Circumstance.LEFT_OUT, Circumstance.CHILD}


def patient_letter(
    visit: Visit,
    clinic_name: str = "",
    today: date | None = None,
    phone: str = "",
    hospital: str = "",
) -> bytes:
    """A one-page PDF in the current language. What it asks for is as of `today`."""
    today = today or date.today()
    headline, *steps = _next_steps(visit, today)
    eyes = {Eye.RIGHT: _("Right eye"), Eye.LEFT: _("Left eye")}
    content = {
        "title": _("Your eye screening result"),
        "clinic": as_typed(clinic_name),
        "about": _about(visit),
        "colours": COLOURS[visit.standing.outcome],
        "headline": headline,
        "steps": [*steps, *_contacts(visit, phone, hospital)],
        "found": {
            "title": _("What we found"),
            "eyes": [(name, _found_in(visit, eye)) for eye, name in eyes.items()],
            "lines": _found_besides(visit),
        },
        "signs": {
            "title": _("Come back at once, or go to an emergency service, if you notice:"),
            "lines": [_(sign) for sign in _SIGNS],
        },
        "scope": _scope(visit),
        "signature": _signature(visit),
        "closing": _closing(visit),
        "reference": _("Letter of {day}. Reference: {number}").format(
            day=long_date(today), number=as_typed(visit.id, left_to_right=True)
        ),
    }
    return typeset("letter", content, {}, visit.issued)


def _about(visit: Visit) -> list[tuple[str, str]]:
    patient = visit.patient
    rows = {
        _("Name"): as_typed(patient.name),
        _("Patient ID"): as_typed(patient.id, left_to_right=True),
        _("Birth date"): long_date(patient.birth_date) if patient.birth_date else "",
        _("Date of screening"): long_date(visit.photographed),
    }
    return [(label, value) for label, value in rows.items() if value]


def _contacts(visit: Visit, phone: str, hospital: str) -> list[str]:
    lines = []
    goes = visit.stage in OPEN if visit.standing.refers else visit.stage is Stage.KEPT
    if hospital and (goes or Circumstance.CHILD in _codes(visit)):
        lines.append(_("Where to go: {hospital}").format(hospital=as_typed(hospital)))
    if phone:
        number = as_typed(phone, left_to_right=True)
        lines.append(_("If you have a question, call us on {number}.").format(number=number))
    return lines


def _codes(visit: Visit) -> set[Condition | Circumstance]:
    return {reason.code for reason in visit.standing.said}


def _next_steps(visit: Visit, today: date) -> list[str]:
    """The headline, and then what to do by when."""
    standing, codes = visit.standing, _codes(visit)
    if standing.refers:
        return _referral_steps(visit, today)
    carry_on = _("Keep going to your eye clinic")
    known = Circumstance.UNDER_CARE in codes
    kept = _appointment(visit, today) if visit.stage is Stage.KEPT else []
    if Circumstance.BOTH_ABSENT in codes:
        return [_("We could not check your eyes"), _("If this is a mistake, please tell us.")]
    if Circumstance.CHILD in codes:
        return [_("You need to see an eye doctor"), _("Take this letter with you.")]
    if standing.outcome is Outcome.INCONCLUSIVE:
        return [
            _("We need to check your eyes again"),
            _("We could not get a full result. Come back for new photographs as soon as you can."),
            *([_("Keep the appointments that your eye clinic gives you.")] if known else []),
            *kept,
        ]
    if known:
        keep = _("Keep the appointments that your eye clinic gives you.")
        return [carry_on, keep, *kept, _recall(visit, today)]
    if visit.stage is Stage.KEPT:
        return [_("Keep your appointment"), *kept, _recall(visit, today)]
    return [_("You do not need to see an eye doctor now"), _recall(visit, today)]


def _appointment(visit: Visit, today: date) -> list[str]:
    if visit.stage in (Stage.BOOKED, Stage.KEPT) and (booked := visit.steps[-1].day) >= today:
        return [_("Your appointment is on {day}.").format(day=long_date(booked))]
    return []


def _referral_steps(visit: Visit, today: date) -> list[str]:
    if visit.stage in (Stage.SEEN, Stage.UNDER_CARE):
        keep = _("Keep the appointments that your eye clinic gives you.")
        return [_("Follow your eye doctor's advice"), keep]
    bring = _("Take this letter with you.")
    if visit.standing.interval == SAME_DAY:
        now = _("Go to an eye clinic or an emergency service now. Do not wait for an appointment.")
        return [_("See an eye doctor today"), now, bring]
    urgent, deadline = visit.standing.outcome is Outcome.REFER_URGENT, visit.deadline
    steps = [_("See an eye doctor urgently") if urgent else _("You need to see an eye doctor")]
    if deadline and deadline < today:
        late = _("You needed to be seen by {day}. Go as soon as you can.")
        steps.append(late.format(day=long_date(deadline)))
    elif deadline:
        line = _("Go as soon as you can, and no later than {day}.") if urgent else _("Go by {day}.")
        steps.append(line.format(day=long_date(deadline)))
    steps += _appointment(visit, today)
    return [*steps, _("Go even if you see well. Early treatment can protect your sight."), bring]


def _recall(visit: Visit, today: date) -> str:
    interval, start = visit.standing.interval, visit.photographed
    if interval is None or (last := interval.deadline(start)) <= today:
        return _("Your next screening is due now. Please come back.")
    if (first := interval.due(start)) == last or first <= today:
        return _("Come back for your next screening by {day}.").format(day=long_date(last))
    line = _("Come back for your next screening between {first} and {last}.")
    return line.format(first=long_date(first), last=long_date(last))


def _found_in(visit: Visit, eye: Eye) -> list[str]:
    """From the answers that stand, as the oldest records have no coded reasons."""
    screening, answer = visit.screening, visit.answer(eye)
    lines = [_plain_finding(c, value) for c, value in answer.values.items() if value]
    whole = all(answer.covers(condition) for condition in screening.conditions)
    spared = [
        r for r in visit.standing.notes if (r.code, r.eye) == (Circumstance.NOT_ASSESSED, eye)
    ]
    if why := screening.eyes[eye].unphotographed:
        lines.append(_(_UNPHOTOGRAPHED[why]))
    elif spared:
        bright = _(
            "We could not check this eye for glaucoma: its nerve was too bright in the photograph."
        )
        unclear = _(
            "We could not check this eye for glaucoma: its nerve was not clear in the photograph."
        )
        lines.append(bright if spared[0].burnt_out else unclear)
    elif not whole or screening.one_side or _IN_DOUBT & _codes(visit):
        lines.append(_("We could not check this eye fully."))
    elif not lines:
        lines.append(_("The photographs showed no signs of what we looked for."))
    own = (reason.about or reason.code for reason in visit.standing.said if reason.eye is eye)
    return lines + [_(text) for code in own if (text := _text_of(code))]


def _plain_finding(condition: Condition, value: int) -> str:
    plain = condition.definition.plain_findings
    return _(plain[value]) if value in plain else condition.definition.text(value)


def _found_besides(visit: Visit) -> list[str]:
    reasons = visit.standing.said
    codes = [r.code for r in reasons if r.eye is None or r.code is Circumstance.DISCHARGED]
    lines = [_(text) for code in dict.fromkeys(codes) if (text := _text_of(code))]
    if any(reason.side_in_doubt for reason in reasons):
        lines.append(_("Right and left may have been mixed up, so both eyes need checking."))
    return lines


def _text_of(code: Condition | Circumstance) -> str | None:
    return _CIRCUMSTANCES.get(code) if isinstance(code, Circumstance) else None


def _scope(visit: Visit) -> list[tuple[str, list[str]]]:
    screening = visit.screening
    judged = {condition for eye in Eye for condition in visit.answer(eye).values}
    judged &= set(visit.screened_for)
    checks = {_(c.definition.plain_name or c.definition.heading): c in judged for c in Condition}
    checks |= {
        _("How well you see"): bool(screening.vision.acuity),
        _("Eye pressure"): bool(screening.vision.pressure),
        _("Cataract, and whether you need glasses"): False,
    }
    lists = {
        _("What we looked for"): [name for name, done in checks.items() if done],
        _("What we did not check"): [name for name, done in checks.items() if not done],
    }
    return [(title, names) for title, names in lists.items() if names]


def _signature(visit: Visit) -> str:
    if review := visit.review:
        line = _("This result was checked and signed by {name} on {day}.")
        return line.format(name=as_typed(review.signed_by), day=long_date(review.time))
    return _("No clinician has checked this result yet. We will tell you if it changes.")


def _closing(visit: Visit) -> list[str]:
    lines = [
        _(
            "A computer program, Funduscope, helped to read your photographs. It is a screening "
            "aid, not an approved medical device. Screening can miss disease, and does not "
            "replace a full eye examination."
        )
    ]
    if not visit.screening.calibrated:
        lines.insert(0, _("This result comes from a trial version. Do not rely on it."))
    if current_language().partition("_")[0] != "en":
        lines.append(_("This letter is a translation. If anything is unclear, please ask us."))
    return lines
