"""Train an ordinal grader on both eyes at once, from labels, lesion masks and teachers."""

import math
from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from funduscope.datasets.labels import Framing, Row
from funduscope.datasets.splits import Split
from funduscope.evaluation.metrics import Metrics, auc_within
from funduscope.system.arrays import Floats
from funduscope_train.data.augment.other_cameras import as_other_cameras
from funduscope_train.data.cache import Cropper, FieldCropper, Sample
from funduscope_train.data.diagnoses import NAMED, grade_range, named
from funduscope_train.data.loader import Batch
from funduscope_train.data.outlines import warped, warped_outlines
from funduscope_train.data.patient_rotation import epoch_shares
from funduscope_train.data.transfer import rows, send
from funduscope_train.losses import outlines, tsbn
from funduscope_train.losses.distillation import (
    HINT_WEIGHT,
    LABEL_WEIGHT,
    joint_log_odds,
    taught_losses,
)
from funduscope_train.models.backbone import channels_of, full_precision
from funduscope_train.models.ordinal import STEPS, Answers, OrdinalGrader, step_log_odds
from funduscope_train.recipe import GradingRecipe
from funduscope_train.tasks.base import Labeller, Step, Task
from funduscope_train.tasks.live_teaching import LiveTeaching
from funduscope_train.tasks.tsbn import grader_figures

_STEP_WEIGHTS = (0.8, 1.5, 0.8, 0.7)  # "referable" matters most
_NAME_WEIGHT = 0.4
_SMOOTHING = 0.01  # graders disagree, so no label is taken for certain
_LARGEST_ODDS = 2.5  # of a data set's own, in logs
_HEALTHY_WEIGHT = 0.3  # of a healthy eye's empty mask, beside a drawn one
_CELLS_WEIGHT, _TAUGHT_CELLS_WEIGHT = 8.0, 30.0  # beside Dice's loss, and beside the answers'


class OrdinalTsbn(Task):
    pair_eyes = True
    network: OrdinalGrader
    importance: Tensor

    def __init__(self, recipe: GradingRecipe, pretrained: bool) -> None:
        super().__init__()
        self.recipe, self.labels = recipe, ("dr_grade", *recipe.findings)
        self.network = OrdinalGrader(recipe, pretrained)
        if recipe.lesions.alone:
            for part in (self.network.backbone, self.network.hidden, self.network.head):
                part.requires_grad_(False)
        own = (finding.weight for finding in recipe.findings.values())
        importance = torch.tensor([*_STEP_WEIGHTS, *own, *[_NAME_WEIGHT] * len(NAMED)])
        self.register_buffer("importance", importance, persistent=False)
        self.samples: Sequence[Sample] = ()
        self.positions: dict[Row, int] = {}
        # On the host, with a row for each training sample and a column for each question.
        self.truth = self.weights = self.set_odds = torch.empty(0, len(importance))
        self.taught: Tensor | None = None
        self.taught_lesions: Tensor | None = None
        self.live: LiveTeaching | None = None

    def train(self, mode: bool = True) -> Self:
        """Batch norm's running figures would change the answers of a backbone that is held."""
        super().train(mode)
        self.network.backbone.train(mode and not self.recipe.lesions.alone)
        return self

    def wants(self, row: Row) -> bool:
        if row.framing is not Framing.FIELD:
            return False
        if self.recipe.lesions.alone and row.split is Split.TRAIN:  # healthy eyes have no lesion
            healthy = row.dr_grade == 0 and not any(row.label(name) for name in self.labels)
            return row.lesion_mask is not None or healthy
        if any(row.label(name) is not None for name in self.labels):
            return True
        teaches = self.recipe.teachers or row.lesion_mask or any(w for _, w in self.answers(row))
        return row.split is Split.TRAIN and bool(teaches)

    def cropper(self) -> Cropper:
        return FieldCropper(self.recipe.size, lesions=True)

    def answers(self, row: Row) -> list[tuple[bool, float]]:
        """Each question's answer and its weight, which is 0 where the row does not say."""
        low, high = grade_range(row)
        answers = [(low >= k, float(low >= k or high < k)) for k in range(1, STEPS + 1)]
        for name, settings in self.recipe.findings.items():
            given, presumed = row.label(name), settings.presumed_absent(high)
            answers.append(
                (bool(given), settings.presumed_weight * presumed if given is None else 1)
            )
        names = (named(row, disease) for disease in NAMED)
        return answers + [(bool(answer), float(answer is not None)) for answer in names]

    def prepare(self, samples: Sequence[Sample]) -> None:
        """A data set's own odds are added while it trains, so that its camera tells nothing."""
        self.samples, self.positions = samples, {s.row: i for i, s in enumerate(samples)}
        answers = torch.tensor([self.answers(sample.row) for sample in samples], dtype=torch.float)
        self.truth, self.weights = answers.unbind(dim=2)
        shares = torch.tensor(epoch_shares(samples, self.recipe.sampling, self.labels)).float()
        shown, self.set_odds = shares[:, None] * self.weights, torch.zeros_like(self.truth)
        for folder in {sample.row.folder for sample in samples}:
            own = torch.tensor([sample.row.folder == folder for sample in samples])
            yes, no = ((shown * side)[own].sum(dim=0) + 1 for side in (self.truth, 1 - self.truth))
            self.set_odds[own] = (yes / no).log().clamp(-_LARGEST_ODDS, _LARGEST_ODDS)

    def learn_from(self, teachers: Sequence[Labeller]) -> None:
        if self.recipe.live_teachers:
            channels = channels_of(self.network.backbone)
            self.live = LiveTeaching(teachers, self._log_odds_in, self.samples, channels)
            return
        log_odds, maps = [], []
        for teacher in teachers:
            plain, mirrored = teacher(self.samples), teacher(self.samples, mirrored=True)
            log_odds.append((self._log_odds_in(plain) + self._log_odds_in(mirrored)) / 2)
            if "lesions" in plain:
                maps.append((plain["lesions"] + mirrored["lesions"].flip(3)) / 2)
        self.taught = joint_log_odds(log_odds)
        self.taught_lesions = (255 * torch.stack(maps).mean(0)).round().byte() if maps else None

    def _log_odds_in(self, outputs: Mapping[str, Tensor]) -> Tensor:
        """From any grader's outputs, with NaN for the questions that it has no head for."""
        grades = outputs["probabilities"]
        unknown = grades.new_full((len(grades), len(NAMED)), math.nan)
        names = ("probabilities", *(f"{name}_probabilities" for name in self.recipe.findings))
        columns = [step_log_odds(outputs.get(name, unknown[:, :2])) for name in names]
        return torch.cat([*columns, outputs.get("likely", unknown).logit(1e-6)], dim=1)

    def step(self, batch: Batch, progress: float) -> Step:
        with full_precision(batch.images):
            images = as_other_cameras(batch.images, self.recipe.augment.other_cameras)
        answers = self.network(images, self._size_at(progress))
        at = torch.tensor([self.positions[sample.row] for sample in batch.samples])
        with full_precision(images):
            truth, weights, set_odds = (
                send(table[at], self.device) for table in (self.truth, self.weights, self.set_odds)
            )
            entropy = F.binary_cross_entropy_with_logits(
                answers.log_odds + set_odds,
                truth * (1 - 2 * _SMOOTHING) + _SMOOTHING,
                weights * self.importance,
                reduction="none",
            )
            logged = {
                "cross_entropy": entropy.sum(dim=1).mean(),
                "contrastive": self._contrastive(answers.features, batch.pairs.cpu(), at),
                "lesions": self._lesion_loss(answers.lesions, batch, images, at),
            }
            loss = (
                logged["cross_entropy"]
                + self.recipe.loss.contrastive * logged["contrastive"]
                + self.recipe.lesions.weight * logged["lesions"]
            )
            if self.live:
                taught, maps, logged["hint"] = self.live(images, answers.feature_map)
                logged["taught"] = self._taught_loss(answers, taught, maps, images)
                loss = LABEL_WEIGHT * loss + logged["taught"] + HINT_WEIGHT * logged["hint"]
            elif self.taught is not None:
                taught, kept = send(self.taught[at], self.device), self.taught_lesions
                maps = None if kept is None else warped(kept[at], batch.warps, images)
                logged["taught"] = self._taught_loss(answers, taught, maps, images)
                loss = LABEL_WEIGHT * loss + logged["taught"]
        return Step(loss, logged)

    def _size_at(self, progress: float) -> int | None:
        """Each size below the recipe's has an equal part of the run, and its own has two."""
        smaller = range(self.recipe.first_size or self.recipe.size, self.recipe.size, 32)
        stage = int(progress * (len(smaller) + 2))
        return smaller[stage] if stage < len(smaller) else None

    def _contrastive(self, features: Tensor, pairs: Tensor, at: Tensor) -> Tensor:
        """TSBN's Eq. 1, for fellow eyes that each have one grade and differ in nothing else."""
        truth, graded = (
            self.truth[at][pairs],
            self.weights[at][pairs][..., :STEPS].flatten(1).all(1),
        )
        usable = graded & (truth[:, 0, STEPS:] == truth[:, 1, STEPS:]).all(dim=1)
        grades = truth[usable][..., :STEPS].sum(dim=2)
        scaled = self.recipe.loss.feature_length * F.normalize(features, dim=1)
        left, right = send(pairs[usable], self.device).unbind(dim=1)
        distance = tsbn.pair_distance(scaled[left], scaled[right])
        gap = send(grades[:, 0] - grades[:, 1], self.device)
        return tsbn.contrastive_grading_loss(distance, gap, self.recipe.loss.margin)

    def _lesion_loss(self, found: Tensor, batch: Batch, images: Tensor, at: Tensor) -> Tensor:
        healthy = (self.weights[at, 0] > 0) & ~self.truth[at].any(dim=1)
        clear = rows(found, healthy)
        loss = (
            _HEALTHY_WEIGHT * _CELLS_WEIGHT * outlines.cell_losses(clear, 0 * clear.detach()).sum()
        )
        marked, masks = warped_outlines(batch)
        if marked:
            chosen = send(torch.tensor(marked), self.device)
            masks = masks * (images[chosen].amax(dim=1, keepdim=True) > 0)
            targets = outlines.by_colour(batch.images[chosen], masks, found.shape[-1])
            cells = outlines.cell_losses(found[chosen], targets)
            loss = (
                loss + (_CELLS_WEIGHT * cells + outlines.dice_losses(found[chosen], targets)).sum()
            )
        return loss / (len(marked) + len(found) / 2)

    def _taught_loss(
        self, answers: Answers, taught: Tensor, maps: Tensor | None, images: Tensor
    ) -> Tensor:
        losses = taught_losses(answers.log_odds, taught)
        loss = (losses * self.importance).sum(dim=1).mean()
        if maps is None:
            return loss
        cells = answers.lesions.shape[-1]
        maps = F.interpolate(maps, cells, mode="area")
        lit = F.max_pool2d(images, images.shape[-1] // cells).amax(dim=1, keepdim=True) > 0
        return (
            loss + _TAUGHT_CELLS_WEIGHT * outlines.cell_losses(answers.lesions, maps * lit).mean()
        )

    def measure(self, samples: Sequence[Sample], outputs: Mapping[str, Floats]) -> Metrics:
        figures, sets = {}, np.array([str(sample.row.folder) for sample in samples])
        for column, disease in enumerate(NAMED):
            truth = [named(sample.row, disease) for sample in samples]
            known = [i for i, answer in enumerate(truth) if answer is not None]
            figures[f"{disease}_auc"] = auc_within(
                sets[known].tolist(),
                [bool(truth[i]) for i in known],
                outputs["likely"][known, column],
            )
        return figures | grader_figures(self.recipe, samples, outputs)
