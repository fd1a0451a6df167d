"""`funduscope train`, `evaluate`, `ablate` and `export`, which need the `train` extra."""

import logging
import os
from pathlib import Path
from typing import Annotated

import typer

from funduscope.datasets.splits import Split
from funduscope.errors import optional_imports
from funduscope.system.console import DataOption, JsonOption, number_table, show, show_json

SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a recipe's setting; may be repeated."),
]


def train(
    recipe: Annotated[
        str, typer.Argument(help="A shipped recipe, such as dr-edge, or a TOML file.")
    ],
    data: DataOption,
    out: Annotated[Path, typer.Option(metavar="RUN", help="The folder to keep the run in.")],
    overrides: SetOption = None,
    resume: Annotated[bool, typer.Option("--resume", help="Continue the run in --out.")] = False,
) -> None:
    """Train a model."""
    from funduscope_train.recipe import load_recipe

    settings = load_recipe(recipe, overrides or [])
    with optional_imports():
        from funduscope_train import loop
    follower = os.environ.get("RANK", "0") != "0"  # under torchrun, one process speaks for all
    if follower:
        logging.getLogger("funduscope").setLevel(logging.ERROR)
    record = loop.train(settings, data, out, resume)
    if not follower:
        show(f"Kept epoch {record.best_epoch} of {len(record.history)} in {out}.")
        start = record.start.get("score")
        best = record.history[record.best_epoch - 1].validation.get("score")
        if start is not None and best is not None:
            worse = " It is no better, so keep what you had." * (best <= start)
            show(f"Its score on val is {best:.3f}, against {start:.3f} before training.{worse}")


def evaluate(
    run: Annotated[Path, typer.Argument(help="A training run's folder.")],
    data: DataOption,
    split: Split = Split.VAL,
    as_json: JsonOption = False,
    calibrated: Annotated[
        bool, typer.Option("--calibrated/--raw", help="The papers score the raw outputs.")
    ] = True,
) -> None:
    """Score a run in PyTorch, calibrated as in export. Only a disc has to pass the gate."""
    with optional_imports():
        from funduscope_export import evaluate
    figures, confusion = evaluate.evaluate(run, data, split, calibrated)
    if as_json:
        show_json({**figures, **({"confusion": confusion} if confusion else {})})
        return
    for name, value in figures.items():
        show(f"{name:<22}{'' if value is None else round(value, 4)}")
    if confusion:
        header = ["True grade", *(f"given {grade}" for grade in range(len(confusion)))]
        show(number_table(header, ([grade, *row] for grade, row in enumerate(confusion))))


def ablate(
    recipe: Annotated[
        str, typer.Argument(help="A recipe such as egdcl or tsbn-resnet50, or a TOML file.")
    ],
    data: DataOption,
    out: Annotated[Path, typer.Option(metavar="DIR", help="For the runs, the table and the plot.")],
    seeds: Annotated[int, typer.Option(min=1, help="Runs of each variant.")] = 3,
    overrides: SetOption = None,
) -> None:
    """Compare TSBN or EGDCL with its baseline and rivals over several seeds, on validation."""
    from funduscope_train.recipe import load_recipe

    settings = load_recipe(recipe, overrides or [])
    with optional_imports():
        from funduscope_train import ablation
    show(ablation.ablate(settings, data, out, seeds), f"Wrote the table and the plot to {out}.")


def export(
    runs: Annotated[list[Path], typer.Argument(help="Training runs, one for each task.")],
    out: Annotated[Path, typer.Option(metavar="BUNDLE", help="The folder to write.")],
    base: Annotated[
        Path | None,
        typer.Option(metavar="BUNDLE", help="Supplies the other tasks. Default: the shipped one."),
    ] = None,
    no_base: Annotated[bool, typer.Option("--no-base", help="Hold only these runs.")] = False,
    name: Annotated[str | None, typer.Option(help="Default: the folder's name.")] = None,
    overrides: SetOption = None,
) -> None:
    """Turn training runs into a bundle, checked against PyTorch."""
    if base and no_base:
        raise typer.BadParameter("give --base or --no-base, not both")
    with optional_imports():
        from funduscope.bundle import open_bundle
        from funduscope_export.bundling import export_bundle
    start = None if no_base else open_bundle(base)
    manifest = export_bundle(runs, out, start, name, overrides or []).manifest
    for task, model in manifest.tasks.items():
        origin = model.provenance
        parity = ", ".join(f"{p.upper()} {gap:.4f}" for p, gap in origin.parity.items())
        show(f"{task}: run {origin.run}, exported in {origin.exported_in}; off by at most {parity}")
    show(f"Wrote {out}.")
    if not manifest.calibrated:
        show("It is uncalibrated, as there were too few validation cases. Use it for trials only.")
