"""Refit one condition's calibration by patient, and count its referrals by cross-validation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import logit
from sklearn.model_selection import StratifiedKFold

from funduscope.bundle.manifest import Calibration, GradeCalibration
from funduscope.clinical import REFERABLE, URGENT
from funduscope.conditions import Condition
from funduscope.conditions.base import calibrate_risk
from funduscope.conditions.retinopathy import calibrate
from funduscope.datasets.rows import Row
from funduscope.evaluation.calibration import (
    MIN_CASES,
    fit_grade_probabilities,
    fit_risk_probabilities,
    fit_shift,
    shifted,
)
from funduscope.evaluation.thresholds.operating_point import Aim, Curve
from funduscope.evaluation.thresholds.referral_counts import Decision, ReferralCounts
from funduscope.evaluation.thresholds.replay import Replay
from funduscope.evaluation.validation.words import disease, percent
from funduscope.system.arrays import Floats

_FOLDS = 10
_FEWEST_URGENT = 6  # patients, to raise the urgent threshold at all
_NOISE = 0.02  # by which folds may move a figure, or else by one patient


@dataclass(frozen=True)
class Tuning:
    condition: Condition
    patients: Sequence[Replay]
    aim: Aim
    prevalence: float
    old: Calibration
    new: Calibration  # fitted on all the patients
    before: ReferralCounts
    after: ReferralCounts  # each patient judged by a fit that left them out
    counts_for: Callable[[Aim], ReferralCounts]  # the same, had the aim been another
    attainable: bool  # whether any threshold meets both targets

    @property
    def meets_targets(self) -> bool:
        return self.attainable and not any(self._short(figure) for figure in (0, 1))

    @property
    def is_sound(self) -> bool:
        return self.meets_targets and not self.harms

    @property
    def harms(self) -> list[str]:
        """Why it should not be used unless somebody insists."""
        found, name = [], disease(self.condition)
        asked = (self.aim.sensitivity, self.aim.specificity)
        for figure, effect in enumerate(
            ("miss {:.0%} of those with", "refer {:.0%} of those without")
        ):
            before, after = self.before.figures[figure], self.after.figures[figure]
            unmet = asked[figure] and not self.attainable and self._short(figure, asked[figure])
            if unmet or (self._short(figure) and (after < before or after < 0.5)):
                found.append(f"{effect.format(1 - after)} {name}, against {1 - before:.0%} now")
        urgent = (patient for patient in self.patients if patient.urgent)
        lost = sum(p.under(self.new)[0] is False and bool(p.under(self.old)[0]) for p in urgent)
        # The one who sets the threshold is nearly always lost by the fit that leaves them out.
        expected = self.after.urgent_cleared - self.before.urgent_cleared
        if lost or expected > 1:
            found.append(f"clear {max(lost, expected)} more of the patients with urgent disease")
        return found

    @property
    def summary(self) -> str:
        before, after = self.before, self.after
        return (
            f"For {disease(self.condition)}, cross-validated on {len(self.patients)} patients: "
            f"sensitivity {after.sensitivity}, specificity {after.specificity}. For each 1,000 "
            f"patients, {after.referred:.0f} are referred and {after.missed:.0f} missed, against "
            f"{before.referred:.0f} and {before.missed:.0f} before."
        )

    @property
    def conflict(self) -> str:
        sensitivity, specificity = map(percent, self.aim.targets)
        return f"No threshold gives both {sensitivity} sensitivity and {specificity} specificity."

    def _short(self, figure: int, floor: float | None = None) -> bool:
        """By default, of the standard target, or of a lower one that was asked for."""
        floor = floor or min(self.aim.targets[figure], Aim().targets[figure])
        count = sum(patient.ill != bool(figure) for patient in self.patients)
        return self.after.figures[figure] < floor - max(_NOISE, 1 / count) - 1e-9


@dataclass(frozen=True)
class Tuner:
    old: Calibration
    urgent_sensitivity: float  # the least that a refitted urgent threshold may give
    prevalence: float | None = None  # by patient; by default, that of the patients at hand
    stated_for: float | None = None  # the share of ill eyes that risks are for, failing that

    def tune(self, patients: Sequence[Replay], aim: Aim) -> Tuning:
        ill = [patient.ill for patient in patients]
        prevalence = self.prevalence or float(np.mean(ill))
        in_full = sum(patient.urgent for patient in patients) >= MIN_CASES
        before = [patient.under(self.old) for patient in patients]
        folds = [
            (
                left_out,
                self._fit([patients[i] for i in used], [before[i] for i in used], in_full)[1],
            )
            for used, left_out in StratifiedKFold(_FOLDS, shuffle=True, random_state=0).split(
                ill, ill
            )
        ]

        def counts_for(aim: Aim) -> ReferralCounts:
            decisions: dict[int, Decision] = {}
            for left_out, fit in folds:
                calibration = fit(aim)
                decisions |= {i: patients[i].under(calibration) for i in left_out}
            return ReferralCounts.of(
                patients, [decisions[i] for i in range(len(patients))], prevalence
            )

        curve, set_for = self._fit(patients, before, in_full)
        return Tuning(
            patients[0].condition,
            patients,
            aim,
            prevalence,
            self.old,
            set_for(aim),
            ReferralCounts.of(patients, before, prevalence),
            counts_for(aim),
            counts_for,
            curve.reaches(aim.targets),
        )

    def _fit(
        self, patients: Sequence[Replay], before: Sequence[Decision], in_full: bool
    ) -> tuple[Curve, Callable[[Aim], Calibration]]:
        """The probabilities are fitted once. Each aim then only sets the threshold."""
        rows, raw = labelled_photos(patients)
        condition, ill = patients[0].condition, [patient.ill for patient in patients]
        truth = [row.label(condition.definition.column) or 0 for row in rows]
        shift = float(logit(self.prevalence) - logit(np.mean(ill))) if self.prevalence else 0.0
        fitted: Calibration
        if isinstance(self.old, GradeCalibration):
            if in_full:
                grades = shifted(fit_grade_probabilities(truth, raw), shift)
                urgent = self._urgent_threshold(patients, before, grades)
                grades = grades.model_copy(
                    update={"mild": self.old.mild, "urgent_threshold": urgent}
                )
            else:
                grades = shifted(self.old, fit_shift(self.old, truth, raw) + shift)
                urgent = max(grades.urgent_threshold, _below_every_urgent(patients, before, grades))
                grades = grades.model_copy(update={"urgent_threshold": urgent})
            scores = _worst(patients, lambda raw: calibrate(raw, grades)[:, REFERABLE:].sum(axis=1))
            fitted, field = grades, "referable_threshold"
        else:
            if self.stated_for and not self.prevalence:
                shift = float(logit(self.stated_for) - logit(np.mean(truth)))
            risks = fit_risk_probabilities(truth, raw, shift)
            scores = _worst(patients, lambda raw: calibrate_risk(raw, risks))
            fitted, field = risks, "threshold"
        curve = Curve(scores, ill, [patient.can_be_cleared for patient in patients])
        now = ReferralCounts.of(patients, before, 0.5).figures
        caught = [p.urgent and bool(call) for p, (call, _) in zip(patients, before, strict=True)]
        urgent_from = float(scores[np.array(caught) & (scores > 0)].min(initial=1))

        def set_for(aim: Aim) -> Calibration:
            return fitted.model_copy(update={field: curve.choose(aim, now, urgent_from)})

        return curve, set_for

    def _urgent_threshold(
        self, patients: Sequence[Replay], before: Sequence[Decision], grades: GradeCalibration
    ) -> float:
        """It catches no smaller a share of the urgent patients than the old one did."""
        urgent = [patient.urgent for patient in patients]
        caught = float(
            np.mean([decisions[1] for decisions, own in zip(before, urgent, strict=True) if own])
        )
        scores = _worst(patients, lambda raw: calibrate(raw, grades)[:, URGENT:].sum(axis=1))
        curve = Curve(scores, urgent, [bool(patient.clear_photos) for patient in patients])
        return min(0.5, curve.highest_for(max(caught, self.urgent_sensitivity)))


def _below_every_urgent(
    patients: Sequence[Replay], before: Sequence[Decision], grades: GradeCalibration
) -> float:
    """An urgent threshold from few cases: half the score of the lowest that was called urgent."""
    caught = [
        patient.urgent and decisions[1] for patient, decisions in zip(patients, before, strict=True)
    ]
    scores = _worst(patients, lambda raw: calibrate(raw, grades)[:, URGENT:].sum(axis=1))[caught]
    clear = scores[scores > 0]
    return float(clear.min()) / 2 if len(clear) >= _FEWEST_URGENT else 0


def labelled_photos(patients: Sequence[Replay]) -> tuple[list[Row], Floats]:
    """The clear photographs that have a label of their own, and the network's probabilities."""
    photos = [
        (row, raw)
        for patient in patients
        for row, raw in patient.clear_photos
        if row.ill(patient.condition) is not None
    ]
    return [row for row, _ in photos], np.array([raw for _, raw in photos])


def _worst(patients: Sequence[Replay], risk: Callable[[Floats], Floats]) -> Floats:
    """Each patient's highest, or zero if they have no clear photograph."""
    owners = [i for i, patient in enumerate(patients) for _ in patient.clear_photos]
    raw = np.array([raw for patient in patients for _, raw in patient.clear_photos])
    worst = np.zeros(len(patients))
    np.maximum.at(worst, owners, risk(raw))
    return worst
