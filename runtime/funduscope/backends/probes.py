"""The check that an engine passes before it is first used on a machine."""

import cv2
import numpy as np

from funduscope.backends.cpu import CpuSession
from funduscope.backends.session import FP16_TOLERANCE, Session, disagreement
from funduscope.bundle import Graph
from funduscope.bundle.manifest import GlaucomaModel
from funduscope.errors import BackendError
from funduscope.photo.crop import crop_field
from funduscope.photo.retina import load_retina
from funduscope.photo.sample import SAMPLE_DISC, sample_photo
from funduscope.system.arrays import Pixels


def probes_for(graph: Graph) -> Pixels:
    """Four variations on the sample photograph. Each head gets one that looks diseased to it."""
    size, model = graph.model.input_size, graph.model
    retina = load_retina(sample_photo(), size)
    if isinstance(model, GlaucomaModel):
        x, y, radius = SAMPLE_DISC
        crop = crop_field(
            retina.picture.pixels, retina.field, size, (x, y), radius * model.crop_radii
        )
        diseased = _cupped(crop, model.crop_radii)
    else:
        crop = retina.crop(size)
        diseased = _spotted(crop)
    last = _with_atrophy(crop) if "other_disease_probabilities" in model.outputs else diseased
    return np.stack([crop, diseased, crop[:, ::-1] // 2, last[::-1]])


def _spotted(crop: Pixels) -> Pixels:
    """Red haemorrhages all over, and yellow exudates round the fovea. Grey spots pass for dust."""
    rng, size = np.random.default_rng(0), len(crop)
    gain = np.ones(crop.shape, np.float32)
    for count, reach, tint in ((40, 0.3, (0.85, 0.55, 0.6)), (30, 0.09, (1.15, 1.7, 1.2))):
        for x, y in size * (0.5 + rng.uniform(-reach, reach, (count, 2))):
            cv2.circle(gain, (int(x), int(y)), int(size * rng.uniform(0.002, 0.009)), tint, -1)
    return np.asarray(np.clip(crop * cv2.GaussianBlur(gain, (0, 0), size / 500), 0, 255), np.uint8)


def _with_atrophy(crop: Pixels) -> Pixels:
    """The retina's own vessels fade and pale tracks wind across it, as atrophy leaves."""
    size = len(crop)
    noise = np.random.default_rng(0).standard_normal((8, 8))
    tracks = np.exp(-16 * cv2.resize(noise, (size, size), interpolation=cv2.INTER_CUBIC) ** 2)
    offsets = np.linspace(-1, 1, size)
    inside = np.hypot(offsets, offsets[:, None])[..., None] < 0.92
    faded = np.where(inside, cv2.GaussianBlur(crop, (0, 0), size / 64), crop)
    return np.asarray(np.clip(faded * (1 + tracks[..., None] * [0.25, 0.5, 0.5]), 0, 255), np.uint8)


def _cupped(crop: Pixels, radii: float) -> Pixels:
    """Pale out to four fifths of the disc's radius."""
    offsets = np.linspace(-radii, radii, len(crop))
    pallor = np.clip((0.8 - np.hypot(offsets, offsets[:, None])) / 0.1, 0, 0.8)[..., None]
    return np.asarray(crop + pallor * (crop.max(axis=(0, 1)) - crop), np.uint8)


def compare_with_cpu(graph: Graph, session: Session) -> None:
    """Raise if the session strays further from it than FP16 should."""
    probes = probes_for(graph)
    with CpuSession(graph) as cpu:
        expected = cpu.run(probes)
    order = list(range(len(probes)))
    # Each batch size gets new input after its first, which exposes a stale CUDA graph.
    for chosen in (each[: 1 + last] for last in order for each in (order, order[::-1])):
        wanted = {output: values[chosen] for output, values in expected.items()}
        difference = disagreement(wanted, session.run(probes[chosen]))
        if not difference <= FP16_TOLERANCE:
            raise BackendError(
                f"the {graph.task} engine is refused: it differs from the CPU's FP32 by "
                f"{difference:.3f}, and the limit is {FP16_TOLERANCE}"
            )
