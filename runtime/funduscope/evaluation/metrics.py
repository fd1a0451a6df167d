"""Accuracy figures. One that the cases at hand cannot define is None, never zero."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from sklearn import metrics

from funduscope.clinical import REFERABLE, URGENT, Grade
from funduscope.system.arrays import Floats

Metrics = dict[str, float | None]


def share(flags: ArrayLike) -> float | None:
    values = np.asarray(flags, dtype=bool)
    return float(values.mean()) if values.size else None


def auc(truth: ArrayLike, scores: ArrayLike) -> float | None:
    if len(np.unique(np.asarray(truth))) < 2:
        return None
    return float(metrics.roc_auc_score(truth, scores))


def auc_within(sets: ArrayLike, truth: ArrayLike, scores: ArrayLike) -> float | None:
    """The mean of each set's AUC. A pooled one would reward knowing each set's prevalence."""
    names, ill, values = np.asarray(sets), np.asarray(truth), np.asarray(scores)
    each = [auc(ill[names == name], values[names == name]) for name in np.unique(names)]
    defined = [value for value in each if value is not None]
    return float(np.mean(defined)) if defined else auc(ill, values)


def binary_metrics(truth: ArrayLike, scores: ArrayLike, flagged: ArrayLike) -> Metrics:
    """The EGDCL paper's five figures. F2 weighs a miss four times as much as a false alarm."""
    ill, flags = np.asarray(truth, dtype=bool), np.asarray(flagged, dtype=bool)
    return {
        "accuracy": share(ill == flags),
        "sensitivity": share(flags[ill]),
        "specificity": share(~flags[~ill]),
        "auc": auc(ill, scores),
        "f2": float(metrics.fbeta_score(ill, flags, beta=2)) if ill.any() else None,
    }


def grading_metrics(
    truth: Sequence[int], probabilities: Floats, reported: Sequence[int] | None = None
) -> Metrics:
    """Retinopathy figures from true grades and probabilities shaped (n, 5).

    `aca`, `macro_f1` and `macro_auc` are the TSBN paper's and use the likeliest grade, averaged
    over the grades present. The rest use the `reported` grade, by default the likeliest too.
    """
    grades = np.asarray(truth, dtype=int)
    probabilities = probabilities.reshape(-1, len(Grade))
    likeliest = probabilities.argmax(axis=1)
    given = likeliest if reported is None else np.asarray(reported, dtype=int)
    present = np.unique(grades)
    figures: Metrics = dict.fromkeys(("aca", "macro_f1", "macro_auc", "quadratic_kappa"))
    if len(present) > 1:
        macro = {"labels": present, "average": "macro", "zero_division": 0}
        figures = {
            "aca": float(metrics.recall_score(grades, likeliest, **macro)),
            "macro_f1": float(metrics.f1_score(grades, likeliest, **macro)),
            "macro_auc": float(
                np.mean([metrics.roc_auc_score(grades == g, probabilities[:, g]) for g in present])
            ),
            "quadratic_kappa": float(
                metrics.cohen_kappa_score(grades, given, labels=range(5), weights="quadratic")
            ),
        }
    referable = grades >= REFERABLE
    return figures | {
        "referable_auc": auc(referable, probabilities[:, REFERABLE:].sum(axis=1)),
        "sensitivity": share(given[referable] >= REFERABLE),
        "specificity": share(given[~referable] < REFERABLE),
        "urgent_sensitivity": share(given[grades >= URGENT] >= URGENT),
    }


def confusion_counts(truth: Sequence[int], given: Sequence[int]) -> list[list[int]]:
    """Cases by true grade, and then by given grade."""
    counts = Counter(zip(truth, given, strict=True))
    return [[counts[true, other] for other in Grade] for true in Grade]
