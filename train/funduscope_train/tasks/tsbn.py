"""Retinopathy grading, trained on both eyes at once."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from funduscope.arrays import Floats
from funduscope.clinical import Grade
from funduscope.evaluation.labels import Framing, Row
from funduscope.evaluation.metrics import Metrics, grading_metrics
from funduscope_train.data.cache import Cropper, FieldCropper, Sample
from funduscope_train.data.loader import Batch
from funduscope_train.losses import tsbn
from funduscope_train.models.backbone import full_precision
from funduscope_train.models.grader import Grader
from funduscope_train.recipe import GradingRecipe
from funduscope_train.tasks.base import Step, Task, with_score


def _grades(samples: Sequence[Sample]) -> list[int]:
    return [int(sample.row.dr_grade) for sample in samples if sample.row.dr_grade is not None]


class Tsbn(Task):
    labels = ("dr_grade",)
    pair_eyes = True
    class_weights: Tensor

    def __init__(self, recipe: GradingRecipe, pretrained: bool) -> None:
        super().__init__()
        self.recipe = recipe
        self.network = Grader(recipe, pretrained)
        self.register_buffer("class_weights", torch.ones(len(Grade)))

    def wants(self, row: Row) -> bool:
        return row.dr_grade is not None and row.framing is Framing.FIELD

    def cropper(self) -> Cropper:
        return FieldCropper(self.recipe.size)

    def prepare(self, samples: Sequence[Sample]) -> None:
        grades, power = torch.tensor(_grades(samples)), self.recipe.loss.class_weight_power
        self.class_weights.copy_(tsbn.class_weights(grades, len(Grade), power))

    def step(self, batch: Batch, progress: float) -> Step:
        """Eq. 3. An image with no fellow eye adds nothing to the contrastive term."""
        settings = self.recipe.loss
        logits, features = self.network(batch.images)
        grades = torch.tensor(_grades(batch.samples), device=logits.device)
        with full_precision(logits):
            # Raw features lie far beyond the margin of 2; unit-length ones can never reach it.
            scaled = settings.feature_length * F.normalize(features, dim=1)
            compared = {"scaled": scaled, "features": features, "logits": logits}[settings.distance]
            left, right = batch.pairs.unbind(dim=1)
            distance = tsbn.pair_distance(compared[left], compared[right])
            gap = grades[left] - grades[right]
            contrastive = tsbn.contrastive_grading_loss(distance, gap, settings.margin)
            entropy = tsbn.weighted_cross_entropy(logits, grades, self.class_weights)
            squared = tsbn.expected_grade_error(logits, grades)
        return Step(
            settings.contrastive * contrastive + entropy + settings.mse * squared,
            {
                "cross_entropy": entropy,
                "contrastive": contrastive,
                "d_equal": distance[gap == 0],
                "d_unequal": distance[gap != 0],
            },
        )

    def measure(self, samples: Sequence[Sample], outputs: Mapping[str, Floats]) -> Metrics:
        figures = grading_metrics(_grades(samples), outputs["probabilities"])
        return with_score(figures, "referable_auc", "quadratic_kappa")
