"""The reports' plots."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.metrics import roc_curve

from funduscope.evaluation.plots import draw_counts, png

_BLUE, _GREY, _ORANGE = "#0b5c8a", "#9aa7b1", "#d9730d"
_BINS = 8


def _axes(width: float = 3.2, height: float = 3.2) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(width, height), layout="constrained")
    axes = figure.subplots()
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def bars(values: Mapping[str, float], unit: str, ours: str = "") -> bytes:
    """Bars whose name starts with `ours` stand out."""
    figure, axes = _axes(8, 0.8 + 0.32 * len(values))
    colours = [_BLUE if name.startswith(ours) else _GREY for name in values]
    axes.bar_label(axes.barh(list(values), list(values.values()), color=colours), fmt=" %.4g")
    axes.invert_yaxis()
    axes.margins(x=0.1)
    axes.set_xlabel(unit)
    return png(figure)


def roc(truth: Sequence[bool], scores: Sequence[float], flagged: Sequence[bool]) -> bytes:
    figure, axes = _axes()
    ill, flags = np.array(truth), np.array(flagged)
    axes.plot([0, 1], [0, 1], ":", color=_GREY)
    axes.plot(*roc_curve(ill, scores)[:2], color=_BLUE)
    axes.plot(flags[~ill].mean(), flags[ill].mean(), "o", color=_ORANGE)
    axes.set(xlabel="1 - specificity", ylabel="Sensitivity")
    return png(figure)


def calibration(truth: Sequence[bool], scores: Sequence[float]) -> bytes:
    figure, axes = _axes()
    groups = np.array_split(np.argsort(scores), min(_BINS, len(scores)))
    stated, found = ([np.array(v)[group].mean() for group in groups] for v in (scores, truth))
    axes.plot([0, 1], [0, 1], ":", color=_GREY)
    axes.plot(stated, found, "o-", color=_BLUE)
    axes.set(xlabel="Stated probability", ylabel="Share with the disease")
    return png(figure)


def confusion(counts: Sequence[Sequence[int]]) -> bytes:
    figure, axes = _axes()
    draw_counts(axes, counts, "Label", "Reported")
    return png(figure)
