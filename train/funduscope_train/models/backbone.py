"""A timm network as a feature extractor."""

from collections import OrderedDict
from collections.abc import Callable
from typing import Any, cast

import timm
import torch
from torch import Tensor, nn

from funduscope.errors import FunduscopeError, one_line
from funduscope_train.recipe import BaseRecipe, RecipeError

_PROBE = 96  # pixels; enough for Inception's unpadded layers


def create_backbone(
    recipe: BaseRecipe, pretrained: bool, cut_after: str | None = None
) -> nn.Module:
    """A module from images to the last feature map, with the recipe's modules frozen."""
    if not timm.is_model(recipe.backbone):
        raise RecipeError(f"backbone: timm has no model named {recipe.backbone}")
    try:
        backbone = timm.create_model(recipe.backbone, pretrained, num_classes=0, global_pool="")
    except (OSError, RuntimeError) as error:
        raise FunduscopeError(
            f"{recipe.backbone}: cannot get its pretrained weights ({one_line(error)}); "
            "connect to the internet once, or pass --set pretrained=false"
        ) from error
    modules = dict(backbone.named_children())
    for name in recipe.freeze:
        if name not in modules:
            raise RecipeError(f"freeze: {recipe.backbone} has no {name}, only {', '.join(modules)}")
        modules[name].requires_grad_(False)
    return _Stages(backbone, cut_after) if cut_after else _as_feature_map(backbone, recipe.backbone)


def _as_feature_map(backbone: Any, name: str) -> nn.Module:
    """Most of timm's networks end at their last feature map once they have no classifier."""
    used: set[str] = set()
    hooks = [
        module.register_forward_pre_hook(lambda *_, child=child: used.add(child))
        for child, branch in backbone.named_children()
        for module in branch.modules()
    ]
    features = _output_shape(backbone.eval().forward_features)
    for hook in hooks:
        hook.remove()
    if len(features) != 4 or features[1] != channels_of(backbone):
        raise RecipeError(f"backbone: {name} is not a convolutional network that takes any size")
    whole: nn.Module = (
        backbone if _output_shape(backbone) == features else _Headless(backbone, used)
    )
    return whole.train()


def _output_shape(forward: Callable[[Tensor], Tensor]) -> tuple[int, ...]:
    try:
        with torch.no_grad():
            return tuple(forward(torch.zeros(1, 3, _PROBE, _PROBE)).shape)
    except (AssertionError, RuntimeError):
        return ()


class _Headless(nn.Module):
    """A network without the layers that follow its last feature map, such as MobileNet's."""

    def __init__(self, backbone: Any, used: set[str]) -> None:
        super().__init__()
        for child, branch in list(backbone.named_children()):
            if child not in used and any(True for _ in branch.parameters()):
                setattr(backbone, child, nn.Identity())
        self.inner, self.num_features = backbone, channels_of(backbone)

    def forward(self, images: Tensor) -> Tensor:
        return cast(Tensor, self.inner.forward_features(images))


class _Stages(nn.Sequential):
    """A backbone's modules up to the end of one stage."""

    def __init__(self, backbone: nn.Module, last: str) -> None:
        modules = list(backbone.named_children())
        names = [name for name, _ in modules]
        stages = cast(list[dict[str, Any]], getattr(backbone, "feature_info", []))
        channels = {
            stage["module"]: stage["num_chs"] for stage in stages if stage["module"] in names
        }
        if last not in channels:
            raise RecipeError(
                f"cut_after: the backbone's stages are {', '.join(channels) or 'nested'}"
            )
        super().__init__(OrderedDict(modules[: names.index(last) + 1]))
        self.num_features = channels[last]


def channels_of(backbone: nn.Module) -> int:
    return cast(int, backbone.num_features)


def run_in_own_precision(module: nn.Module, inputs: Tensor) -> Tensor:
    """Run a module that export may have turned to FP16, taking and giving FP32."""
    dtype = next(module.parameters()).dtype
    outputs: Tensor = module(inputs.to(dtype))
    return outputs.float()


def full_precision(like: Tensor) -> torch.autocast:
    """A block that mixed-precision training leaves in FP32."""
    return torch.autocast(like.device.type, enabled=False)
