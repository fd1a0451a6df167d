"""The disease networks' findings. INT8 never decides a close call: FP32 looks at those again."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from funduscope.backends.session import Outputs, Session
from funduscope.bundle import Bundle
from funduscope.bundle.manifest import Calibration, GlaucomaModel, Head, Model, Reader, SecondReader
from funduscope.conditions import Condition
from funduscope.conditions.base import Crop, Details, Finding
from funduscope.errors import BundleError
from funduscope.screening.second_reading import Answers, doubt, joined
from funduscope.system.arrays import Pixels

Findings = dict[Condition, Finding]

_INT8_SLACK = 0.2  # by which INT8 may move a network's own log-odds, so that FP32 would ask or not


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
    second: Session | None = None,
) -> list[Findings]:
    """For each crop, the findings of those of `heads` that are on this session's network.

    `calibrations` has, for each crop, those that stand in for the heads' own. `second` is the
    session of this network's second reader, if it has one.
    """
    own = {Condition(name): head for name, head in heads.items() if head.task == session.task}
    outputs, results = session.run(crops), []
    for i, crop in enumerate(crops):
        given = calibrations[i] if calibrations else {}
        used = {c: replace(h, calibration=given.get(c, h.calibration)) for c, h in own.items()}
        reading = _Reading(crop, used, second)
        findings, close = reading.settle(session, _row(outputs, i))
        if session.fp32 and close:
            findings, _ = reading.settle(session.fp32, _row(session.fp32.run([crop]), 0))
        results.append(findings)
    return results


@dataclass(frozen=True)
class _Reading:
    """Of one crop. However often the first network looks at it, the second looks once at most."""

    crop: Pixels
    heads: Mapping[Condition, Head]
    second: Session | None

    @cached_property
    def _second_answers(self) -> Answers | None:
        return _row(self.second.run([self.crop]), 0) if self.second else None

    def settle(self, session: Session, answers: Answers) -> tuple[Findings, bool]:
        """The findings, and whether INT8's rounding could have tipped any."""
        model, barely_asked = session.model, False
        if self.second and isinstance(reader := self.second.model, SecondReader):
            margin, slack = doubt(reader.mixes, answers), _INT8_SLACK * bool(session.fp32)
            opinion = self._second_answers if margin >= -slack else None
            answers, barely_asked = joined(reader.mixes, answers, opinion), abs(margin) < slack
            model = reader if opinion and reader.likely else model
        abnormal_disc = float(max(answers.get("abnormal_disc", [0])))
        details = Details(answers.get("lesions"), _likeliest(model, answers), abnormal_disc)
        findings = {
            condition: condition.definition.finding(
                answers[f"{head.prefix}probabilities"],
                answers[f"{head.prefix}evidence"],
                head.calibration,
                details,
            )
            for condition, head in self.heads.items()
        }
        return findings, any(
            (barely_asked and found.refers)
            or c.definition.is_close(found, self.heads[c].calibration)
            for c, found in findings.items()
        )


def _row(outputs: Outputs, position: int) -> Answers:
    return {name: values[position] for name, values in outputs.items()}


def _likeliest(model: Model, answers: Answers) -> str | None:
    if not (isinstance(model, Reader) and model.likely):
        return None
    chances = dict(zip(model.likely, answers["likely"].tolist(), strict=True))
    named = (name for name, threshold in model.likely.items() if chances[name] >= threshold)
    return max(named, key=chances.__getitem__, default=None)
