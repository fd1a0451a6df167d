"""BiRA-Net (Zhao et al., ICIP 2019), rebuilt from the paper, whose public code is incomplete.

Everything after the backbone runs in FP32: its epsilons round to zero in half precision.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from funduscope.clinical import Grade
from funduscope_train.models.backbone import channels_of
from funduscope_train.models.grader import Grader, referable_gradient
from funduscope_train.recipe import GradingRecipe

_CHANNELS = 100
_ATTENTION = (64, 16)  # widths of the attention's hidden layers
_TINY = 1e-6
_GAIN = 10.0  # at unit length, the head's 10,000 inputs are too small for it to learn from
# Near zero the signed root is so steep that rounding the weights to FP16 redraws the evidence map.
_SOFTENING = 0.05

PLAIN = {"gain": 1.0, "softening": 0.0}
"""What a stored network that lacks these buffers was trained with."""


def _fill_in(_: nn.Module, state: dict[str, Tensor], prefix: str, *rest: object) -> None:
    for name, value in PLAIN.items():
        state.setdefault(prefix + name, torch.tensor(value))


class BiraNet(Grader):
    gain: Tensor
    softening: Tensor

    def __init__(self, recipe: GradingRecipe, pretrained: bool) -> None:
        super().__init__(recipe, pretrained)
        widths = (_CHANNELS, *_ATTENTION, _CHANNELS)
        self.project = nn.Conv2d(channels_of(self.backbone), _CHANNELS, 1)
        self.attention_norm = nn.BatchNorm2d(_CHANNELS)
        self.attention = nn.ModuleList(nn.Conv2d(a, b, 1) for a, b in pairwise(widths))
        self.plain = nn.Conv2d(_CHANNELS, _CHANNELS, 1)
        self.head = nn.Linear(_CHANNELS**2, len(Grade))
        nn.init.zeros_(self.head.weight)
        self.register_buffer("gain", torch.tensor(_GAIN))
        self.register_buffer("softening", torch.tensor(_SOFTENING))
        self.register_load_state_dict_pre_hook(_fill_in)  # type: ignore[no-untyped-call]

    def _attend(self, projected: Tensor) -> tuple[Tensor, list[Tensor]]:
        """The attention from 0 to 1, and what entered each ReLU."""
        entered, value = [], self.attention_norm(projected)
        for layer in list(self.attention)[:-1]:
            entered.append(layer(value))
            value = entered[-1].relu()
        return self.attention[-1](value).sigmoid(), entered

    def _pool(self, projected: Tensor, attention: Tensor) -> tuple[Tensor, Tensor]:
        """The attention-weighted mean x, and z, its average with the plain branch."""
        attended = (attention * projected).mean((2, 3)) / (attention.mean((2, 3)) + _TINY)
        return attended, (attended + self.plain(projected).relu().mean((2, 3))) / 2

    def _magnitude(self, pooled: Tensor) -> Tensor:
        """|z|, rounded off at zero by a share of its mean square."""
        squares = pooled.square()
        return (squares + self.softening * squares.mean(dim=1, keepdim=True) + _TINY).sqrt()

    def classify(self, feature_map: Tensor) -> tuple[Tensor, Tensor]:
        projected = self.project(feature_map)
        pooled = self._pool(projected, self._attend(projected)[0])[1]
        root = pooled / _divisor(self._magnitude(pooled))
        # The signed root of z z^T at unit length is this outer product, which avoids large sums.
        bilinear = (root[:, :, None] * root[:, None, :]).flatten(1)
        return self.head(self.gain * bilinear), bilinear

    def channel_weights(self, feature_map: Tensor, logits: Tensor) -> Tensor:
        """The chain rule through `classify`, written out so that the graph needs no autograd."""
        projected = self.project(feature_map)
        attention, entered = self._attend(projected)
        attended, pooled = self._pool(projected, attention)
        magnitude = self._magnitude(pooled)
        root, total = pooled / _divisor(magnitude), magnitude.sum(dim=1, keepdim=True)

        by_product = self.gain * referable_gradient(logits) @ self.head.weight
        by_product = by_product.view(-1, _CHANNELS, _CHANNELS)
        by_root = ((by_product + by_product.transpose(1, 2)) * root[:, None, :]).sum(dim=2)
        pull = by_root * root
        by_square = -(pull / magnitude + pull.sum(dim=1, keepdim=True) / total) / (4 * magnitude)
        by_square = by_square + self.softening * by_square.mean(dim=1, keepdim=True)
        by_pooled = by_root / _divisor(magnitude) + 2 * pooled * by_square

        # From here each gradient is by one position's value, times the number of positions.
        by_branch = (by_pooled / 2)[:, :, None, None]
        by_weighted = by_branch / (attention.mean((2, 3), keepdim=True) + _TINY)
        back = by_weighted * (projected - attended[:, :, None, None]) * attention * (1 - attention)
        for layer, before in zip(list(self.attention)[:0:-1], entered[::-1], strict=True):
            back = _backward(layer, back) * (before > 0)
        norm = self.attention_norm
        assert norm.running_var is not None
        gain = (norm.weight / (norm.running_var + norm.eps).sqrt())[:, None, None]
        by_projected: Tensor = (
            by_weighted * attention
            + _backward(self.attention[0], back) * gain
            + _backward(self.plain, by_branch * (self.plain(projected) > 0))
        )
        return by_projected.mean((2, 3)) @ self.project.weight.flatten(1)


def _divisor(magnitude: Tensor) -> Tensor:
    """z over this is sign(z) sqrt(|z| / sum |z|)."""
    return (magnitude * magnitude.sum(dim=1, keepdim=True)).sqrt()


def _backward(layer: nn.Module, gradient: Tensor) -> Tensor:
    """From the gradient by a 1 x 1 convolution's output to that by its input."""
    assert isinstance(layer, nn.Conv2d)
    return F.conv2d(gradient, torch.transpose(layer.weight, 0, 1))
