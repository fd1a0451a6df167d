"""Which 16-bit format, if any, makes training faster on a device."""

import torch


def half_precision(device: torch.device) -> torch.dtype | None:
    if device.type == "cuda":
        return torch.float16
    # PyTorch's public check also passes processors that only emulate it, at a third of the speed.
    native = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    return torch.bfloat16 if native else None
