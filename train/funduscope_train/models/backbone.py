"""A timm network as a feature extractor."""

from typing import cast

import timm
import torch
from torch import Tensor, nn

from funduscope.errors import FunduscopeError, one_line
from funduscope_train.recipe import BaseRecipe, RecipeError


def create_backbone(recipe: BaseRecipe, pretrained: bool) -> nn.Module:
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
    return backbone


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
