"""Updating a task's weights: optimiser, schedule, loss scaling and the weights' running average."""

import copy
import math
from collections.abc import Mapping

import torch
from torch import Tensor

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


class Updater:
    def __init__(self, task: Task, settings: Optimiser, scale_loss: bool) -> None:
        self.task = task
        self.settings = settings
        # The weights that are validated and shipped.
        self.averaged = copy.deepcopy(task).requires_grad_(False) if settings.average else task
        self.steps = 0
        self.scaler = torch.amp.GradScaler(enabled=scale_loss)
        weights = [weight for weight in task.parameters() if weight.requires_grad]
        kind = {"adamw": torch.optim.AdamW, "adam": torch.optim.Adam, "sgd": torch.optim.SGD}
        extra = {"momentum": settings.momentum} if settings.name == "sgd" else {}
        self.optimiser: torch.optim.Optimizer = kind[settings.name](
            weights, lr=settings.learning_rate, weight_decay=settings.weight_decay, **extra
        )

    def update(self, loss: Tensor, factor: float) -> None:
        for group in self.optimiser.param_groups:
            group["lr"] = self.settings.learning_rate * factor
        self.optimiser.zero_grad()
        torch.autograd.backward(self.scaler.scale(loss))
        self.scaler.step(self.optimiser)
        self.scaler.update()
        self.steps += 1
        if self.averaged is not self.task:
            # The decay starts low, or a short run would mostly keep its initial weights.
            decay = min(self.settings.average, self.steps / (self.steps + 9))
            current = self.task.state_dict()
            for name, average in self.averaged.state_dict().items():
                if average.is_floating_point():
                    average.lerp_(current[name], 1 - decay)

    def state(self) -> dict[str, Tensor]:
        tensors = prefixed("task", self.task.state_dict())
        if self.averaged is not self.task:
            tensors |= prefixed("averaged", self.averaged.state_dict())
        for index, moments in self.optimiser.state_dict()["state"].items():
            tensors |= prefixed(f"optimiser/{index}", moments)
        scaler = {name: torch.tensor(value) for name, value in self.scaler.state_dict().items()}
        return tensors | prefixed("scaler", scaler) | {"steps": torch.tensor(self.steps)}

    def restore(self, tensors: Mapping[str, Tensor]) -> None:
        self.task.load_state_dict(section("task", tensors))
        if self.averaged is not self.task:
            self.averaged.load_state_dict(section("averaged", tensors))
        state = self.optimiser.state_dict()
        moments = {
            i: section(f"optimiser/{i}", tensors) for i in state["param_groups"][0]["params"]
        }
        state["state"] = {index: moment for index, moment in moments.items() if moment}
        self.optimiser.load_state_dict(state)
        if scaler := section("scaler", tensors):
            self.scaler.load_state_dict({name: value.item() for name, value in scaler.items()})
        self.steps = int(tensors["steps"])
