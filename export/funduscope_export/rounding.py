"""Move a backbone's weights onto the grid that INT8 will give them, at least cost to its answers.

Each weight's rounding error is made up by those not yet rounded, as far as their inputs move
together on real crops. This is GPTQ (Frantar et al., ICLR 2023), within groups of input channels.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from funduscope.backends.quantise import WEIGHT_LEVELS
from funduscope_train.models.network import Network

_GROUP = 64  # input channels; more would need more crops than a run keeps
_PATCHES = 32  # across each crop, at most
_DAMPING = 0.01
_NEARLY = 0.1  # of a step
_FP16_TINY = 2**-23  # a dead channel's weights are as small as FP16's own steps


def on_grid(network: Network) -> bool:
    """Whether its weights have been moved there already, give or take their storage in FP16."""
    for layer in _layers(network):
        flat = layer.weight.flatten(1)
        steps = flat.abs().amax(dim=1, keepdim=True) / WEIGHT_LEVELS
        off = (flat - (flat / steps.clamp(min=1e-12)).round() * steps).abs()
        if (off > _NEARLY * steps + _FP16_TINY).any():
            return False
    return True


def _layers(network: Network) -> list[nn.Conv2d]:
    return [m for m in network.backbone.modules() if type(m) is nn.Conv2d and m.groups == 1]


def round_weights(network: Network, crops: Tensor) -> None:
    """In place. `crops` are RGB from 0 to 255, shaped (n, 3, size, size)."""
    moments: dict[nn.Conv2d, Tensor] = {}

    def note(layer: nn.Conv2d, inputs: tuple[Tensor, ...]) -> None:
        patches = _patches(layer, inputs[0])
        moments.setdefault(layer, patches.new_zeros(*patches.shape[:2], patches.shape[1]))
        moments[layer].baddbmm_(patches, patches.mT)

    hooks = [layer.register_forward_pre_hook(note) for layer in _layers(network)]
    for crop in crops:
        network.infer(crop[None])
    for hook in hooks:
        hook.remove()
    for layer, moment in moments.items():
        layer.weight.copy_(_rounded(layer.weight, moment))


def _patches(layer: nn.Conv2d, inputs: Tensor) -> Tensor:
    """(groups, weights in a group, places): what the kernel covers, at evenly spread places."""
    assert not isinstance(layer.padding, str)
    stride = max(layer.stride[0], inputs.shape[-1] // _PATCHES)
    patches = F.unfold(inputs, layer.kernel_size, layer.dilation, layer.padding, stride)
    size = math.gcd(layer.in_channels, _GROUP) * math.prod(layer.kernel_size)
    return patches.transpose(0, 1).reshape(patches.shape[1] // size, size, -1)


def _rounded(weight: Tensor, moments: Tensor) -> Tensor:
    groups, size, _ = moments.shape
    flat = weight.flatten(1)
    steps = flat.abs().amax(dim=1).clamp(min=1e-12) / WEIGHT_LEVELS
    levels = (flat / steps[:, None]).T.reshape(groups, size, -1)
    # The runtime finds each channel's step from its largest weight, so that one must stay.
    largest = levels.abs() > WEIGHT_LEVELS - 1e-3
    damping = _DAMPING * moments.diagonal(dim1=1, dim2=2).mean() + 1e-12
    # Not by `linalg.inv`, which can hang on a batch once the number of threads has been set.
    inverse = torch.cholesky_inverse(
        torch.linalg.cholesky(moments.double() + damping * torch.eye(size))
    )
    spread = torch.linalg.cholesky(inverse).float()
    errors = torch.zeros_like(levels)
    for i in range(size):
        wanted = levels[:, i] - (spread[:, i : i + 1, :i] @ errors[:, :i])[:, 0]
        chosen = wanted.clamp(-WEIGHT_LEVELS, WEIGHT_LEVELS)
        levels[:, i] = torch.where(largest[:, i], levels[:, i], chosen).round()
        errors[:, i] = (wanted - levels[:, i]) / spread[:, i, i, None]
    return (levels.flatten(0, 1).T * steps[:, None]).reshape(weight.shape)
