"""A validation in plain sentences, and as JSON. It is for a governance board, in English."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict

from funduscope.conditions import Condition
from funduscope.evaluation.validation.verdicts import Check, Validation, Verdict
from funduscope.locale import listed

VERDICTS = {Verdict.PASSES: "Passes", Verdict.FAILS: "Fails", Verdict.TOO_FEW: "Too few to say"}


def disease(condition: Condition) -> str:
    return "referable retinopathy" if condition is Condition.DR else condition.definition.label


def percent(share: float) -> str:
    return f"{100 * share:.4g}%"


def patients(count: int) -> str:
    return f"{count:,} patient{'s' * (count != 1)}"


def headline(validation: Validation) -> str:
    if validation.verdict is Verdict.TOO_FEW:
        return "Too few patients to say"
    hedged = validation.verdict is Verdict.PASSES and reservations(validation)
    return "Passes, with reservations" if hedged else VERDICTS[validation.verdict]


def grounds(validation: Validation) -> str:
    """What follows the headline, to make one sentence."""
    targets, count = validation.targets, patients(validation.cohort.checked)
    if validation.verdict is Verdict.PASSES:
        names = listed([disease(condition) for condition in validation.cohort.conditions])
        return (
            f"in {count}, sensitivity is shown to reach {percent(targets.sensitivity)} and "
            f"specificity {percent(targets.specificity)} for {names}."
        )
    if validation.verdict is Verdict.FAILS:
        faults = [_shortfall(check) for check in validation.checks(Verdict.FAILS)] + [
            f"{each.table.no_result.value:.1%} get no result for {disease(each.condition)}, where "
            f"at most {percent(targets.no_result)} may"
            for each in validation.assessments
            if each.answers_too_few
        ]
        return f"in {count}, {'; and '.join(faults)}."
    unsettled = validation.checks(Verdict.TOO_FEW)
    if (more := validation.more_patients) is not None:
        near = [check for check in unsettled if check.near_target]
        far = [check for check in unsettled if not check.near_target]
        effects = [f"settle {_named(far)}"] * bool(far)
        effects += [f"narrow {_named(near)}, which may stay open even then"] * bool(near)
        screened = patients(len(validation.cohort.patients))
        return f"about {more:,} more like these {screened} should {', and '.join(effects)}."
    stuck = next(check for check in unsettled if check.more_patients is None)
    return f"after {count}, {_named([stuck])} is still open. {need(stuck)}"


def summary(validation: Validation) -> str:
    return f"{headline(validation)}: {grounds(validation)}"


def need(check: Check) -> str:
    """What would settle a check that is open."""
    kind = f"{'with' if check.ill else 'without'} {disease(check.condition)}"
    if not check.seen:
        return f"It takes at least {patients(check.more_of_its_kind or 0)} {kind}; there are none."
    if check.share.value is None or check.more_patients is None:
        return "It cannot be settled until more of the review queue, cleared visits too, is signed."
    more = f"about {check.more_patients:,} more patients ({check.more_of_its_kind:,} {kind})"
    if check.near_target:
        return f"It lies near its target: {more} would narrow it, but may not settle it."
    way = "meets" if check.share.value >= check.target else "misses"
    return f"If it stays at {check.share.value:.1%}, {more} should show that it {way} its target."


def reservations(validation: Validation) -> list[str]:
    return [*validation.cohort.reservations, *_weak_groups(validation)]


def _weak_groups(validation: Validation) -> Iterator[str]:
    """A pass on the whole may hide a camera, or a kind of patient, for which it fails."""
    for whole in validation.assessments:
        for kind, groups in whole.groups.items():
            for name, group in groups.items():
                for own, overall in zip(group.checks, whole.checks, strict=True):
                    if own.verdict is Verdict.FAILS and overall.verdict is not Verdict.FAILS:
                        yield f"In one group ({kind}: {name}), {_shortfall(own)}."


def _shortfall(check: Check) -> str:
    return f"{_named([check])} is {check.share}, short of {percent(check.target)}"


def _named(checks: Sequence[Check]) -> str:
    parts = []
    for condition in dict.fromkeys(check.condition for check in checks):
        names = " and ".join(check.name for check in checks if check.condition is condition)
        parts.append(f"{names} for {disease(condition)}")
    return ", and ".join(parts)


def to_dict(validation: Validation) -> dict[str, object]:
    cohort = validation.cohort
    conditions = {
        each.condition.value: {
            **each.to_dict(),
            "missed": [patient.name for patient in validation.missed(each.condition)],
            "groups": {
                kind: {name: group.to_dict() for name, group in groups.items()}
                for kind, groups in each.groups.items()
            },
        }
        for each in validation.assessments
    }
    missed = [{"patient": p.name, "outcome": p.outcome.value} for p in validation.missed_urgent]
    return {
        "schema": 1,
        "verdict": validation.verdict.value,
        "summary": summary(validation),
        "patients": cohort.checked,
        "screened": len(cohort.patients),
        "photographs": cohort.photographs,
        "more_patients": validation.more_patients,
        "targets": asdict(validation.targets),
        "conditions": conditions,
        "urgent": {"sensitivity": validation.urgent_sensitivity.to_dict(), "missed": missed},
        "reservations": reservations(validation),
        "remarks": list(cohort.remarks),
        "date": validation.day.isoformat(),
        "data": cohort.data,
        "bundles": [
            {"name": name, "sha256": checksum} for checksum, name in cohort.bundles.items()
        ],
        "calibrations": list(cohort.thresholds),
    }
