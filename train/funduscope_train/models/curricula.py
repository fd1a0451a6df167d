"""The two small networks that turn the student's evidence into EGDCL's curricula."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_WIDTH = 16


class EvidenceClassifier(nn.Module):
    """The "correct sub-network" of Eq. 6 and 7: logits (n, 2) from evidence (n, 1, h, w) alone."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv2d(1, _WIDTH, 3, padding=1),
            nn.ReLU(),
            nn.Conv2d(_WIDTH, _WIDTH, 3, padding=1),
            nn.ReLU(),
        )
        self.head = nn.Linear(_WIDTH, 2)

    def forward(self, evidence: Tensor) -> Tensor:
        logits: Tensor = self.head(self.layers(evidence).mean((2, 3)))
        return logits


def _mlp(inputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, _WIDTH, 1), nn.ReLU(), nn.Conv2d(_WIDTH, 1, 1))


class FeatureCurriculum(nn.Module):
    """Eq. 8: beta = UpConv(sigmoid(MLP(E) MLP(F))), one weight for each of the teacher's cells."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.of_evidence, self.of_features = _mlp(1), _mlp(channels)
        self.up = nn.Conv2d(1, 1, 3, padding=1, padding_mode="replicate", bias=False)
        with torch.no_grad():  # the sigmoid starts near 1/2, so beta starts near 1
            nn.init.dirac_(self.up.weight).mul_(2)

    def forward(self, evidence: Tensor, features: Tensor, size: tuple[int, ...]) -> Tensor:
        """(n, 1, *size), from the student's evidence (n, 1, h, w) and features (n, c, h, w)."""
        gate = (self.of_evidence(evidence) * self.of_features(features)).sigmoid()
        return F.relu(self.up(F.interpolate(gate, size, mode="bilinear")))
