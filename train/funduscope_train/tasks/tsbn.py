"""Retinopathy grading, trained on both eyes at once."""

import logging
from collections.abc import Mapping, Sequence
from concurrent.futures import Future

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from funduscope.clinical import Grade
from funduscope.datasets.labels import Framing, Row
from funduscope.datasets.splits import Split
from funduscope.evaluation.metrics import Metrics, auc_within, grading_metrics
from funduscope.system.arrays import Floats
from funduscope_train.data.augment.lesions import LesionBank
from funduscope_train.data.cache import Cropper, FieldCropper, Sample
from funduscope_train.data.loader import Batch
from funduscope_train.data.patient_rotation import epoch_shares
from funduscope_train.data.transfer import rows, send
from funduscope_train.losses import tsbn
from funduscope_train.models.backbone import channels_of, full_precision
from funduscope_train.models.biranet import BiraNet
from funduscope_train.models.grader import Grader
from funduscope_train.recipe import GradingRecipe
from funduscope_train.tasks.base import Step, Task, with_score
from funduscope_train.tasks.tsbn_examples import (
    UNGRADED,
    Altered,
    ExampleMaker,
    Examples,
    grades_of,
)

log = logging.getLogger("funduscope.train")


# BiRA-Net's factor is about 1/13 for a right answer, so the contrastive term would lead.
_GRADING_SCALE = 13


class Tsbn(Task):
    labels: tuple[str, ...] = ("dr_grade",)
    pair_eyes = True
    network: Grader
    class_weights: Tensor

    def __init__(self, recipe: GradingRecipe, pretrained: bool) -> None:
        super().__init__()
        self.recipe = recipe
        self.labels = (*Tsbn.labels, *recipe.findings)
        self.network = (BiraNet if recipe.head == "biranet" else Grader)(recipe, pretrained)
        self.register_buffer("class_weights", torch.ones(len(Grade)))
        self.examples = ExampleMaker(recipe, [], np.empty(0))
        self.lesion_head = (
            nn.Conv2d(channels_of(self.network.backbone), 1, 1) if recipe.lesions.weight else None
        )
        if self.lesion_head:  # or its noise would scramble a backbone that starts from `init`
            nn.init.zeros_(self.lesion_head.weight)

    @property
    def bank(self) -> LesionBank:
        return self.examples.bank

    def wants(self, row: Row) -> bool:
        outlined = self.recipe.lesions.used and bool(row.lesion_mask) and row.split is Split.TRAIN
        labelled = any(row.label(name) is not None for name in self.labels)
        return (labelled or outlined) and row.framing is Framing.FIELD

    def cropper(self) -> Cropper:
        return FieldCropper(self.recipe.size, self.recipe.lesions.used)

    def prepare(self, samples: Sequence[Sample]) -> None:
        shares = epoch_shares(samples, self.recipe.sampling, self.labels)
        self.examples = ExampleMaker(self.recipe, samples, shares)
        power = self.recipe.loss.class_weight_power
        self.class_weights.copy_(tsbn.weights_of_counts(self.examples.grade_counts, power))
        if self.recipe.lesions.graft and not self.bank.usable:
            log.warning("No training row has a lesion_mask, so no lesions are grafted")

    @property
    def makes_examples(self) -> bool:
        return self.examples.alters

    def start_examples(self, batch: Batch) -> Sequence[Future[Altered]]:
        return self.examples.start(batch)

    def step(self, batch: Batch, progress: float) -> Step:
        """Eq. 3. An image with no fellow eye adds nothing to the contrastive term."""
        settings, device = self.recipe.loss, self.device
        with full_precision(batch.images):
            examples = self.examples(batch)
        grades = send(examples.grades, device)
        images = send(examples.images, device)
        feature_map, coarse = self.network.feature_map(images), self.network.coarse_map(images)
        with full_precision(feature_map):
            inputs = self.network.head_inputs(feature_map, coarse)
            odds = {name: self.network.log_odds(name, inputs) for name in self.network.findings}
            logits, features = self.network.classify(feature_map)
            # Raw features lie far beyond the margin of 2; unit-length ones can never reach it.
            scaled = settings.feature_length * F.normalize(features, dim=1)
            compared = {"scaled": scaled, "features": features, "logits": logits}[settings.distance]
            graded, pairs = examples.grades != UNGRADED, _comparable(batch.pairs.cpu(), examples)
            equal = examples.grades[pairs[:, 0]] == examples.grades[pairs[:, 1]]
            left, right = send(pairs, device).unbind(dim=1)
            distance = tsbn.pair_distance(compared[left], compared[right])
            gap = grades[left] - grades[right]
            contrastive = tsbn.contrastive_grading_loss(distance, gap, settings.margin)
            entropy, squared = self._grade_losses(rows(logits, graded), rows(grades, graded))
            loss = settings.contrastive * contrastive + entropy + settings.mse * squared
            logged = {
                "cross_entropy": entropy,
                "contrastive": contrastive,
                "d_equal": rows(distance, equal),
                "d_unequal": rows(distance, ~equal),
            }
            if self.lesion_head:
                found = self.lesion_head(rows(feature_map, examples.outlined))
                outlines = send(examples.outlines[examples.outlined], device)
                logged["lesions"] = tsbn.lesion_losses(found, outlines)
                loss = loss + self.recipe.lesions.weight * logged["lesions"].sum() / len(grades)
            for name, log_odds in odds.items():
                logged[name] = F.binary_cross_entropy_with_logits(
                    log_odds[:, 0],
                    send(examples.present[name], device),
                    send(examples.weights[name], device),
                )
                loss = loss + self.recipe.findings[name].weight * logged[name]
        return Step(loss, logged)

    def _grade_losses(self, logits: Tensor, grades: Tensor) -> tuple[Tensor, Tensor]:
        if not len(grades):
            return logits.sum(), logits.sum()
        scale = None
        if self.recipe.loss.grading:
            scale = _GRADING_SCALE * tsbn.grading_weights(logits, grades)
        entropy = tsbn.weighted_cross_entropy(logits, grades, self.class_weights, scale)
        return entropy, tsbn.expected_grade_error(logits, grades)

    def measure(self, samples: Sequence[Sample], outputs: Mapping[str, Floats]) -> Metrics:
        return grader_figures(self.recipe, samples, outputs)


def grader_figures(
    recipe: GradingRecipe, samples: Sequence[Sample], outputs: Mapping[str, Floats]
) -> Metrics:
    grades = np.array(grades_of(samples))
    graded = grades != UNGRADED
    figures = grading_metrics(grades[graded].tolist(), outputs["probabilities"][graded])
    for name in recipe.findings:
        labelled = [i for i, s in enumerate(samples) if s.row.label(name) is not None]
        figures[f"{name}_auc"] = auc_within(
            [str(samples[i].row.folder) for i in labelled],
            [samples[i].row.label(name) == 1 for i in labelled],
            outputs[f"{name}_probabilities"][labelled, 1],
        )
    findings = (f"{name}_auc" for name in recipe.findings)
    return with_score(figures, *recipe.select_by, *findings)


def _comparable(pairs: Tensor, examples: Examples) -> Tensor:
    """Pairs of graded eyes. Two that differ in another finding must not be drawn together."""
    kept = (examples.grades != UNGRADED)[pairs].all(dim=1)
    for present in examples.present.values():
        kept &= present[pairs[:, 0]] == present[pairs[:, 1]]
    return pairs[kept]
