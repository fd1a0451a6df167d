"""Which patients an epoch takes, when healthy ones far outnumber the rest."""

from collections.abc import Sequence

import numpy as np

from funduscope.clinical import URGENT
from funduscope.system.arrays import Floats
from funduscope_train.data.cache import Sample
from funduscope_train.recipe import Sampling


def epoch_shares(samples: Sequence[Sample], settings: Sampling, labels: Sequence[str]) -> Floats:
    """For each sample, how often an average epoch shows it. A patient's worst eye decides."""
    worst: dict[object, int] = {}
    for row in (sample.row for sample in samples):
        diseased = row.lesion_mask is not None or any(row.label(name) for name in labels)
        kind = 2 if (row.dr_grade or 0) >= URGENT else int(diseased)
        worst[row.person] = max(kind, worst.get(row.person, 0))
    kinds = np.array([worst[sample.row.person] for sample in samples], int)
    shares: Floats = np.array([settings.healthy, settings.diseased, settings.urgent], float)[kinds]
    if settings.even_sets:
        # Otherwise the look of a camera that saw mostly disease would itself raise the score.
        sets = np.array([str(sample.row.folder) for sample in samples])
        for name in np.unique(sets[kinds == 0]):
            healthy, rest = (sets == name) & (kinds == 0), (sets == name) & (kinds > 0)
            shares[healthy] = np.clip(shares[rest].sum() / healthy.sum(), settings.healthy, 1)
    folders = {sample.row.folder for sample in samples}
    factors = {folder: settings.sets.get(folder.resolve().name, 1) for folder in folders}
    return shares * [factors[sample.row.folder] for sample in samples]


def whose_turn(samples: Sequence[Sample], shares: Floats, seed: int, epoch: int) -> list[int]:
    """The samples of one epoch, each as often as it is shown.

    Each patient comes round at an even pace from a random start, with all their photographs.
    """
    people = dict.fromkeys(sample.row.person for sample in samples)
    start = dict(zip(people, np.random.default_rng(seed).random(len(people)), strict=True))
    starts = np.array([start[sample.row.person] for sample in samples])
    turns = np.floor(starts + epoch * shares) - np.floor(starts + (epoch - 1) * shares)
    return np.repeat(np.arange(len(samples)), turns.astype(int)).tolist()
