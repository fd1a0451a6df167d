"""Run under torchrun: train, and save what this one process saw and ended with."""

import os
import sys
from pathlib import Path

import torch

from funduscope_train import loop
from funduscope_train.models.grader import Grader
from funduscope_train.optimiser import Updater
from funduscope_train.recipe import load_recipe
from funduscope_train.tasks.tsbn import Tsbn

data, out = map(Path, sys.argv[1:3])
seen = {"trained": [], "validated": 0}


def watch(owner, name, note):
    original = getattr(owner, name)

    def watched(*arguments):
        note(*arguments)
        return original(*arguments)

    setattr(owner, name, watched)


updaters = []
watch(Updater, "update", lambda updater, *_: updaters.append(updater))
watch(Tsbn, "step", lambda _, batch, __: seen["trained"].extend(s.row.image for s in batch.samples))
watch(Grader, "infer", lambda _, images: seen.update(validated=seen["validated"] + len(images)))
loop.train(load_recipe("dr-edge", sys.argv[3:]), [data], out / "run")
torch.save(seen | {"state": updaters[-1].state()}, out / f"{os.environ['RANK']}.pt")
