"""Teachers that read each varied crop as their pupil does (Beyer et al., 2022).

They know the plain training crops by heart, so their answers to varied ones teach far more.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from funduscope_train.data.cache import Sample
from funduscope_train.losses.distillation import hint_loss, joint_log_odds
from funduscope_train.models.backbone import full_precision
from funduscope_train.tasks.base import Labeller

_USUAL = 512  # about this many crops show how boldly each teacher answers


class Lesson(NamedTuple):
    log_odds: Tensor  # (n, questions), with NaN where no teacher answers
    lesions: Tensor | None  # probabilities, if any teacher outlines them
    hint_loss: Tensor  # how far the pupil's features are from the first teacher's


class LiveTeaching(nn.Module):
    usual: Tensor

    def __init__(
        self,
        teachers: Sequence[Labeller],
        log_odds_in: Callable[[Mapping[str, Tensor]], Tensor],
        samples: Sequence[Sample],
        channels: int,
    ) -> None:
        """`channels` are those of the pupil's last feature map."""
        super().__init__()
        self.teachers, self.log_odds_in = teachers, log_odds_in
        some = samples[:: max(1, len(samples) // _USUAL)]
        usual = torch.stack([log_odds_in(teacher(some)) for teacher in teachers])
        self.register_buffer("usual", usual, persistent=False)
        self.hint = nn.Conv2d(channels, teachers[0].channels, 1)

    def forward(self, images: Tensor, feature_map: Tensor) -> Lesson:
        outputs, features = zip(*(teacher.read(images) for teacher in self.teachers), strict=True)
        maps = [each["lesions"] for each in outputs if "lesions" in each]
        with full_precision(images):
            return Lesson(
                joint_log_odds([self.log_odds_in(each) for each in outputs], self.usual),
                torch.stack(maps).mean(dim=0) if maps else None,
                hint_loss(self.hint(feature_map), features[0]),
            )
