"""Train the gate from whichever of its labels each data set has."""

import logging
from collections.abc import Mapping, Sequence
from concurrent.futures import Future

import torch
from torch import Tensor
from torch.nn import functional as F

from funduscope.clinical import Eye
from funduscope.datasets.labels import Framing, Row
from funduscope.evaluation.gate_metrics import GateCase, gate_metrics
from funduscope.evaluation.metrics import Metrics
from funduscope.gate.reading import DISC_TO_FOVEA, Reading, read_outputs
from funduscope.system.arrays import Floats
from funduscope_train.data.cache import Cropper, FieldCropper, Sample
from funduscope_train.data.gate.faults import grid
from funduscope_train.data.loader import Batch
from funduscope_train.data.seeded_threads import start_each
from funduscope_train.data.transfer import send
from funduscope_train.models.gate import RATINGS, Gate
from funduscope_train.recipe import GateRecipe
from funduscope_train.tasks.base import Labeller, Predictor, Step, Task, with_score
from funduscope_train.tasks.gate_examples import UNKNOWN, Example, make_example

log = logging.getLogger("funduscope.train")

_SPREAD = 0.08  # of a landmark's heatmap, in field radii: half a disc radius
_SURE = 0.3  # a heatmap peak that the gate may learn from


class GateTask(Task):
    labels = ("eye", "disc_x", "good_quality", "quality_score", "diagnosis", *RATINGS)
    points: Tensor  # (samples, 2, 2): each training crop's disc and fovea, NaN where unknown

    def __init__(self, recipe: GateRecipe, pretrained: bool) -> None:
        super().__init__()
        self.recipe = recipe
        self.network = Gate(recipe, pretrained)
        self.samples: Sequence[Sample] = ()
        self.positions: dict[Row, int] = {}
        self._host_points = torch.empty(0, 2, 2)

    def wants(self, row: Row) -> bool:
        labelled = any(getattr(row, name) is not None for name in self.labels)
        return labelled and row.framing is not Framing.DISC

    def cropper(self) -> Cropper:
        return FieldCropper(self.recipe.size)

    def prepare(self, samples: Sequence[Sample]) -> None:
        self.samples = samples
        self.positions = {sample.row: index for index, sample in enumerate(samples)}
        points = [[s.points.get(n, (UNKNOWN, UNKNOWN)) for n in ("disc", "fovea")] for s in samples]
        self._host_points = torch.tensor(points)
        self.register_buffer("points", self._host_points.clone())

    def begin_epoch(self, epoch: int, predict: Predictor) -> None:
        if epoch in self.recipe.self_label_epochs:
            self._mark_landmarks(self.unmarked, predict(self.unmarked))
        self._host_points = self.points.cpu()  # which a checkpoint may have replaced, too

    @property
    def unmarked(self) -> list[Sample]:
        return [s for s in self.samples if not s.points and s.row.framing is Framing.FIELD]

    def learn_from(self, teachers: Sequence[Labeller]) -> None:
        """The first teacher marks landmarks, so that they need not wait for its own marks."""
        self._mark_landmarks(self.unmarked, teachers[0](self.unmarked))

    def _mark_landmarks(self, unmarked: Sequence[Sample], found: Mapping[str, Tensor]) -> None:
        """Mark the landmarks that a gate is sure of in photographs that have none marked.

        Marked positions come from one camera and are all centred on the macula. These
        model-labelled ones carry them over to other cameras and to disc-centred photographs.
        """
        if not unmarked:
            return
        outputs = {name: output.float().numpy() for name, output in found.items()}
        rows = [self.positions[sample.row] for sample in unmarked]
        readings = zip(read_outputs(outputs), unmarked, strict=True)
        self.points[rows] = self.points.new_tensor([_trusted(r, s.row.eye) for r, s in readings])
        discs, foveas = self.points[rows, :, 0].isfinite().sum(dim=0).tolist()
        log.info("Marked %d discs and %d foveas in %d photographs", discs, foveas, len(rows))

    @property
    def makes_examples(self) -> bool:
        return True

    def start_examples(self, batch: Batch) -> Sequence[Future[Example]]:
        images, warps = batch.images.cpu(), batch.warps.cpu()

        def make(i: int) -> Example:
            row = batch.samples[i].row
            points = self._host_points[self.positions[row]]
            return make_example(images[i], row, points, warps[i], self.recipe)

        return start_each(make, len(images))

    def step(self, batch: Batch, progress: float) -> Step:
        examples = [begun.result() for begun in batch.examples or self.start_examples(batch)]
        device = self.device
        images = send(torch.stack([example.image for example in examples]), device)
        output = self.network(images.contiguous(memory_format=torch.channels_last))

        targets = send(torch.stack([example.targets for example in examples]), device)
        logits = torch.cat([output.scores, output.ratings, output.wide], dim=1)
        entropy = F.binary_cross_entropy_with_logits(logits, targets.nan_to_num(), reduction="none")
        scores = (entropy * targets.isfinite()).sum() / len(examples)

        points = send(torch.stack([example.points for example in examples]), device)
        landmarks = heatmap_loss(output.landmarks, points)
        log_radius = send(torch.tensor([example.log_radius for example in examples]), device)
        error = (output.log_radius[:, 0] - log_radius.nan_to_num()).abs() * log_radius.isfinite()
        radius = error.mean()
        return Step(
            scores + landmarks + radius,
            {"scores": scores, "landmarks": landmarks, "radius": radius},
        )

    def measure(self, samples: Sequence[Sample], outputs: Mapping[str, Floats]) -> Metrics:
        figures = gate_metrics(
            [
                GateCase(sample.row, reading, sample.points.get("disc"), sample.points.get("fovea"))
                for sample, reading in zip(samples, read_outputs(outputs), strict=True)
            ]
        )
        return with_score(figures, *figures)


def heatmap_loss(logits: Tensor, points: Tensor) -> Tensor:
    """Cross-entropy of (n, 2, h, w) against a Gaussian at each known point of (n, 2, 2)."""
    x, y = grid(logits)
    known = points[..., 0].isfinite()
    centre_x, centre_y = points.nan_to_num()[..., None, None].unbind(dim=2)
    targets = torch.exp(-((x - centre_x) ** 2 + (y - centre_y) ** 2) / (2 * _SPREAD**2))
    entropy = F.binary_cross_entropy_with_logits(logits, targets, reduction="none").mean((2, 3))
    return 60 * (entropy * known).sum() / known.sum().clamp(min=4)  # a peak fills 1% of a map


def _trusted(reading: Reading, eye: Eye | None) -> list[tuple[float, float]]:
    """The disc and the fovea, each only if the gate is sure and the anatomy makes sense."""
    disc, fovea, unknown = reading.disc, reading.fovea, (UNKNOWN, UNKNOWN)
    if disc.confidence < _SURE:
        return [unknown, unknown]
    expected = DISC_TO_FOVEA * reading.disc_radius
    across = (disc.x - fovea.x) * (1 if (eye or reading.side) is Eye.RIGHT else -1)
    plausible = 0.7 * expected < across < 1.3 * expected and abs(disc.y - fovea.y) < 0.4 * across
    return [
        (disc.x, disc.y),
        (fovea.x, fovea.y) if plausible and fovea.confidence > _SURE / 2 else unknown,
    ]
