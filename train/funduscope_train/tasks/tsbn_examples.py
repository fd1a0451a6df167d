"""Turn a batch into examples for the grader: graft lesions into some, and add artefacts."""

from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch import Tensor

from funduscope.clinical import REFERABLE, Grade
from funduscope.datasets.labels import Row
from funduscope.system.arrays import Floats
from funduscope_train.data.augment.artefacts import add_artefacts
from funduscope_train.data.augment.lesions import LesionBank
from funduscope_train.data.augment.macula import find_macula
from funduscope_train.data.cache import Sample
from funduscope_train.data.gate.faults import uniform
from funduscope_train.data.loader import Batch
from funduscope_train.data.outlines import warped_outlines
from funduscope_train.data.seeded_threads import start_each
from funduscope_train.recipe import GradingRecipe

UNGRADED = -1
_OEDEMA = "oedema"  # the one finding that grafted lesions can cause


@dataclass(frozen=True)
class Altered:
    """One image of a batch."""

    image: Tensor
    outline: Tensor  # (size, size)
    outlined: bool
    grafted: bool
    oedema: bool | None  # from the graft, if that is known


@dataclass(frozen=True)
class Examples:
    """On the host, but for images that are unaltered, which have no outlines either."""

    images: Tensor
    grades: Tensor  # (n,)
    outlines: Tensor  # (n, 1, size, size), of the lesions
    outlined: Tensor  # (n,): whether all of an image's lesions are outlined
    present: dict[str, Tensor]  # (n,) for each finding, 0 or 1
    weights: dict[str, Tensor]  # (n,) for each finding; 0 masks a missing label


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

    @property
    def alters(self) -> bool:
        """The papers' recipes take the loader's images as they are."""
        return bool(self.recipe.lesions.used or self.recipe.artefacts)

    def start(self, batch: Batch) -> Sequence[Future[Altered]]:
        if not self.alters:
            return ()
        batch = replace(batch, images=batch.images.cpu())
        marked, maps = warped_outlines(batch)
        outlines = dict(zip(marked, maps[:, 0], strict=True))
        return start_each(lambda i: self._alter(batch, i, outlines.get(i)), len(batch.samples))

    def _alter(self, batch: Batch, i: int, outline: Tensor | None) -> Altered:
        image, sample = batch.images[i], batch.samples[i]
        outlined = outline is not None or self._healthy(sample.row)
        outline = torch.zeros_like(image[0]) if outline is None else outline
        grafted, oedema = False, None
        if self._healthy(sample.row) and self.graft_share and uniform(0, 1) < self.graft_share:
            diseased, added, oedema = self._graft(image, sample, batch.warps[i].cpu())
            if grafted := bool(added.any()):
                image, outline = diseased, added
        if self.recipe.artefacts:
            image = add_artefacts(image, self.recipe.artefacts)
            outline = outline * (image.amax(0) > 0)
        return Altered(image, outline, outlined, grafted, oedema)

    def __call__(self, batch: Batch) -> Examples:
        rows, grades = [sample.row for sample in batch.samples], grades_of(batch.samples)
        labels = {name: [self._label(row, name) for row in rows] for name in self.recipe.findings}
        altered = [begun.result() for begun in batch.examples or self.start(batch)]
        for i, each in enumerate(altered):
            if each.grafted:
                grades[i] = int(REFERABLE)
                if _OEDEMA in labels:
                    labels[_OEDEMA][i] = (int(bool(each.oedema)), float(each.oedema is not None))
        images = _stacked([each.image for each in altered], batch.images)
        pairs = {name: torch.tensor(values, dtype=images.dtype) for name, values in labels.items()}
        present, weights = ({name: pair[:, k] for name, pair in pairs.items()} for k in (0, 1))
        return Examples(
            images,
            torch.tensor(grades),
            _stacked([each.outline[None] for each in altered], images[:0, :1]),
            torch.tensor([each.outlined for each in altered], dtype=torch.bool),
            present,
            weights,
        )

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


def _stacked(images: list[Tensor], otherwise: Tensor) -> Tensor:
    """Channels-last, as the loader's are."""
    if not images:
        return otherwise
    return torch.stack([image.permute(1, 2, 0) for image in images]).permute(0, 3, 1, 2)
