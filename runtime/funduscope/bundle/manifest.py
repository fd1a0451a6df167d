"""The schema of a bundle's `manifest.json`. docs/bundles.md describes it."""

from dataclasses import dataclass
from typing import Annotated, Any, Final, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

BUNDLE_FORMAT: Final = 1

Probability = Annotated[float, Field(ge=0, le=1)]
PerGrade = tuple[float, float, float, float, float]


class Entry(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Provenance(Entry):
    """Where a model came from and how well it did. Screening does not depend on any of it."""

    exported_in: str  # the bundle that it was first exported to
    run: str
    epoch: int
    recipe: dict[str, Any]
    data: dict[str, dict[str, int]]
    versions: dict[str, str]
    validation: dict[str, float | None]
    parity: dict[str, float]  # largest difference from PyTorch, by precision
    site: dict[str, Any] | None = None  # what `funduscope calibrate` last refitted it on


class Model(Entry):
    """A graph from uint8 `image`, shaped (batch, input_size, input_size, 3), to FP32 outputs."""

    file: Annotated[str, Field(pattern=r"^[\w-]+\.onnx$")]
    sha256: Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
    input_size: PositiveInt
    outputs: dict[str, tuple[PositiveInt, ...]]  # shapes without the batch axis
    provenance: Provenance


class RiskCalibration(Entry):
    """The risk becomes sigmoid(log-odds / temperature + bias); from the threshold up, suspect."""

    fitted: bool = False
    temperature: PositiveFloat = 1
    bias: float = 0
    threshold: Probability = 0.5


class GradeCalibration(Entry):
    """Probabilities become softmax(log p / temperature + bias); the thresholds pick the band."""

    fitted: bool = False
    temperature: PositiveFloat = 1
    bias: PerGrade = (0, 0, 0, 0, 0)
    referable_threshold: Probability = 0.5
    urgent_threshold: Probability = 0.5
    referable: RiskCalibration | None = None  # shares it between grades 0 and 1, and the others
    mild: RiskCalibration | None = None  # shares what is not referable between grades 0 and 1


Calibration = GradeCalibration | RiskCalibration


@dataclass(frozen=True)
class Head:
    """The part of a network that answers for one condition."""

    task: str
    prefix: str  # of its outputs, `probabilities` and `evidence`
    calibration: Calibration


class DiseaseModel(Model):
    """It answers for the condition that its task is named after, and for its `findings` too."""

    calibration: Calibration
    findings: dict[str, RiskCalibration] = {}  # by condition
    likely: dict[str, Probability] = {}  # by column of that output: its name, and the threshold

    @model_validator(mode="after")
    def _findings_have_outputs(self) -> Self:
        for name in self.findings:
            if not {f"{name}_probabilities", f"{name}_evidence"} <= set(self.outputs):
                raise ValueError(f"it has no outputs for {name}")
        return self

    def heads(self, task: str) -> dict[str, Head]:
        shared = {name: Head(task, f"{name}_", each) for name, each in self.findings.items()}
        return {task: Head(task, "", self.calibration), **shared}

    def recalibrated(self, condition: str, calibration: Calibration) -> Self:
        if condition in self.findings:
            return self.model_copy(update={"findings": {**self.findings, condition: calibration}})
        return self.model_copy(update={"calibration": calibration})


class GradingModel(DiseaseModel):
    """It sees the whole field."""

    calibration: GradeCalibration


class GlaucomaModel(DiseaseModel):
    """It sees the optic disc."""

    crop_radii: PositiveFloat  # from the disc's centre to the crop's edge, in disc radii
    trained_with_gate: str  # the start of the checksum of the gate that found the training discs
    calibration: RiskCalibration

    @property
    def sees_other_disease(self) -> bool:
        """That is, a swollen or pale disc."""
        return "abnormal_disc" in self.outputs


class GateLimits(Entry):
    """The lowest score that passes each of the gate's checks. The recipe sets them."""

    model_config = ConfigDict(extra="forbid")

    fundus: Probability = 0.5
    field_clear: Probability = 0.5
    field_legible: Probability = 0.5  # from here up to `field_clear`, only urgent disease counts
    disc_clear: Probability = 0.5
    wide_field: Probability = 0.5  # the one upper limit
    disc: Probability = 0.3  # heatmap peaks
    fovea: Probability = 0.3
    diameter: PositiveInt = 224  # of the field, in the file's pixels


class GateModel(Model):
    limits: GateLimits


class Models(Entry):
    model_config = ConfigDict(extra="forbid")  # a task that we do not know must not be skipped

    gate: GateModel | None = None
    dr: GradingModel | None = None
    glaucoma: GlaucomaModel | None = None

    @property
    def heads(self) -> dict[str, Head]:
        """By condition: all that these models can screen for."""
        models = ((task, model) for task, model in self if isinstance(model, DiseaseModel))
        return {name: head for task, model in models for name, head in model.heads(task).items()}


class Manifest(Entry):
    format: int = BUNDLE_FORMAT
    name: str
    preprocessing: int
    calibrated: bool
    models: Models

    @property
    def tasks(self) -> dict[str, Model]:
        return {task: model for task, model in self.models if model is not None}
