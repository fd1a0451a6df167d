"""Trained networks whose answers a new one learns from. Each crop is shown to them only once."""

from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors.torch import load, save
from torch import Tensor
from torch.nn import functional as F

from funduscope.system.progress import track
from funduscope.system.storage import cache_dir, sha256, write_atomically
from funduscope_train.data.cache import Sample
from funduscope_train.data.loader import Loader, batches
from funduscope_train.data.sampler import Sampler
from funduscope_train.initial import open_network
from funduscope_train.precision import half_precision
from funduscope_train.recipe import Recipe

_CHUNK = 128  # crops to a cache file, so that labelling goes on from where it was stopped


class TrainedTeacher:
    """Called with samples, it gives the network's outputs for their crops, on the host."""

    def __init__(self, source: str, pupil: Recipe, loader: Loader, device: torch.device) -> None:
        network, recipe = open_network(pupil.task, source)
        weights = {name: value.contiguous() for name, value in network.state_dict().items()}
        self.folder: Path = cache_dir() / "teachers" / sha256(save(weights))[:16]
        self.network, self.size = network.eval().to(device), recipe.size
        self.source, self.pupil, self.loader, self.device = source, pupil, loader, device

    def __call__(self, samples: Sequence[Sample], mirrored: bool = False) -> dict[str, Tensor]:
        chunks = [samples[start : start + _CHUNK] for start in range(0, len(samples), _CHUNK)]
        parts = [
            self._cached(chunk, mirrored)
            for chunk in track(chunks, f"Asking {self.source}", len(chunks))
        ]
        names = self.network.outputs if parts else ()
        return {name: torch.cat([part[name] for part in parts]) for name in names}

    def _cached(self, samples: Sequence[Sample], mirrored: bool) -> dict[str, Tensor]:
        key = sha256(" ".join([str(mirrored), *(str(s.crop) for s in samples)]).encode())
        file = self.folder / f"{key}.safetensors"
        if not file.exists():
            write_atomically(file, save(self._infer(samples, mirrored)))
        return load(file.read_bytes())

    @torch.no_grad()
    def _infer(self, samples: Sequence[Sample], mirrored: bool) -> dict[str, Tensor]:
        plans, results = Sampler(samples, self.pupil.batch_size).evaluation(), []
        half = half_precision(self.device) if self.pupil.mixed_precision else None
        for batch in batches(self.loader, samples, plans, self.pupil.size, self.device):
            images = F.interpolate(batch.images, self.size, mode="bilinear", antialias=True)
            with torch.autocast(self.device.type, half, enabled=half is not None):
                results.append(self.network.infer(images.flip(3) if mirrored else images))
        joined = (torch.cat(each).float().cpu().contiguous() for each in zip(*results, strict=True))
        halved = (output.half() if output.ndim > 2 else output for output in joined)  # the maps
        return dict(zip(self.network.outputs, halved, strict=True))
