"""Adapt a trained network to INT8, and check that it is still the network that was validated."""

import copy

import torch
from torch import Tensor

from funduscope_export.equalise import equalise
from funduscope_export.parity import ParityError
from funduscope_export.rounding import on_grid, round_weights
from funduscope_train.models.network import Network

TUNING_TOLERANCE = 0.03


@torch.no_grad()
def tuned_for_int8(network: Network, crops: Tensor, name: str) -> tuple[Network, float]:
    """A tuned copy, and the most that any probability moved on these crops."""
    tuned = copy.deepcopy(network)
    if on_grid(tuned):  # a second round would spend the headroom left to quiet channels
        return tuned, 0.0
    equalise(tuned, crops)
    round_weights(tuned, crops)
    moved = float((_answers(tuned, crops) - _answers(network, crops)).abs().max())
    if not moved <= TUNING_TOLERANCE:
        raise ParityError(
            f"{name}: tuning it for INT8 moves a probability by {moved:.3f}, and the limit is "
            f"{TUNING_TOLERANCE}; set int8_tuning=false"
        )
    return tuned, round(moved, 6)


def _answers(network: Network, crops: Tensor) -> Tensor:
    return torch.cat(
        [
            output.flatten()
            for crop in crops
            for name, output in zip(network.outputs, network.infer(crop[None]), strict=True)
            if name == network.outputs[0] or name.endswith("probabilities")
        ]
    )
