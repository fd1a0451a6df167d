"""The check that a faster form of a network passes before it is first used on a machine."""

import numpy as np

from funduscope.arrays import Pixels
from funduscope.backends.cpu import CpuSession
from funduscope.backends.session import Session, disagreement
from funduscope.bundle import Graph
from funduscope.errors import BackendError
from funduscope.manifest import GlaucomaModel
from funduscope.photo.crop import crop_field
from funduscope.photo.retina import load_retina
from funduscope.sample import SAMPLE_DISC, sample_photo


class DisagreementError(BackendError):
    """A session that ran, but did not give the CPU's answers."""


def probes_for(graph: Graph) -> Pixels:
    """Four variations on the sample photograph."""
    size, model = graph.model.input_size, graph.model
    retina = load_retina(sample_photo(), size)
    if isinstance(model, GlaucomaModel):
        x, y, radius = SAMPLE_DISC
        crop = crop_field(
            retina.picture.pixels, retina.field, size, (x, y), radius * model.crop_radii
        )
    else:
        crop = retina.crop(size)
    spotted = crop.copy()  # dark specks take the networks far from their answer for a healthy eye
    for left, top in np.random.default_rng(0).integers(size // 5, size * 4 // 5, (40, 2)):
        speck = spotted[top : top + size // 100 + 1, left : left + size // 100 + 1]
        speck -= speck // 5  # as dark as a haemorrhage
    return np.stack([crop, spotted, crop[:, ::-1] // 2, spotted[::-1]])


def compare_with_fp32(graph: Graph, session: Session, name: str, tolerance: float) -> None:
    """Raise, calling the session by `name`, if it strays further than `tolerance`."""
    probes = probes_for(graph)
    with CpuSession(graph) as cpu:
        expected = cpu.run(probes)
    # Each batch size gets new input after its first, which exposes a stale CUDA graph.
    for count in range(1, len(probes) + 1):
        for chosen in (np.arange(count), len(probes) - 1 - np.arange(count)):
            wanted = {output: values[chosen] for output, values in expected.items()}
            difference = disagreement(wanted, session.run(probes[chosen]))
            if not difference <= tolerance:
                raise DisagreementError(
                    f"the {graph.task} {name} is refused: it differs from the CPU's FP32 by "
                    f"{difference:.3f}, and the limit is {tolerance}"
                )
