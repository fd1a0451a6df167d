"""How `funduscope calibrate` shows what a calibration would cost."""

from collections.abc import Iterator

from funduscope.evaluation.thresholds.operating_point import Aim
from funduscope.evaluation.thresholds.referral_counts import ReferralCounts
from funduscope.evaluation.thresholds.refitting import Tuning
from funduscope.evaluation.validation.verdicts import Targets
from funduscope.evaluation.validation.words import disease, percent
from funduscope.system.console import number_table, show

_WELL_ABOVE = 0.05
_OTHER_AIMS = (
    *(Aim(sensitivity=share) for share in (0.95, 0.9, Targets.sensitivity)),
    *(Aim(specificity=share) for share in (Targets.specificity, 0.9, 0.95)),
)


def show_counts(tuning: Tuning) -> None:
    ill = sum(patient.ill for patient in tuning.patients)
    urgent = sum(patient.urgent for patient in tuning.patients)
    sensitivity, specificity = map(percent, tuning.aim.targets)
    measured = tuning.prevalence == ill / len(tuning.patients)
    show(
        f"{disease(tuning.condition).capitalize()}: {ill} patients with it and "
        f"{len(tuning.patients) - ill} without. The targets are {sensitivity} sensitivity and "
        f"{specificity} specificity{_set_by(tuning.aim)}.",
        f"Counts are for each 1,000 patients, of whom {tuning.prevalence:.1%} have it"
        + (", as here; --prevalence gives the site's own share." if measured else "."),
    )
    before, after = (_lines(counts, urgent) for counts in (tuning.before, tuning.after))
    header = ["By patient", "Now", "After, cross-validated"]
    show(number_table(header, ([name, before[name], after[name]] for name in before)))
    header = ["Other aims", "Sens.", "Spec.", "Referred", "Missed", "Urgent cleared"]
    others = ([_flag(aim), *_brief(tuning.counts_for(aim), urgent)] for aim in _OTHER_AIMS)
    shown = len(header) - (not urgent)
    show(number_table(header[:shown], (row[:shown] for row in others)))
    for remark in _remarks(tuning):
        show(remark, "")


def _remarks(tuning: Tuning) -> Iterator[str]:
    if not tuning.attainable:
        yield tuning.conflict
    elif not tuning.meets_targets:
        yield "It meets both targets in the patients that it was fitted to, but not in others."
    if tuning.after.urgent_cleared > tuning.before.urgent_cleared:
        yield "Expect it to send home some urgent cases that are referred now."
    if tuning.aim.sensitivity and tuning.after.figures[0] > tuning.aim.sensitivity + _WELL_ABOVE:
        yield (
            "Sensitivity is above its aim. While specificity meets its target, every known urgent "
            "case is still referred, and so is any eye that is more likely ill than not."
        )


def _brief(counts: ReferralCounts, urgent: int) -> list[str]:
    shares = (f"{share:.1%}" for share in counts.figures)
    rates = (f"{count:.0f}" for count in (counts.referred, counts.missed))
    return [*shares, *rates, f"{counts.urgent_cleared} of {urgent}"]


def _counts(counts: ReferralCounts) -> list[str]:
    return [f"{n:.0f}" for n in (counts.referred, counts.needless, counts.missed, counts.no_result)]


def _lines(counts: ReferralCounts, urgent: int) -> dict[str, str]:
    names = ("Referred", "  needlessly", "Missed", "No result")
    lines = {"Sensitivity": str(counts.sensitivity), "Specificity": str(counts.specificity)}
    lines |= dict(zip(names, _counts(counts), strict=True))
    if urgent:
        lines["Referred urgently"] = f"{counts.urgently:.0f}"
        lines["Urgent cases delayed"] = f"{counts.urgent_delayed} of {urgent}"
        lines["  and cleared"] = f"{counts.urgent_cleared} of {urgent}"
    return lines


def _flag(aim: Aim) -> str:
    asked = {"sensitivity": aim.sensitivity, "specificity": aim.specificity}
    return " ".join(f"--{name} {share:g}" for name, share in asked.items() if share)


def _set_by(aim: Aim) -> str:
    return f", by {_flag(aim)}" if _flag(aim) else ""
