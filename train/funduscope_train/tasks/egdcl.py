"""Glaucoma, trained with evidence-guided dual-curriculum learning (EGDCL)."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from funduscope.bundle.manifest import RiskCalibration
from funduscope.conditions.base import calibrate_risk
from funduscope.datasets.labels import Row
from funduscope.evaluation.metrics import Metrics, auc_within, binary_metrics, share
from funduscope.system.arrays import Floats
from funduscope_train.data import faults
from funduscope_train.data.cache import Cropper, Sample
from funduscope_train.data.disc_cropper import DiscCropper
from funduscope_train.data.loader import Batch
from funduscope_train.data.outlines import warped_outlines
from funduscope_train.data.transfer import send
from funduscope_train.data.turns import epoch_shares
from funduscope_train.losses import egdcl
from funduscope_train.models.backbone import full_precision
from funduscope_train.models.curricula import EvidenceClassifier, FeatureCurriculum
from funduscope_train.models.student import Student, StudentOutput
from funduscope_train.models.teacher import Teacher
from funduscope_train.recipe import GlaucomaRecipe
from funduscope_train.tasks.base import Step, Task, with_score


def _labels(samples: Sequence[Sample]) -> list[int]:
    return [sample.row.glaucoma for sample in samples if sample.row.glaucoma is not None]


class Egdcl(Task):
    """With both curricula off there is no student, and this is the paper's baseline."""

    labels = ("glaucoma",)
    network: Teacher

    def __init__(self, recipe: GlaucomaRecipe, pretrained: bool) -> None:
        super().__init__()
        self.recipe = recipe
        settings = recipe.curriculum
        self.network = Teacher(recipe, pretrained)
        self.student = Student(recipe, pretrained) if settings.sample or settings.feature else None
        self.evidence_classifier = EvidenceClassifier() if settings.sample else None
        self.feature_curriculum = (
            FeatureCurriculum(self.student.channels) if self.student and settings.feature else None
        )
        self.fixed_weights: dict[tuple[Path, int | None], float] = {}

    def wants(self, row: Row) -> bool:
        return row.glaucoma is not None

    def cropper(self) -> Cropper:
        return DiscCropper(self.recipe.size, self.recipe.crop_radii, self.recipe.gate_bundle)

    def prepare(self, samples: Sequence[Sample]) -> None:
        settings = self.recipe.loss
        by_class = [1.0, 1.0]
        if settings.name == "class_balanced":
            labels = torch.tensor(_labels(samples))
            by_class = egdcl.class_balanced_weights(labels, settings.class_beta).tolist()
        counts: Counter[tuple[Path, int | None]] = Counter()
        shares = epoch_shares(samples, self.recipe.sampling, self.labels)
        for sample, drawn in zip(samples, shares, strict=True):
            counts.update({(sample.row.folder, sample.row.glaucoma): drawn})
        for (folder, label), count in counts.items():
            # With both classes equally heavy in each set, knowing the camera tells nothing.
            even = (counts[folder, 0] + counts[folder, 1]) / (2 * count)
            weight = by_class[label or 0] * (even if settings.balance_sets else 1)
            self.fixed_weights[folder, label] = weight

    def teach(self, images: Tensor, progress: float) -> tuple[Tensor, StudentOutput | None, Tensor]:
        """The teacher's logits under beta, the student's output, and beta. It sees no label."""
        feature_map = self.network.feature_map(images)
        beta = torch.ones_like(feature_map[:, :1])
        if self.student is None:
            return self.network.classify(feature_map), None, beta
        with full_precision(images):
            normalised = self.network.normalise(images)
        student = self.student(normalised)
        if self.feature_curriculum:
            with full_precision(images):
                learnt = self.feature_curriculum(student.evidence, student.features, beta.shape[2:])
            if self.recipe.curriculum.beta_relative:
                learnt = learnt / learnt.mean((2, 3), keepdim=True).clamp_min(1e-6)
            # Inference has no beta, so the teacher is weaned from it.
            beta = beta.lerp(learnt, max(0.0, 1 - progress / self.recipe.curriculum.beta_until))
        return self.network.classify(beta * feature_map), student, beta

    def step(self, batch: Batch, progress: float) -> Step:
        """Eq. 9, plus the losses that train the student and the evidence classifier."""
        settings = self.recipe.curriculum
        images = batch.images.clone()
        for image in images:
            if faults.uniform(0, 1) < self.recipe.rim:
                image *= faults.rim(image)
        logits, student, beta = self.teach(images, progress)
        labels = send(torch.tensor(_labels(batch.samples)), logits.device)
        weights = [self.fixed_weights[s.row.folder, s.row.glaucoma] for s in batch.samples]
        fixed = send(torch.tensor(weights, dtype=logits.dtype), logits.device)
        with full_precision(logits):
            logged = {"cross_entropy": F.cross_entropy(logits, labels, reduction="none")}
            alpha, others = torch.ones_like(fixed), logits.new_zeros(())
            if student is not None:
                logged["student"] = F.cross_entropy(student.logits, labels, reduction="none")
                logged["attention"] = _attention_losses(student.spatial, batch)
                logged["beta_spread"] = beta.std((2, 3), correction=0)
                others = settings.student_weight * (fixed * logged["student"]).mean()
                others += settings.attention_weight * logged["attention"].sum() / len(labels)
            if student is not None and self.evidence_classifier:
                judged = self.evidence_classifier(student.evidence)
                logged["evidence"] = F.cross_entropy(judged, labels, reduction="none")
                others += settings.evidence_weight * (fixed * logged["evidence"]).mean()
                wanted = egdcl.sample_weights(logits, judged, labels, settings.gamma)
                logged["alpha"] = alpha = alpha.lerp(wanted, min(1.0, progress / settings.alpha_by))
            teacher = (alpha * fixed * self._teacher_losses(logits, labels)).mean()
        return Step(teacher + others, logged)

    def _teacher_losses(self, logits: Tensor, labels: Tensor) -> Tensor:
        settings = self.recipe.loss
        losses = F.cross_entropy(
            logits, labels, reduction="none", label_smoothing=settings.label_smoothing
        )
        if settings.name == "focal":
            return losses * egdcl.focal_weights(logits, labels, settings.focal_power)
        if settings.name == "hard_mining":
            return losses * egdcl.hard_example_weights(losses, settings.hard_share)
        return losses

    def measure(self, samples: Sequence[Sample], outputs: Mapping[str, Floats]) -> Metrics:
        truth = np.array(_labels(samples))
        risk = calibrate_risk(outputs["probabilities"], RiskCalibration())
        figures = binary_metrics(truth, risk, risk >= 0.5)
        early = np.array([sample.row.stage == "early" for sample in samples]) & (truth == 1)
        figures["early_sensitivity"] = share(risk[early] >= 0.5)
        figures["auc_within_sets"] = auc_within([str(s.row.folder) for s in samples], truth, risk)
        return with_score(figures, "auc_within_sets")


def _attention_losses(spatial: Tensor, batch: Batch) -> Tensor:
    """One loss for each sample that has an attention map, warped as its image was."""
    marked, maps = warped_outlines(batch)
    if not marked:
        return spatial.new_zeros(0)
    return egdcl.attention_loss(spatial[send(torch.tensor(marked), spatial.device)], maps)
