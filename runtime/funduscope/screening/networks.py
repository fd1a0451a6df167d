"""The disease networks' findings."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from funduscope.backends.session import Session
from funduscope.bundle import Bundle
from funduscope.bundle.manifest import Calibration, DiseaseModel, GlaucomaModel, Head, Model
from funduscope.conditions import Condition
from funduscope.conditions.base import Crop, Details, Finding
from funduscope.errors import BundleError
from funduscope.system.arrays import Floats, Pixels

Findings = dict[Condition, Finding]
Answers = Mapping[str, Floats]  # a network's outputs for one crop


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
    for i in range(len(crops)):
        given = calibrations[i] if calibrations else {}
        used = {c: replace(h, calibration=given.get(c, h.calibration)) for c, h in own.items()}
        answers = {name: values[i] for name, values in outputs.items()}
        results.append(_findings(session.model, answers, used))
    return results


def _findings(model: Model, answers: Answers, heads: Mapping[Condition, Head]) -> Findings:
    abnormal_disc = float(max(answers.get("abnormal_disc", [0])))
    details = Details(answers.get("lesions"), _likeliest(model, answers), abnormal_disc)
    return {
        condition: condition.definition.finding(
            answers[f"{head.prefix}probabilities"],
            answers[f"{head.prefix}evidence"],
            head.calibration,
            details,
        )
        for condition, head in heads.items()
    }


def _likeliest(model: Model, answers: Answers) -> str | None:
    if not (isinstance(model, DiseaseModel) and model.likely):
        return None
    chances = dict(zip(model.likely, answers["likely"].tolist(), strict=True))
    named = (name for name, threshold in model.likely.items() if chances[name] >= threshold)
    return max(named, key=chances.__getitem__, default=None)
