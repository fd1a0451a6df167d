"""A timm network as a feature extractor."""

import fnmatch
from collections import OrderedDict
from collections.abc import Callable
from typing import Any, cast

import timm
import torch
from timm.models import is_model_in_modules
from torch import Tensor, nn

from funduscope.errors import FunduscopeError, one_line
from funduscope_train.recipe import BaseRecipe, RecipeError

_PROBE = 96  # pixels; enough for Inception's unpadded layers
_PATCH = 16  # a transformer's patches are resampled to this, so that they tile every crop


def create_backbone(recipe: BaseRecipe, pretrained: bool) -> nn.Module:
    """A module from images to the last feature map, with the recipe's modules frozen."""
    backbone = _from_timm(recipe, pretrained)
    if is_transformer(recipe):
        return _Patches(backbone)
    if recipe.cut_after:
        return _Stages(backbone, recipe.cut_after)
    return _as_feature_map(backbone, recipe.backbone)


def is_transformer(recipe: BaseRecipe) -> bool:
    return bool(is_model_in_modules(recipe.backbone, ["vision_transformer"]))


class Pyramid(nn.Module):
    """A backbone that gives its last four stages' maps, each half as fine as the one before.

    A transformer gives those of its last four blocks, which all have one cell for each patch.
    """

    def __init__(self, recipe: BaseRecipe, pretrained: bool) -> None:
        super().__init__()
        self.inner = cast(Any, _from_timm(recipe, pretrained))
        self.strides = [_PATCH] * 4 if is_transformer(recipe) else [4, 8, 16, 32]
        try:
            self.inner.prune_intermediate_layers(4, prune_norm=True, prune_head=True)
            with torch.no_grad():
                maps = self.eval()(torch.zeros(1, 3, _PROBE, _PROBE))
        except (AssertionError, AttributeError, RuntimeError):
            maps = []
        if [each.shape[-1] for each in maps] != [_PROBE // stride for stride in self.strides]:
            raise RecipeError(f"backbone: {recipe.backbone} has no stages at strides 4 to 32")
        self.channels = [each.shape[1] for each in maps]
        self.num_features = self.channels[-1]
        self.train()

    def forward(self, images: Tensor) -> list[Tensor]:
        return list(self.inner.forward_intermediates(images, indices=4, intermediates_only=True))


def _from_timm(recipe: BaseRecipe, pretrained: bool) -> nn.Module:
    if not timm.is_model(recipe.backbone):
        raise RecipeError(f"backbone: timm has no model named {recipe.backbone}")
    tiling: dict[str, Any] = {
        "img_size": recipe.size,
        "patch_size": _PATCH,
        "dynamic_img_size": True,
    }
    try:
        backbone = timm.create_model(
            recipe.backbone,
            pretrained,
            num_classes=0,
            global_pool="",
            drop_path_rate=recipe.drop_path or None,
            **(tiling if is_transformer(recipe) else {}),
        )
    except (OSError, RuntimeError) as error:
        raise FunduscopeError(
            f"{recipe.backbone}: cannot get its pretrained weights ({one_line(error)}); "
            "connect to the internet once, or pass --set pretrained=false"
        ) from error
    _cut_row(backbone, recipe)
    for name in recipe.freeze:
        for part in _parts(backbone, name, f"freeze: {recipe.backbone}"):
            part.requires_grad_(False)
    return cast(nn.Module, backbone)


def _parts(backbone: nn.Module, pattern: str, setting: str) -> list[nn.Module]:
    """Its modules of this name, such as `layer1`, `stages.0` or `*.conv_dw`."""
    modules = dict(backbone.named_modules())
    if not (names := fnmatch.filter(modules, pattern)):
        broad = (name for name in modules if name and name.count(".") < 2)
        raise RecipeError(f"{setting} has no {pattern}, only {', '.join(broad)}")
    return [modules[name] for name in names]


def _cut_row(backbone: nn.Module, recipe: BaseRecipe) -> None:
    """Drop the blocks that follow `cut_after` in its own row."""
    name, _, block = (recipe.cut_after or "").rpartition(".")
    if recipe.cut_after:
        _parts(backbone, recipe.cut_after, f"cut_after: {recipe.backbone}")
    if name and isinstance(row := backbone.get_submodule(name), nn.Sequential):
        del row[1 + [key for key, _ in row.named_children()].index(block) :]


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


class _Patches(nn.Module):
    """A vision transformer's last tokens, laid out as a feature map."""

    def __init__(self, backbone: Any) -> None:
        super().__init__()
        self.inner, self.num_features = backbone, channels_of(backbone)

    def forward(self, images: Tensor) -> Tensor:
        maps = self.inner.forward_intermediates(images, 1, norm=True, intermediates_only=True)
        return cast(Tensor, maps[0])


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
        modules = OrderedDict(backbone.named_children())
        name, _, block = last.partition(".")
        while next(reversed(modules)) != name:
            modules.popitem()
        if block == "0":  # as released gates name their weights
            modules[name] = modules[name].get_submodule(block)
        super().__init__(modules)
        shape = _output_shape(self.eval())
        if len(shape) != 4:
            raise RecipeError(f"cut_after: {last} gives no feature map; name one of the stages")
        self.num_features = shape[1]
        self.train()


def stride_of(backbone: nn.Module) -> float:
    """How many pixels lie between the cells of its feature map."""
    cells = _output_shape(backbone.eval())[-1]
    backbone.train()
    return _PROBE / cells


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
