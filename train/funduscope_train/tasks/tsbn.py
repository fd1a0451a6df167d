"""Retinopathy grading, trained on both eyes at once."""

import logging
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from funduscope.arrays import Floats
from funduscope.clinical import REFERABLE, Grade
from funduscope.evaluation.labels import Framing, Row
from funduscope.evaluation.metrics import Metrics, grading_metrics
from funduscope.splits import Split
from funduscope_train.data.artefacts import add_artefacts
from funduscope_train.data.cache import Cropper, FieldCropper, Sample
from funduscope_train.data.faults import uniform
from funduscope_train.data.lesions import LesionBank
from funduscope_train.data.loader import Batch
from funduscope_train.data.outlines import warped_outlines
from funduscope_train.losses import tsbn
from funduscope_train.models.backbone import channels_of, full_precision
from funduscope_train.models.biranet import BiraNet
from funduscope_train.models.grader import Grader
from funduscope_train.recipe import GradingRecipe
from funduscope_train.tasks.base import Step, Task, with_score

log = logging.getLogger("funduscope.train")

_UNGRADED = -1  # a photograph that has only a lesion mask


def _grades(samples: Sequence[Sample]) -> list[int]:
    return [_UNGRADED if s.row.dr_grade is None else int(s.row.dr_grade) for s in samples]


class Tsbn(Task):
    labels = ("dr_grade",)
    pair_eyes = True
    network: Grader
    class_weights: Tensor

    def __init__(self, recipe: GradingRecipe, pretrained: bool) -> None:
        super().__init__()
        self.recipe = recipe
        self.network = (BiraNet if recipe.head == "biranet" else Grader)(recipe, pretrained)
        self.register_buffer("class_weights", torch.ones(len(Grade)))
        self.bank = LesionBank([])
        self.lesion_head = (
            nn.Conv2d(channels_of(self.network.backbone), 1, 1) if recipe.lesions.weight else None
        )

    def wants(self, row: Row) -> bool:
        outlined = self.recipe.lesions.used and bool(row.lesion_mask) and row.split is Split.TRAIN
        return (row.dr_grade is not None or outlined) and row.framing is Framing.FIELD

    def cropper(self) -> Cropper:
        return FieldCropper(self.recipe.size, self.recipe.lesions.used)

    def prepare(self, samples: Sequence[Sample]) -> None:
        grades, power = torch.tensor(_grades(samples)), self.recipe.loss.class_weight_power
        self.class_weights.copy_(tsbn.class_weights(grades[grades >= 0], len(Grade), power))
        if self.recipe.lesions.graft:
            self.bank = LesionBank(samples)
            if not self.bank.usable:
                log.warning("No training row has a lesion_mask, so no lesions are grafted")

    def step(self, batch: Batch, progress: float) -> Step:
        """Eq. 3. An image with no fellow eye adds nothing to the contrastive term."""
        settings = self.recipe.loss
        given = torch.tensor(_grades(batch.samples), device=batch.images.device)
        with full_precision(given):
            images, grades, outlines, outlined = self._vary(batch, given)
        feature_map = self.network.feature_map(images)
        with full_precision(given):
            logits, features = self.network.classify(feature_map)
            # Raw features lie far beyond the margin of 2; unit-length ones can never reach it.
            scaled = settings.feature_length * F.normalize(features, dim=1)
            compared = {"scaled": scaled, "features": features, "logits": logits}[settings.distance]
            graded = grades != _UNGRADED
            left, right = batch.pairs[graded[batch.pairs].all(dim=1)].unbind(dim=1)
            distance = tsbn.pair_distance(compared[left], compared[right])
            gap = grades[left] - grades[right]
            contrastive = tsbn.contrastive_grading_loss(distance, gap, settings.margin)
            entropy, squared = self._grade_losses(logits[graded], grades[graded])
            loss = settings.contrastive * contrastive + entropy + settings.mse * squared
            logged = {
                "cross_entropy": entropy,
                "contrastive": contrastive,
                "d_equal": distance[gap == 0],
                "d_unequal": distance[gap != 0],
            }
            if self.lesion_head:
                found = self.lesion_head(feature_map[outlined])
                logged["lesions"] = tsbn.lesion_losses(found, outlines[outlined])
                loss = loss + self.recipe.lesions.weight * logged["lesions"].sum() / len(images)
        return Step(loss, logged)

    def _grade_losses(self, logits: Tensor, grades: Tensor) -> tuple[Tensor, Tensor]:
        if not len(grades):
            return logits.sum(), logits.sum()
        scale = tsbn.grading_weights(logits, grades) if self.recipe.loss.grading else None
        entropy = tsbn.weighted_cross_entropy(logits, grades, self.class_weights, scale)
        return entropy, tsbn.expected_grade_error(logits, grades)

    def _vary(self, batch: Batch, given: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Images and grades after grafting, the lesions' outlines, and which outlines are known."""
        images, grades = batch.images.clone(), given.clone()
        outlines, outlined = torch.zeros_like(images[:, :1]), given == Grade(0)
        marked, maps = warped_outlines(batch)
        outlines[marked], outlined[marked] = maps, True
        for i, grade in enumerate(given.tolist()):
            if grade == 0 and self.bank.usable and uniform(0, 1) < self.recipe.lesions.graft:
                grafted, outline = self.bank.graft(images[i])
                if outline.any():
                    images[i], outlines[i, 0], grades[i] = grafted, outline, int(REFERABLE)
            if self.recipe.artefacts:
                images[i] = add_artefacts(images[i], self.recipe.artefacts)
                outlines[i] *= images[i].amax(0) > 0
        return images, grades, outlines, outlined

    def measure(self, samples: Sequence[Sample], outputs: Mapping[str, Floats]) -> Metrics:
        figures = grading_metrics(_grades(samples), outputs["probabilities"])
        return with_score(figures, *self.recipe.select_by)
