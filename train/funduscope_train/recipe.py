"""Recipes: every setting of a training run, read from TOML and checked."""

import copy
import tomllib
from collections.abc import Sequence
from importlib import resources
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

from funduscope.bundle.manifest import GateLimits
from funduscope.conditions import Condition
from funduscope.conditions.base import Crop, YesNo
from funduscope.datasets.rows import LABEL_COLUMNS
from funduscope.errors import FunduscopeError, one_line


class RecipeError(FunduscopeError):
    """A recipe that cannot be found or does not hold together."""


def _ordered(bounds: tuple[float, float]) -> tuple[float, float]:
    if bounds[0] > bounds[1]:
        raise ValueError("the lower bound comes first")
    return bounds


def _on_the_field(name: str) -> str:
    definitions = (condition.definition for condition in Condition)
    known = [
        each.name for each in definitions if isinstance(each, YesNo) and each.crop is Crop.FIELD
    ]
    if name not in known:
        raise ValueError(f"choose one of {', '.join(known)}")
    return name


def _label_column(name: str) -> str:
    if name not in LABEL_COLUMNS:
        raise ValueError(f"choose one of {', '.join(LABEL_COLUMNS)}")
    return name


LabelColumn = Annotated[str, AfterValidator(_label_column)]
OnTheField = Annotated[str, AfterValidator(_on_the_field)]  # the name of such a condition
Prevalence = Annotated[float, Field(gt=0, lt=1)]  # for which probabilities are stated
Share = Annotated[float, Field(ge=0, le=1)]
Sigma = Annotated[float, Field(gt=0, le=10)]  # pixels
Range = Annotated[tuple[PositiveFloat, PositiveFloat], AfterValidator(_ordered)]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Augment(Settings):
    """How far each training crop is varied. The defaults change nothing."""

    flip_horizontal: bool = False
    flip_vertical: bool = False
    rotation: Annotated[float, Field(ge=0, le=180)] = 0  # degrees either way
    zoom: Range = (1, 1)
    shift: Share = 0  # of the crop's width
    reframe: Share = 1  # share of the crops that are rotated, zoomed and shifted
    brightness: Range = (1, 1)
    colour: Annotated[float, Field(ge=0, le=1)] = 0  # each channel's gain, in natural logs
    saturation: Range = (1, 1)
    gamma: Range = (1, 1)
    blur: Annotated[float, Field(ge=0, le=2)] = 0  # largest sigma in pixels, on half of the crops
    jpeg_quality: Annotated[int, Field(ge=10, le=100)] = 100  # lowest, on half of the crops
    other_cameras: Share = 0  # chance of each of their quirks; for ordinal graders and glaucoma


class Optimiser(Settings):
    name: Literal["adamw", "adam", "sgd"] = "adamw"
    learning_rate: PositiveFloat = 5e-4
    weight_decay: NonNegativeFloat = 0.01
    momentum: Share = 0.9  # sgd only
    schedule: Literal["cosine", "plateau", "constant"] = "cosine"
    patience: PositiveInt = 10  # epochs without gain before `plateau` divides the rate by ten
    average: Annotated[float, Field(ge=0, lt=1)] = 0  # decay per step of the weights' average
    head_rate: PositiveFloat = 1  # times the learning rate, for all that lies outside a backbone
    first_layer_rate: Annotated[float, Field(gt=0, le=1)] = 1  # likewise; it rises to 1 with depth
    clip: PositiveFloat | None = None  # the longest gradient


class Sampling(Settings):
    """How often an epoch shows each kind of patient. Below 1 they take turns, so all are seen."""

    healthy: PositiveFloat = 1
    diseased: PositiveFloat = 1
    urgent: PositiveFloat = 1  # retinopathy of grade 3 or 4
    sets: dict[str, PositiveFloat] = {}  # times those shares, by a data set's folder name
    even_sets: bool = False  # take more healthy patients from a set where they would be the fewer


class BaseRecipe(Settings):
    """What the training loop needs, whatever the task."""

    operating_point: ClassVar[tuple[str, ...]] = ()
    """The settings that training does not use, so that export may still change them."""

    name: str
    size: Annotated[int, Field(ge=32, le=2048, multiple_of=32)] = 224
    epochs: PositiveInt = 10
    validate_every: PositiveInt = 1  # epochs; the last is always validated
    batch_size: Annotated[int, Field(ge=2)] = 32
    seed: NonNegativeInt = 0
    device: Literal["auto", "cpu", "cuda"] = "auto"
    loader: Literal["auto", "dali", "torchvision"] = "auto"
    mixed_precision: bool = True  # FP16 on a GPU, and bfloat16 on a CPU that has it
    backbone: str = "resnet18.a1_in1k"
    pretrained: bool = True
    init: str | None = None  # a run, a bundle or "shipped", whose network training starts from
    teachers: tuple[str, ...] = ()  # the same kinds of source, whose answers it learns
    live_teachers: bool = False  # ask them about each varied crop, which is for a GPU
    cut_after: str | None = None  # the backbone's last stage, or block of one, to keep
    freeze: tuple[str, ...] = ()  # backbone modules that stay as they are; * matches any text
    drop_path: Share = 0  # the chance that a step skips the backbone's last block
    ignore: dict[str, tuple[LabelColumn, ...]] = {}  # labels that mislead, by data set
    optimiser: Optimiser = Optimiser()
    augment: Augment = Augment()
    sampling: Sampling = Sampling()


class GradingLoss(Settings):
    contrastive: NonNegativeFloat = 0.1  # lambda in Eq. 3; 0 gives the one-eye baseline
    margin: PositiveFloat = 2
    distance: Literal["scaled", "features", "logits"] = "scaled"
    feature_length: PositiveFloat = 4
    class_weight_power: Share = 1  # weight = share ** -power; 1 is Eq. 2
    mse: NonNegativeFloat = 0  # on the expected grade
    grading: bool = False  # BiRA-Net's: weigh cross-entropy by how far the prediction is off


class Lesions(Settings):
    """What is learnt from the training rows that have a `lesion_mask`."""

    graft: Share = 0  # of the healthy crops, which are given some of those lesions and grade 2
    macular: Share = 0  # of those grafts, which also get exudates at the macula, and so oedema
    weight: NonNegativeFloat = 0  # of the loss for telling which cells hold a lesion
    alone: bool = False  # train only an ordinal head's lesion map, so that no answer changes

    @property
    def used(self) -> bool:
        return bool(self.graft or self.weight)


class Finding(Settings):
    """A yes/no condition that has a head of its own on the grader's backbone."""

    weight: NonNegativeFloat = 1  # of its loss
    absent_to_grade: Annotated[int, Field(ge=0, le=4)] | None = None  # where it has no label
    presumed_weight: Share = 0.3  # of such a presumed label, beside a given one
    specificity: Share = 0.95  # on validation, which sets the threshold
    prevalence: Prevalence | None = None  # default: validation's own

    def presumed_absent(self, grade: int | None) -> bool:
        return (
            self.absent_to_grade is not None and grade is not None and grade <= self.absent_to_grade
        )


class Coarse(Settings):
    """A second backbone, which stored runs and bundles may have. New recipes use `shading`."""

    findings: tuple[OnTheField, ...] = ()  # that read it; with none, there is no such backbone
    shrink: Literal[1, 2, 4, 8] = 4  # the crop's side over its own input's
    backbone: str = "resnet18.a1_in1k"
    cut_after: str | None = "layer3"


Figure = Literal["aca", "macro_f1", "macro_auc", "quadratic_kappa", "referable_auc"]


class GradingRecipe(BaseRecipe):
    operating_point = (
        "referable_sensitivity",
        "urgent_sensitivity",
        "highest_threshold",
        "referable_prevalence",
        "mild_prevalence",
        "mild_specificity",
        "findings",
    )

    task: Literal["dr"] = "dr"
    normalise: Literal["imagenet", "local", "window"] = "imagenet"
    smoothing: tuple[Sigma, Sigma] | None = None  # of brightness and colour
    first_size: Annotated[int, Field(ge=32, multiple_of=32)] | None = None  # it grows to `size`
    shading: Share = 0  # of the broad shading, which `local` then keeps
    pooling: Literal["average", "average+max"] = "average"
    head: Literal["linear", "biranet", "ordinal"] = "linear"  # `pooling` is the linear head's
    loss: GradingLoss = GradingLoss()
    lesions: Lesions = Lesions()
    findings: dict[OnTheField, Finding] = {}  # by condition
    coarse: Coarse = Coarse()
    artefacts: Share = 0  # chance of each simulated camera artefact
    select_by: Annotated[tuple[Figure, ...], Field(min_length=1)] = (
        "referable_auc",
        "quadratic_kappa",
    )  # their mean on validation picks the epoch
    balanced_test: NonNegativeInt = 0  # images of each grade in the test set, as in the paper
    referable_sensitivity: Share = 0.95  # on validation, which sets the thresholds
    urgent_sensitivity: Share = 0.85
    highest_threshold: Share = 0.5  # for referable disease, however well validation does
    referable_prevalence: Prevalence | None = None  # default: validation's own
    mild_prevalence: Prevalence | None = None  # among the other eyes; it gives grade 1 its own fit
    mild_specificity: Share = 0.97  # on validation, which then sets grade 1's threshold

    @model_validator(mode="after")
    def _suits_its_head(self) -> Self:
        if self.head == "ordinal" and (
            self.lesions.graft or self.artefacts or self.coarse.findings
        ):
            raise ValueError("an ordinal head takes no grafts, artefacts or coarse view")
        if (self.first_size or self.lesions.alone) and self.head != "ordinal":
            raise ValueError("first_size and lesions.alone: only an ordinal head takes them")
        return self


class GateRecipe(BaseRecipe):
    operating_point = ("limits",)

    task: Literal["gate"] = "gate"
    cut_after: str | None = "layer3.0"  # its map must be a sixteenth of the crop across
    wide: Annotated[float, Field(ge=0, le=0.2)] = (
        0  # share of crops made wide; 0 gives no such head
    )
    decoys: Annotated[float, Field(ge=0, le=0.3)] = 0.08  # share of crops swapped for non-retinas
    faults: Annotated[float, Field(ge=0, le=0.5)] = 0.2  # share of crops spoilt on purpose
    self_label_epochs: tuple[PositiveInt, ...] = ()  # at whose start it marks unmarked landmarks
    limits: GateLimits = GateLimits()


class Curriculum(Settings):
    """EGDCL's student and its two curricula."""

    sample: bool = True  # C1, alpha
    feature: bool = True  # C2, beta
    gamma: Share = 0.5  # in Eq. 6
    alpha_by: Annotated[float, Field(gt=0, le=1)] = 0.05  # share of training; alpha starts at 1
    beta_until: Annotated[float, Field(gt=0, le=1)] = 0.8  # share of training; beta ends at 1
    beta_relative: bool = False  # beta averages 1 in each image, so it cannot carry an answer
    evidence_patch: Literal[1, 3, 5] = 1  # cells across that Eq. 5 replaces at once
    student_size: Annotated[int, Field(ge=32, le=2048)] | None = None  # default: the teacher's
    student_backbone: str | None = None  # likewise
    student_weight: NonNegativeFloat = 1
    attention_weight: NonNegativeFloat = 1
    evidence_weight: NonNegativeFloat = 1


class GlaucomaLoss(Settings):
    name: Literal["cross_entropy", "focal", "class_balanced", "hard_mining"] = "cross_entropy"
    focal_power: NonNegativeFloat = 2
    class_beta: Annotated[float, Field(ge=0, lt=1)] = 0.9999
    hard_share: Annotated[float, Field(gt=0, le=1)] = 0.5  # of each batch
    balance_sets: bool = False  # within each data set, both classes weigh the same
    label_smoothing: Share = 0


class GlaucomaRecipe(BaseRecipe):
    operating_point = ("specificity", "prevalence")

    task: Literal["glaucoma"] = "glaucoma"
    crop_radii: Annotated[float, Field(ge=1, le=8)] = 1.8  # from the disc's centre to the edge
    gate_bundle: Path | None = None  # whose gate finds the discs; default: the shipped one
    normalise: Literal["imagenet", "disc", "grey"] = "imagenet"
    rim: Share = 0  # share of the training crops that are given a black field edge
    mirror: bool = False  # outside training, average with the mirror image
    abnormal_disc: NonNegativeFloat = 0  # weight of a second head, for a swollen or pale disc
    curriculum: Curriculum = Curriculum()
    loss: GlaucomaLoss = GlaucomaLoss()
    specificity: Share = 0.95  # on validation, which sets the threshold
    prevalence: Prevalence | None = None  # default: validation's own


Recipe = GradingRecipe | GateRecipe | GlaucomaRecipe
_RECIPE_OF_TASK: dict[str, type[Recipe]] = {
    "dr": GradingRecipe,
    "gate": GateRecipe,
    "glaucoma": GlaucomaRecipe,
}
_RETIRED = ("int8", "int8_tuning", "float_stages", "float_tail", "steadiness", "refit")


def shipped_recipes() -> list[str]:
    folder = resources.files(__package__) / "recipes"
    return sorted(file.name[:-5] for file in folder.iterdir() if file.name.endswith(".toml"))


def load_recipe(name: str, overrides: Sequence[str] = ()) -> Recipe:
    """A shipped recipe or a TOML file, with `key.subkey=value` overrides applied."""
    return parse_recipe(_read_settings(name), name, overrides)


def _read_settings(name: str) -> dict[str, Any]:
    """A file that `extends` a shipped recipe gives only what differs from it."""
    shipped = shipped_recipes()
    file = (
        resources.files(__package__) / "recipes" / f"{name}.toml" if name in shipped else Path(name)
    )
    if not file.is_file():
        raise RecipeError(
            f"{name}: no such recipe; give a TOML file or one of {', '.join(shipped)}"
        )
    try:
        settings = {"name": Path(file.name).stem, **tomllib.loads(file.read_text("utf-8-sig"))}
    except (OSError, ValueError) as error:
        raise RecipeError(f"{name}: {one_line(error)}") from error
    if (base := settings.pop("extends", None)) is None:
        return settings
    if base not in shipped:
        raise RecipeError(f"{name}: extends must be one of {', '.join(shipped)}")
    inherited = _read_settings(base)
    for key, value in settings.items():
        mergeable = isinstance(value, dict) and isinstance(inherited.get(key), dict)
        inherited[key] = inherited[key] | value if mergeable else value
    return inherited


def parse_recipe(settings: dict[str, Any], origin: str, overrides: Sequence[str] = ()) -> Recipe:
    settings = copy.deepcopy(settings)
    for override in overrides:
        _apply(settings, override)
    task = str(settings.get("task", "dr"))
    if task not in _RECIPE_OF_TASK:
        raise RecipeError(f"{origin}: task must be one of {', '.join(_RECIPE_OF_TASK)}, not {task}")
    try:
        return _RECIPE_OF_TASK[task].model_validate(settings)
    except ValidationError as error:
        cause = one_line(error).replace("Extra inputs are not permitted", "no such setting")
        raise RecipeError(f"{origin}: {cause}") from error


def stored_recipe(settings: dict[str, Any], origin: str, overrides: Sequence[str] = ()) -> Recipe:
    """From a run or a bundle, which may have settings that have since been retired."""
    kept = {key: value for key, value in settings.items() if key not in _RETIRED}
    if "coarse" in kept:
        kept["coarse"] = {key: value for key, value in kept["coarse"].items() if key != "init"}
    return parse_recipe(kept, origin, overrides)


def _apply(settings: dict[str, Any], override: str) -> None:
    key, equals, text = override.partition("=")
    if not equals:
        raise RecipeError(f"--set {override}: write it as key=value, such as epochs=1")
    *tables, last = key.strip().split(".")
    for table in tables:
        settings = settings.setdefault(table, {})
        if not isinstance(settings, dict):
            raise RecipeError(f"--set {override}: {table} has no settings under it")
    try:
        settings[last] = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        settings[last] = text  # a bare word
