"""Hand tensors to a GPU without waiting for it."""

import torch
from torch import Tensor


def send(tensor: Tensor, device: torch.device) -> Tensor:
    """A plain `to`, `torch.tensor(..., device=)` or a list as an index waits for queued work."""
    if tensor.is_cpu and device.type == "cuda":
        tensor = tensor.pin_memory()
    return tensor.to(device, non_blocking=device.type != "cpu")


def rows(values: Tensor, chosen: Tensor) -> Tensor:
    """`values[chosen]` for a mask on the host. One on the GPU would be waited for, to count it."""
    return values[send(chosen.nonzero()[:, 0], values.device)]
