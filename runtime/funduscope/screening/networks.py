"""The disease networks' findings. INT8 never decides a close call: FP32 looks at those again."""

from collections.abc import Mapping, Sequence

from funduscope.backends.session import Session
from funduscope.bundle import Bundle
from funduscope.bundle.manifest import Calibration, GlaucomaModel, Head
from funduscope.conditions import Condition
from funduscope.conditions.base import Crop, Finding
from funduscope.errors import BundleError
from funduscope.system.arrays import Pixels

Findings = dict[Condition, Finding]


def conditions_of(bundle: Bundle) -> tuple[Condition, ...]:
    """What it can screen for. A head that we cannot read must not be skipped."""
    heads, models = bundle.manifest.models.heads, bundle.manifest.tasks
    for name, head in heads.items():
        if name not in list(Condition):
            raise BundleError(f"{bundle.folder}: it screens for {name}; upgrade Funduscope")
        sees = Crop.DISC if isinstance(models[head.task], GlaucomaModel) else Crop.FIELD
        if Condition(name).definition.crop is not sees:
            raise BundleError(f"{bundle.folder}: its {head.task} model cannot judge {name}")
    return tuple(condition for condition in Condition if condition in heads)


def find(
    session: Session,
    crops: Sequence[Pixels],
    heads: Mapping[str, Head],
    calibrations: Sequence[Mapping[str, Calibration]] | None = None,
) -> list[Findings]:
    """For each crop, the findings of those of `heads` that are on this session's network.

    `calibrations` has, for each crop, those that stand in for the heads' own.
    """
    own = {Condition(name): head for name, head in heads.items() if head.task == session.task}
    outputs, results = session.run(crops), []
    for i, crop in enumerate(crops):
        given = calibrations[i] if calibrations else {}
        used = {condition: given.get(condition, own[condition].calibration) for condition in own}
        findings = {
            condition: condition.definition.finding(
                outputs[f"{head.prefix}probabilities"][i],
                outputs[f"{head.prefix}evidence"][i],
                used[condition],
            )
            for condition, head in own.items()
        }
        if session.fp32 and any(c.definition.is_close(findings[c], used[c]) for c in own):
            (findings,) = find(session.fp32, [crop], heads, [given])
        results.append(findings)
    return results
