"""Each paper's ablation, trained over several seeds and compared."""

import json
import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from funduscope.errors import DataError
from funduscope.evaluation.metrics import Metrics
from funduscope.evaluation.plots import png
from funduscope.system.machine import processor
from funduscope.system.storage import write_atomically
from funduscope_train.loop import train
from funduscope_train.recipe import GlaucomaRecipe, GradingRecipe, RecipeError, parse_recipe
from funduscope_train.run import Epoch

log = logging.getLogger("funduscope.train")


@dataclass(frozen=True)
class _Study:
    variants: Mapping[str, Sequence[str]]  # each one's overrides
    figures: Sequence[str]
    auc: str
    rivals: Sequence[str] = ()  # the variants that are other people's methods


def _curricula(sample: bool, feature: bool, loss: str = "cross_entropy") -> list[str]:
    switches = {"sample": sample, "feature": feature}
    return [f"loss.name={loss}", *(f"curriculum.{k}={json.dumps(v)}" for k, v in switches.items())]


_RIVAL_LOSSES = ("focal", "class_balanced", "hard_mining")
_STUDIES = {
    "glaucoma": _Study(
        {
            "baseline": _curricula(False, False),
            "c1": _curricula(True, False),
            "c2": _curricula(False, True),
            "c1+c2": _curricula(True, True),
            **{loss: _curricula(False, False, loss) for loss in _RIVAL_LOSSES},
        },
        ("accuracy", "sensitivity", "specificity", "auc", "f2", "early_sensitivity"),
        "auc",
        _RIVAL_LOSSES,
    ),
    "dr": _Study(
        {"one_eye": ["loss.contrastive=0"], "tsbn": []},
        ("aca", "macro_f1", "macro_auc", "quadratic_kappa", "referable_auc"),
        "macro_auc",
    ),
}


@dataclass(frozen=True)
class Trial:
    variant: str
    seed: int
    training_loss: list[float | None]  # the exported network's cross-entropy, by epoch
    validation_auc: list[float | None]
    figures: Metrics  # of the last epoch: the best one would flatter the noisiest variant


def ablate(recipe: object, data: Sequence[Path], out: Path, seeds: int) -> str:
    """Write `ablation.json`, `ablation.md` and `convergence.png`, and return the table.

    Finished runs in `out` are kept, so calling it again continues.
    """
    if not isinstance(recipe, GlaucomaRecipe | GradingRecipe):
        raise RecipeError("ablate takes a recipe for either disease, such as egdcl or dr-edge")
    if isinstance(recipe, GradingRecipe) and not recipe.loss.contrastive:
        raise RecipeError(f"{recipe.name}: it has no contrastive term to switch off")
    study, trials = _STUDIES[recipe.task], []
    for seed in range(recipe.seed, recipe.seed + seeds):
        for variant, overrides in study.variants.items():
            log.info("Variant %s, seed %d", variant, seed)
            settings = recipe.model_dump(mode="json") | {"seed": seed}
            varied = parse_recipe(settings, recipe.name, overrides)
            history = train(varied, data, out / f"{variant}-{seed}", resume=True).history
            if not history[-1].validation:
                raise DataError(f"{', '.join(map(str, data))}: no image in the val split")
            trials.append(_trial(variant, seed, history, study))
    by_variant = {name: [t for t in trials if t.variant == name] for name in study.variants}
    report = {
        "schema": 1,
        "recipe": recipe.model_dump(mode="json"),
        "data": [folder.resolve().name for folder in data],
        "processor": processor(),
        "trials": [asdict(trial) for trial in trials],
    }
    table = _table(by_variant, study)
    write_atomically(out / "ablation.json", json.dumps(report, indent=1).encode())
    write_atomically(out / "ablation.md", table.encode())
    write_atomically(out / "convergence.png", _plot(by_variant, study))
    return table


def _trial(variant: str, seed: int, history: Sequence[Epoch], study: _Study) -> Trial:
    return Trial(
        variant,
        seed,
        [epoch.training["cross_entropy"] for epoch in history],
        [epoch.validation[study.auc] for epoch in history],
        history[-1].validation,
    )


def _table(by_variant: Mapping[str, Sequence[Trial]], study: _Study) -> str:
    def cell(trials: Sequence[Trial], name: str) -> str:
        values = [value for trial in trials if (value := trial.figures[name]) is not None]
        spread = f" ± {np.std(values, ddof=1):.3f}" if len(values) > 1 else ""
        return f"{np.mean(values):.3f}{spread}" if values else ""

    rows = [("variant", *study.figures), ("---",) * (1 + len(study.figures))]
    rows += [
        (v, *(cell(trials, name) for name in study.figures)) for v, trials in by_variant.items()
    ]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def _plot(by_variant: Mapping[str, Sequence[Trial]], study: _Study) -> bytes:
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    titles = {
        "training_loss": "Training cross-entropy",
        "validation_auc": "Validation AUC",
    }
    for axes, (series, title) in zip(figure.subplots(1, 2), titles.items(), strict=True):
        for variant, trials in by_variant.items():
            curves = np.array([getattr(trial, series) for trial in trials], dtype=float)
            epochs = np.arange(1, curves.shape[1] + 1)
            rival = variant in study.rivals
            (line,) = axes.plot(epochs, curves.mean(0), ".:" if rival else ".-", label=variant)
            axes.fill_between(
                epochs, curves.min(0), curves.max(0), color=line.get_color(), alpha=0.08
            )
        axes.set(title=title, xlabel="Epoch")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.axes[-1].legend(fontsize="small", frameon=False)
    return png(figure)
