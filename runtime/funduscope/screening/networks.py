"""The disease networks' findings. INT8 never decides a close call: FP32 looks at those again."""

from collections.abc import Mapping, Sequence

from funduscope.backends.session import Session
from funduscope.bundle import Bundle
from funduscope.bundle.manifest import GlaucomaModel, Head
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


def find(session: Session, crops: Sequence[Pixels], heads: Mapping[str, Head]) -> list[Findings]:
    """For each crop, the findings of those of `heads` that are on this session's network."""
    own = {Condition(name): head for name, head in heads.items() if head.task == session.task}
    outputs, results = session.run(crops), []
    for i, crop in enumerate(crops):
        findings = {
            condition: condition.definition.finding(
                outputs[f"{head.prefix}probabilities"][i],
                outputs[f"{head.prefix}evidence"][i],
                head.calibration,
            )
            for condition, head in own.items()
        }
        close = any(c.definition.is_close(findings[c], own[c].calibration) for c in own)
        results += find(session.fp32, [crop], heads) if close and session.fp32 else [findings]
    return results
