"""Turn a batch into examples for the grader: graft lesions into some, and add artefacts."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from funduscope.clinical import REFERABLE, Grade
from funduscope.datasets.labels import Row
from funduscope.system.arrays import Floats
from funduscope_train.data.artefacts import add_artefacts
from funduscope_train.data.cache import Sample
from funduscope_train.data.faults import uniform
from funduscope_train.data.lesions import LesionBank
from funduscope_train.data.loader import Batch
from funduscope_train.data.macula import find_macula
from funduscope_train.data.outlines import warped_outlines
from funduscope_train.data.retakes import retake
from funduscope_train.recipe import GradingRecipe

UNGRADED = -1
_OEDEMA = "oedema"  # the one finding that grafted lesions can cause


@dataclass(frozen=True)
class Examples:
    images: Tensor
    grades: Tensor  # (n,)
    outlines: Tensor  # (n, 1, size, size), of the lesions
    outlined: Tensor  # (n,): whether all of an image's lesions are outlined
    present: dict[str, Tensor]  # (n,) for each finding, 0 or 1
    weights: dict[str, Tensor]  # (n,) for each finding; 0 masks a missing label
    retakes: Tensor  # the first few images again, as another camera would take them


def grades_of(samples: Sequence[Sample]) -> list[int]:
    return [UNGRADED if s.row.dr_grade is None else int(s.row.dr_grade) for s in samples]


class ExampleMaker:
    """`shares` says how often each training sample is drawn."""

    def __init__(self, recipe: GradingRecipe, samples: Sequence[Sample], shares: Floats) -> None:
        self.recipe = recipe
        self.bank = LesionBank(samples if recipe.lesions.graft else [])
        self.graft_share = recipe.lesions.graft if self.bank.usable else 0
        self.grade_counts = torch.zeros(len(Grade))
        """Of each grade in an average epoch, after grafting."""
        self._counts: Counter[tuple[Path, str, int | None]] = Counter()
        for row, share in zip((sample.row for sample in samples), shares, strict=True):
            if row.dr_grade is not None:
                grafted = share * self.graft_share * self._healthy(row)
                self.grade_counts[row.dr_grade] += share - grafted
                self.grade_counts[REFERABLE] += grafted
            self._counts.update({(row.folder, n, row.label(n)): share for n in recipe.findings})
        self._found = {name for _, name, label in self._counts if label}

    def __call__(self, batch: Batch) -> Examples:
        images, rows = batch.images.clone(), [sample.row for sample in batch.samples]
        grades = torch.tensor(grades_of(batch.samples), device=images.device)
        outlines = torch.zeros_like(images[:, :1])
        outlined = torch.tensor([self._healthy(row) for row in rows], device=images.device)
        marked, maps = warped_outlines(batch)
        outlines[marked], outlined[marked] = maps, True
        labels = {name: [self._label(row, name) for row in rows] for name in self.recipe.findings}
        steadiness = self.recipe.steadiness
        retakes = torch.empty_like(images[: math.ceil(steadiness.share * len(rows))])
        for i, row in enumerate(rows):
            if self._healthy(row) and self.graft_share and uniform(0, 1) < self.graft_share:
                grafted, outline, oedema = self._graft(images[i], batch.samples[i], batch.warps[i])
                if outline.any():
                    images[i], outlines[i, 0], grades[i] = grafted, outline, int(REFERABLE)
                    if _OEDEMA in labels:
                        labels[_OEDEMA][i] = (int(bool(oedema)), float(oedema is not None))
            if i < len(retakes):
                retakes[i] = retake(images[i], steadiness.artefacts)
            if self.recipe.artefacts:
                images[i] = add_artefacts(images[i], self.recipe.artefacts)
                outlines[i] *= images[i].amax(0) > 0
        pairs = {name: images.new_tensor(values) for name, values in labels.items()}
        present, weights = ({name: pair[:, k] for name, pair in pairs.items()} for k in (0, 1))
        return Examples(images, grades, outlines, outlined, present, weights, retakes)

    def _healthy(self, row: Row) -> bool:
        return row.dr_grade == 0 and not any(row.label(name) for name in self.recipe.findings)

    def _label(self, row: Row, name: str) -> tuple[int, float]:
        """The label and its weight. Both classes weigh the same in a set, to hide its camera."""
        settings, given = self.recipe.findings[name], row.label(name)
        if given is not None:
            own, other = (self._counts[row.folder, name, value] for value in (given, 1 - given))
            return given, (own + other) / (2 * own) if own and other else 1
        # With no eye that has it, presumed labels would only teach the head never to find it.
        presumed = name in self._found and settings.presumed_absent(row.dr_grade)
        return 0, settings.presumed_weight * presumed

    def _graft(
        self, image: Tensor, sample: Sample, warp: Tensor
    ) -> tuple[Tensor, Tensor, bool | None]:
        """The image, its lesions' outlines, and whether it now shows oedema, if that is known."""
        macula = find_macula(sample, warp) if _OEDEMA in self.recipe.findings else None
        aimed = macula is not None and uniform(0, 1) < self.recipe.lesions.macular
        grafted, outline = self.bank.graft(image, macula if aimed else None)
        exudates = (outline > 0.5) & (grafted[1] > image[1])
        if not exudates.any():
            return grafted, outline, False
        return grafted, outline, macula.holds(exudates) if macula else None
