"""The schema of a bundle's `manifest.json`. docs/bundles.md describes it."""

from typing import Annotated, Any, Final

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt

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
    int8_ranges: dict[str, tuple[float, float]] = {}  # by tensor; with none, a CPU runs it in FP32


class GradeCalibration(Entry):
    """Probabilities become softmax(log p / temperature + bias); the thresholds pick the band."""

    fitted: bool = False
    temperature: PositiveFloat = 1
    bias: PerGrade = (0, 0, 0, 0, 0)
    referable_threshold: Probability = 0.5
    urgent_threshold: Probability = 0.5


class GradingModel(Model):
    calibration: GradeCalibration


class RiskCalibration(Entry):
    """The risk becomes sigmoid(log-odds / temperature + bias); from the threshold up, suspect."""

    fitted: bool = False
    temperature: PositiveFloat = 1
    bias: float = 0
    threshold: Probability = 0.5


class GlaucomaModel(Model):
    crop_radii: PositiveFloat  # from the disc's centre to the crop's edge, in disc radii
    trained_with_gate: str  # the start of the checksum of the gate that found the training discs
    calibration: RiskCalibration


class GateLimits(Entry):
    """The lowest score that passes each of the gate's checks. The recipe sets them."""

    model_config = ConfigDict(extra="forbid")

    fundus: Probability = 0.5
    field_clear: Probability = 0.5
    field_legible: Probability = 0.5  # from here up to `field_clear`, only urgent disease counts
    disc_clear: Probability = 0.5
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


class Manifest(Entry):
    format: int = BUNDLE_FORMAT
    name: str
    preprocessing: int
    calibrated: bool
    models: Models

    @property
    def tasks(self) -> dict[str, Model]:
        return {task: model for task, model in self.models if model is not None}
