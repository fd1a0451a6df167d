"""A run's figures by epoch, for TensorBoard."""

from collections.abc import Sequence
from pathlib import Path

from torch.utils.tensorboard import SummaryWriter

from funduscope_train.run import Epoch

CURVES = "tensorboard"


def add_curves(out: Path, epochs: Sequence[Epoch], afresh: bool = False) -> None:
    """A run starts `afresh` from its record, so that a kill leaves no gap and no double point."""
    for stale in (out / CURVES).glob("events.out.tfevents.*") if afresh else ():
        stale.unlink()
    if not epochs:
        return
    with SummaryWriter(str(out / CURVES)) as writer:
        for epoch in epochs:
            for part, figures in (("training", epoch.training), ("validation", epoch.validation)):
                for name, value in figures.items():
                    if value is not None:
                        writer.add_scalar(f"{part}/{name}", value, epoch.epoch)
