"""Updating a task's weights: optimiser, schedule, loss scaling and the weights' running average."""

import copy
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor
from torch.optim.swa_utils import get_ema_multi_avg_fn

from funduscope_train.recipe import Optimiser
from funduscope_train.run import RunRecord, prefixed, section
from funduscope_train.tasks.base import Task

_WARM_UP = 0.06  # of all steps, with the cosine schedule


def rate_factor(settings: Optimiser, progress: float, record: RunRecord) -> float:
    """The learning rate's multiplier. It follows from the history, so resuming needs no state."""
    if settings.schedule == "cosine":
        return min(1.0, 0.05 + progress / _WARM_UP) * (1 + math.cos(math.pi * progress)) / 2
    factor, best, stale = 1.0, -math.inf, 0
    for epoch in record.history if settings.schedule == "plateau" else []:
        score = epoch.validation.get("score")
        if score is None or score > best:
            best, stale = (best if score is None else score), 0
        elif (stale := stale + 1) == settings.patience:
            factor, stale = factor / 10, 0
    return factor


def _rate_factors(names: Sequence[str], settings: Optimiser) -> dict[str, float]:
    """By weight. A pretrained network's early layers have the least to learn."""
    layers = [name for name in names if name.startswith("network.backbone.")]
    depths = {name: round(1 - i / len(layers), 1) for i, name in enumerate(layers, start=1)}
    return {
        name: settings.first_layer_rate ** depths.get(name, 0)
        if "backbone." in name
        else settings.head_rate
        for name in names
    }


class Updater:
    def __init__(self, task: Task, settings: Optimiser, scale_loss: bool) -> None:
        self.task = task
        self.settings = settings
        # The weights that are validated and shipped.
        self.averaged = copy.deepcopy(task).requires_grad_(False) if settings.average else task
        self.steps = 0
        self.scaler = torch.amp.GradScaler(enabled=scale_loss)
        named = {name: weight for name, weight in task.named_parameters() if weight.requires_grad}
        self.weights = list(named.values())
        rates = _rate_factors([name for name, _ in task.named_parameters()], settings)
        groups: dict[tuple[float, bool], list[Tensor]] = defaultdict(list)
        for name, weight in named.items():
            groups[rates[name], weight.ndim > 1].append(weight)
        kind = {"adamw": torch.optim.AdamW, "adam": torch.optim.Adam, "sgd": torch.optim.SGD}
        extra = {"momentum": settings.momentum} if settings.name == "sgd" else {}
        self.optimiser: torch.optim.Optimizer = kind[settings.name](
            [
                {
                    "params": weights,
                    "peak_lr": settings.learning_rate * rate,
                    "weight_decay": settings.weight_decay if decays else 0,  # not norms or biases
                }
                for (rate, decays), weights in groups.items()
            ],
            lr=settings.learning_rate,
            fused=True,
            **extra,
        )

    def update(self, loss: Tensor, factor: float) -> None:
        for group in self.optimiser.param_groups:
            group["lr"] = group["peak_lr"] * factor
        self.optimiser.zero_grad()
        torch.autograd.backward(self.scaler.scale(loss))
        if self.settings.clip:
            self.scaler.unscale_(self.optimiser)
            torch.nn.utils.clip_grad_norm_(self.weights, self.settings.clip)
        self.scaler.step(self.optimiser)
        self.scaler.update()
        self.steps += 1
        if self.averaged is not self.task:
            # The decay starts low, or a short run would mostly keep its initial weights. That and
            # the checkpoint's names rule out AveragedModel.
            decay = min(self.settings.average, self.steps / (self.steps + 9))
            averages, currents = (
                [value for value in each.state_dict().values() if value.is_floating_point()]
                for each in (self.averaged, self.task)
            )
            get_ema_multi_avg_fn(decay)(averages, currents, self.steps)  # type: ignore[no-untyped-call]

    def state(self) -> dict[str, Tensor]:
        tensors = prefixed("task", self.task.state_dict())
        if self.averaged is not self.task:
            tensors |= prefixed("averaged", self.averaged.state_dict())
        for index, weight in enumerate(self.weights):
            tensors |= prefixed(f"optimiser/{index}", self.optimiser.state.get(weight, {}))
        scaler = {name: torch.tensor(value) for name, value in self.scaler.state_dict().items()}
        return tensors | prefixed("scaler", scaler) | {"steps": torch.tensor(self.steps)}

    def restore(self, tensors: Mapping[str, Tensor]) -> None:
        self.task.load_state_dict(section("task", tensors))
        if self.averaged is not self.task:
            self.averaged.load_state_dict(section("averaged", tensors))
        state = self.optimiser.state_dict()
        # A checkpoint numbers the weights in the task's order, and the optimiser by their groups.
        stored = {w: section(f"optimiser/{i}", tensors) for i, w in enumerate(self.weights)}
        grouped = (weight for group in self.optimiser.param_groups for weight in group["params"])
        state["state"] = {i: stored[weight] for i, weight in enumerate(grouped) if stored[weight]}
        self.optimiser.load_state_dict(state)
        for weight, own in self.optimiser.state.items():  # a fused step ignores their strides
            moments = {name: each for name, each in own.items() if each.shape == weight.shape}
            own |= {name: torch.empty_like(weight).copy_(each) for name, each in moments.items()}
        if scaler := section("scaler", tensors):
            self.scaler.load_state_dict({name: value.item() for name, value in scaler.items()})
        self.steps = int(tensors["steps"])
