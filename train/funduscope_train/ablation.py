"""The EGDCL paper's ablation and rival losses, trained over several seeds and compared."""

import io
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
from funduscope.machine import processor
from funduscope.storage import write_atomically
from funduscope_train.loop import train
from funduscope_train.recipe import GlaucomaRecipe, RecipeError, parse_recipe
from funduscope_train.run import Epoch

log = logging.getLogger("funduscope.train")

# Each variant's sample curriculum, feature curriculum and loss.
_VARIANTS = {
    "baseline": (False, False, "cross_entropy"),
    "c1": (True, False, "cross_entropy"),
    "c2": (False, True, "cross_entropy"),
    "c1+c2": (True, True, "cross_entropy"),
    "focal": (False, False, "focal"),
    "class_balanced": (False, False, "class_balanced"),
    "hard_mining": (False, False, "hard_mining"),
}
_FIGURES = ("accuracy", "sensitivity", "specificity", "auc", "f2", "early_sensitivity")


@dataclass(frozen=True)
class Trial:
    variant: str
    seed: int
    training_loss: list[float | None]  # the teacher's plain cross-entropy, by epoch
    validation_auc: list[float | None]
    figures: Metrics  # of the last epoch: the best one would flatter the noisiest variant


def ablate(recipe: object, data: Sequence[Path], out: Path, seeds: int) -> str:
    """Write `ablation.json`, `ablation.md` and `convergence.png`, and return the table.

    Finished runs in `out` are kept, so calling it again continues.
    """
    if not isinstance(recipe, GlaucomaRecipe):
        raise RecipeError("ablate compares glaucoma recipes, such as egdcl or glaucoma-edge")
    trials = []
    for seed in range(recipe.seed, recipe.seed + seeds):
        for variant, (sample, feature, loss) in _VARIANTS.items():
            log.info("Variant %s, seed %d", variant, seed)
            settings = recipe.model_dump(mode="json")
            settings["seed"], settings["loss"]["name"] = seed, loss
            settings["curriculum"] |= {"sample": sample, "feature": feature}
            varied = parse_recipe(settings, recipe.name)
            history = train(varied, data, out / f"{variant}-{seed}", resume=True).history
            if not history[-1].validation:
                raise DataError(f"{', '.join(map(str, data))}: no image in the val split")
            trials.append(_trial(variant, seed, history))
    by_variant = {name: [t for t in trials if t.variant == name] for name in _VARIANTS}
    report = {
        "schema": 1,
        "recipe": recipe.model_dump(mode="json"),
        "data": [folder.resolve().name for folder in data],
        "processor": processor(),
        "trials": [asdict(trial) for trial in trials],
    }
    table = _table(by_variant)
    write_atomically(out / "ablation.json", json.dumps(report, indent=1).encode())
    write_atomically(out / "ablation.md", table.encode())
    write_atomically(out / "convergence.png", _plot(by_variant))
    return table


def _trial(variant: str, seed: int, history: Sequence[Epoch]) -> Trial:
    return Trial(
        variant,
        seed,
        [epoch.training["cross_entropy"] for epoch in history],
        [epoch.validation["auc"] for epoch in history],
        history[-1].validation,
    )


def _table(by_variant: Mapping[str, Sequence[Trial]]) -> str:
    def cell(trials: Sequence[Trial], name: str) -> str:
        values = [value for trial in trials if (value := trial.figures[name]) is not None]
        spread = f" ± {np.std(values, ddof=1):.3f}" if len(values) > 1 else ""
        return f"{np.mean(values):.3f}{spread}" if values else ""

    rows = [("variant", *_FIGURES), ("---",) * (1 + len(_FIGURES))]
    rows += [(v, *(cell(trials, name) for name in _FIGURES)) for v, trials in by_variant.items()]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def _plot(by_variant: Mapping[str, Sequence[Trial]]) -> bytes:
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    titles = {
        "training_loss": "Teacher's training cross-entropy",
        "validation_auc": "Validation AUC",
    }
    for axes, (series, title) in zip(figure.subplots(1, 2), titles.items(), strict=True):
        for variant, trials in by_variant.items():
            curves = np.array([getattr(trial, series) for trial in trials], dtype=float)
            epochs = np.arange(1, curves.shape[1] + 1)
            rival = _VARIANTS[variant][2] != "cross_entropy"
            (line,) = axes.plot(epochs, curves.mean(0), ".:" if rival else ".-", label=variant)
            axes.fill_between(
                epochs, curves.min(0), curves.max(0), color=line.get_color(), alpha=0.08
            )
        axes.set(title=title, xlabel="Epoch")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.axes[-1].legend(fontsize="small", frameon=False)
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=100)
    return image.getvalue()
