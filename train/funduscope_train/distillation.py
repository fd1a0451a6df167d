"""Trained networks whose answers a new one learns from."""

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
from funduscope_train.models.backbone import channels_of
from funduscope_train.precision import half_precision
from funduscope_train.recipe import Recipe

_CHUNK = 128  # crops to a cache file, so that labelling goes on from where it was stopped


class TrainedTeacher:
    """A `Labeller` that keeps its answers to plain crops, so that each is shown to it once."""

    def __init__(self, source: str, pupil: Recipe, loader: Loader, device: torch.device) -> None:
        network, recipe = open_network(pupil.task, source)
        weights = {name: value.contiguous() for name, value in network.state_dict().items()}
        self.folder: Path = cache_dir() / "teachers" / sha256(save(weights))[:16]
        self.network = network.eval().to(device).to(memory_format=torch.channels_last)
        self.size, self.channels = recipe.size, channels_of(network.backbone)
        self.half = half_precision(device) if pupil.mixed_precision else None
        if self.half == torch.float16:  # as it is exported, which is faster than autocast
            for backbone in network.backbones:
                backbone.half()
        self.source, self.pupil, self.loader, self.device = source, pupil, loader, device

    def __call__(self, samples: Sequence[Sample], mirrored: bool = False) -> dict[str, Tensor]:
        chunks = [samples[start : start + _CHUNK] for start in range(0, len(samples), _CHUNK)]
        parts = [
            self._cached(chunk, mirrored)
            for chunk in track(chunks, f"Asking {self.source}", len(chunks))
        ]
        names = self.network.outputs if parts else ()
        return {name: torch.cat([part[name] for part in parts]) for name in names}

    @torch.no_grad()
    def read(self, images: Tensor) -> tuple[dict[str, Tensor], Tensor]:
        if (scale := images.shape[-1] / self.size) != 1:
            images = F.interpolate(images, self.size, mode="bilinear", antialias=True)
        maps: list[Tensor] = []
        with (
            self.network.backbone.register_forward_hook(
                lambda _, __, made: maps.append(made[-1] if isinstance(made, list) else made)
            ),
            torch.autocast(self.device.type, self.half, enabled=self.half == torch.bfloat16),
        ):
            found = self.network.infer(images)
        outputs = {n: each.float() for n, each in zip(self.network.outputs, found, strict=True)}
        if "lesions" in outputs and scale != 1:  # to the pupil's cells
            cells = round(scale * outputs["lesions"].shape[-1])
            outputs["lesions"] = F.interpolate(outputs["lesions"], cells, mode="area")
        features = maps[0][: len(images)].float()  # a disc network adds the mirror images
        return outputs, features

    def _cached(self, samples: Sequence[Sample], mirrored: bool) -> dict[str, Tensor]:
        key = sha256(" ".join([str(mirrored), *(str(s.crop) for s in samples)]).encode())
        file = self.folder / f"{key}.safetensors"
        if not file.exists():
            write_atomically(file, save(self._infer(samples, mirrored)))
        return load(file.read_bytes())

    def _infer(self, samples: Sequence[Sample], mirrored: bool) -> dict[str, Tensor]:
        plans, results = Sampler(samples, self.pupil.batch_size).evaluation(), []
        for batch in batches(self.loader, samples, plans, self.pupil.size, self.device):
            outputs, _ = self.read(batch.images.flip(3) if mirrored else batch.images)
            results.append(outputs.values())
        joined = (torch.cat(each).cpu().contiguous() for each in zip(*results, strict=True))
        halved = (output.half() if output.ndim > 2 else output for output in joined)  # the maps
        return dict(zip(self.network.outputs, halved, strict=True))
