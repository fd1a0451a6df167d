"""The order of an epoch and every random choice in it. Loaders only carry the plan out."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from funduscope.clinical import Eye
from funduscope.system.arrays import Floats
from funduscope_train.data.cache import Sample
from funduscope_train.data.patient_rotation import whose_turn
from funduscope_train.recipe import Augment

BLUR_WINDOW = 9
_NO_BLUR = 0.05  # a sigma whose kernel is a single tap
_LUMA = np.array([0.299, 0.587, 0.114])


@dataclass(frozen=True, slots=True)
class PlannedImage:
    """One image and how to vary it. Loaders apply the fields in this order."""

    index: int
    crop: Path
    warp: Floats  # (2, 3), from an output position to its source; both span -1 to 1
    blur: float  # sigma in pixels
    colour: Floats  # (3, 3), applied to RGB from 0 to 1 and clipped
    gamma: float
    jpeg_quality: int  # 100 skips compression


@dataclass(frozen=True)
class BatchPlan:
    images: list[PlannedImage]
    pairs: list[tuple[int, int]]  # positions in `images` of one patient's left and right eye


@dataclass(frozen=True)
class Sampler:
    samples: Sequence[Sample]
    batch_size: int
    seed: int = 0
    shares: Floats | None = None  # how often an epoch shows each sample; by default, once

    def training(self, epoch: int, augment: Augment, pair_eyes: bool) -> list[BatchPlan]:
        """The epoch's images, shuffled and varied, with a patient's eyes in one batch."""
        rng = np.random.default_rng([self.seed, epoch])
        units = self._pair_up(rng) if pair_eyes else [(i,) for i in range(len(self.samples))]
        if self.shares is not None:
            turns = Counter(whose_turn(self.samples, self.shares, self.seed, epoch))
            units = [unit for unit in units for _ in range(turns[unit[0]])] or units
        batches: list[list[tuple[int, ...]]] = [[]]
        for position in rng.permutation(len(units)):
            if sum(map(len, batches[-1])) + len(units[position]) > self.batch_size:
                batches.append([])
            batches[-1].append(units[position])
        # Batch norm learns badly from a stub of a batch, so it joins the one before.
        if len(batches) > 1 and sum(map(len, batches[-1])) <= self.batch_size // 2:
            stub = batches.pop()
            batches[-1] += stub
        shown: Counter[int] = Counter()
        return [self._plan(batch, epoch, augment, shown) for batch in batches]

    def evaluation(self) -> list[BatchPlan]:
        """Every image once, in order and unchanged. The last batch is short, never padded."""
        units: list[tuple[int, ...]] = [(i,) for i in range(len(self.samples))]
        starts = range(0, len(units), self.batch_size)
        return [self._plan(units[i : i + self.batch_size], 0, Augment(), Counter()) for i in starts]

    def _pair_up(self, rng: np.random.Generator) -> list[tuple[int, ...]]:
        """Match each left-eye photograph with one of the patient's right eye, while any remain."""
        units: list[tuple[int, ...]] = []
        patients: dict[tuple[Path, str], dict[Eye, list[int]]]
        patients = defaultdict(lambda: {Eye.LEFT: [], Eye.RIGHT: []})
        for index, sample in enumerate(self.samples):
            row = sample.row
            if row.patient is None or row.eye is None:
                units.append((index,))
            else:
                patients[row.folder, row.patient][row.eye].append(index)
        for eyes in patients.values():
            left, right = (rng.permutation(eyes[eye]).tolist() for eye in (Eye.LEFT, Eye.RIGHT))
            units += zip(left, right, strict=False)
            units += [(index,) for index in left[len(right) :] + right[len(left) :]]
        return units

    def _plan(
        self, units: list[tuple[int, ...]], epoch: int, augment: Augment, shown: Counter[int]
    ) -> BatchPlan:
        plan = BatchPlan([], [])
        for unit in units:
            if len(unit) == 2:
                plan.pairs.append((len(plan.images), len(plan.images) + 1))
            plan.images.extend(self._draw(index, epoch, shown[index], augment) for index in unit)
            shown.update(unit)
        return plan

    def _draw(self, index: int, epoch: int, repeat: int, augment: Augment) -> PlannedImage:
        rng = np.random.default_rng([self.seed, epoch, 1 + index, repeat])

        def within(bounds: tuple[float, float]) -> float:
            return math.exp(rng.uniform(math.log(bounds[0]), math.log(bounds[1])))

        angle = math.radians(rng.uniform(-augment.rotation, augment.rotation))
        flipped = (rng.random(2) < 0.5) & [augment.flip_horizontal, augment.flip_vertical]
        turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
        linear = turn * np.where(flipped, -1, 1) / within(augment.zoom)
        shift = 2 * rng.uniform(-augment.shift, augment.shift, (2, 1))

        saturation = within(augment.saturation)
        gains = within(augment.brightness) * np.exp(rng.uniform(-1, 1, (3, 1)) * augment.colour)
        blur = rng.uniform(-augment.blur, augment.blur)
        quality = int(rng.integers(augment.jpeg_quality, 101))
        compress = rng.random() < 0.5
        if rng.random() >= augment.reframe:
            linear, shift = np.diag(np.where(flipped, -1, 1)), np.zeros((2, 1))
        return PlannedImage(
            index=index,
            crop=self.samples[index].crop,
            warp=np.hstack([linear, shift]).astype(np.float32),
            blur=max(blur, _NO_BLUR),
            colour=(gains * (saturation * np.eye(3) + (1 - saturation) * _LUMA)).astype(np.float32),
            gamma=within(augment.gamma),
            jpeg_quality=quality if compress else 100,
        )
