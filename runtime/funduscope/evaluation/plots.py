"""Plots that training, the data check and the benchmark reports share."""

import io
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure


def draw_counts(axes: Axes, counts: Sequence[Sequence[int]], rows: str, columns: str) -> None:
    """A square table of counts, shaded by each cell's share of its row."""
    table = np.array(counts)
    shares = table / np.maximum(1, table.sum(axis=1, keepdims=True))
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), count in np.ndenumerate(table):
        colour = "white" if shares[row, column] > 0.6 else "black"
        axes.text(column, row, str(count), ha="center", va="center", color=colour)
    axes.set(xlabel=columns, ylabel=rows, xticks=range(len(table)), yticks=range(len(table)))


def png(figure: Figure) -> bytes:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=100)
    return image.getvalue()
