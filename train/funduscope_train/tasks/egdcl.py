"""Glaucoma, trained with evidence-guided dual-curriculum learning (EGDCL)."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from funduscope.bundle.manifest import RiskCalibration
from funduscope.conditions.base import calibrate_risk
from funduscope.datasets.labels import Framing, Row
from funduscope.datasets.splits import Split
from funduscope.evaluation.metrics import Metrics, auc, auc_within, binary_metrics, share
from funduscope.system.arrays import Floats
from funduscope_train.data.augment.other_cameras import as_other_cameras, with_rims
from funduscope_train.data.cache import Cropper, Sample
from funduscope_train.data.diagnoses import abnormal_disc
from funduscope_train.data.disc_cropper import DiscCropper
from funduscope_train.data.loader import Batch
from funduscope_train.data.outlines import warped_outlines
from funduscope_train.data.patient_rotation import epoch_shares
from funduscope_train.data.transfer import send
from funduscope_train.losses import egdcl
from funduscope_train.losses.distillation import (
    HINT_WEIGHT,
    LABEL_WEIGHT,
    joint_log_odds,
    taught_losses,
)
from funduscope_train.models.backbone import channels_of, full_precision
from funduscope_train.models.curricula import EvidenceClassifier, FeatureCurriculum
from funduscope_train.models.ordinal import step_log_odds
from funduscope_train.models.student import Student, StudentOutput
from funduscope_train.models.teacher import Teacher
from funduscope_train.recipe import GlaucomaRecipe
from funduscope_train.tasks.base import Labeller, Step, Task, with_score
from funduscope_train.tasks.live_teaching import LiveTeaching

_ABNORMAL_WEIGHTS = {True: 20.0, False: 1.0, None: 0.0}  # such discs are under one in a hundred


def _labels(samples: Sequence[Sample]) -> list[int]:
    return [sample.row.glaucoma for sample in samples if sample.row.glaucoma is not None]


def _log_odds_in(outputs: Mapping[str, Tensor]) -> Tensor:
    """Of glaucoma and of an abnormal disc, with NaN from a network that has no such head."""
    glaucoma = step_log_odds(outputs["probabilities"])
    abnormal = outputs.get("abnormal_disc", torch.full_like(glaucoma, math.nan))
    return torch.cat([glaucoma, abnormal.logit(1e-6)], dim=1)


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
        self.samples: Sequence[Sample] = ()
        self.taught: dict[Row, Tensor] = {}
        self.live: LiveTeaching | None = None

    def wants(self, row: Row) -> bool:
        abnormal = self.recipe.abnormal_disc and abnormal_disc(row) is not None
        taught = self.recipe.teachers and row.split is Split.TRAIN
        return row.framing is not Framing.WIDE and bool(
            row.glaucoma is not None or abnormal or taught
        )

    def cropper(self) -> Cropper:
        return DiscCropper(self.recipe.size, self.recipe.crop_radii, self.recipe.gate_bundle)

    def prepare(self, samples: Sequence[Sample]) -> None:
        self.samples, settings = samples, self.recipe.loss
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
            self.fixed_weights[folder, label] = 0 if label is None else weight

    def learn_from(self, teachers: Sequence[Labeller]) -> None:
        if self.recipe.live_teachers:
            channels = channels_of(self.network.backbone)
            self.live = LiveTeaching(teachers, _log_odds_in, self.samples, channels)
            return
        # A disc network's outputs already count the mirror image, if its recipe says so.
        joint = joint_log_odds([_log_odds_in(teacher(self.samples)) for teacher in teachers])
        self.taught = dict(zip((sample.row for sample in self.samples), joint, strict=True))

    def teach(
        self, feature_map: Tensor, images: Tensor, progress: float
    ) -> tuple[Tensor, StudentOutput | None, Tensor]:
        """The teacher's logits under beta, the student's output, and beta. It sees no label."""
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
        with full_precision(batch.images):
            images = as_other_cameras(batch.images, self.recipe.augment.other_cameras)
            images = with_rims(images, self.recipe.rim)
        feature_map = self.network.feature_map(images)
        logits, student, beta = self.teach(feature_map, images, progress)
        # A sample with no label has no weight.
        labels = send(torch.tensor([s.row.glaucoma or 0 for s in batch.samples]), logits.device)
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
            abnormal = self.network.abnormal_log_odds(feature_map)
            if self.recipe.abnormal_disc:
                logged["abnormal_disc"] = _abnormal_loss(abnormal[:, 0], batch.samples)
                teacher = teacher + self.recipe.abnormal_disc * logged["abnormal_disc"]
            if self.live or self.taught:
                if self.live:
                    taught, _, logged["hint"] = self.live(images, feature_map)
                    others = others + HINT_WEIGHT * logged["hint"]
                else:
                    kept = torch.stack([self.taught[sample.row] for sample in batch.samples])
                    taught = send(kept, logits.device)
                own = torch.cat([logits[:, 1:] - logits[:, :1], abnormal], dim=1)
                logged["taught"] = taught_losses(own, taught[:, : own.shape[1]]).sum(dim=1).mean()
                teacher = LABEL_WEIGHT * teacher + logged["taught"]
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
        figures: Metrics = {}
        if self.recipe.abnormal_disc:
            known = [i for i, s in enumerate(samples) if abnormal_disc(s.row) is not None]
            abnormal = [bool(abnormal_disc(samples[i].row)) for i in known]
            figures["abnormal_disc_auc"] = auc(abnormal, outputs["abnormal_disc"][known, 0])
        labelled = [i for i, sample in enumerate(samples) if sample.row.glaucoma is not None]
        samples, truth = [samples[i] for i in labelled], np.array(_labels(samples))
        risk = calibrate_risk(outputs["probabilities"][labelled], RiskCalibration())
        figures |= binary_metrics(truth, risk, risk >= 0.5)
        early = np.array([sample.row.stage == "early" for sample in samples]) & (truth == 1)
        figures["early_sensitivity"] = share(risk[early] >= 0.5)
        figures["auc_within_sets"] = auc_within([str(s.row.folder) for s in samples], truth, risk)
        return with_score(figures, "auc_within_sets")


def _abnormal_loss(log_odds: Tensor, samples: Sequence[Sample]) -> Tensor:
    """The log-odds are shifted by the rare class's weight, so that it does not inflate them."""
    answers = [abnormal_disc(sample.row) for sample in samples]
    given = torch.tensor([(bool(answer), _ABNORMAL_WEIGHTS[answer]) for answer in answers])
    truth, weights = send(given, log_odds.device).unbind(dim=1)
    return F.binary_cross_entropy_with_logits(
        log_odds + math.log(_ABNORMAL_WEIGHTS[True]), truth, weights
    )


def _attention_losses(spatial: Tensor, batch: Batch) -> Tensor:
    """One loss for each sample that has an attention map, warped as its image was."""
    marked, maps = warped_outlines(batch)
    if not marked:
        return spatial.new_zeros(0)
    return egdcl.attention_loss(spatial[send(torch.tensor(marked), spatial.device)], maps)
