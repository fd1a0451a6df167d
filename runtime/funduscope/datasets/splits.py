"""The three parts of a data set."""

import hashlib
from enum import StrEnum


class Split(StrEnum):
    TRAIN = "train"
    VAL = "val"
    TEST = "test"


class Part(StrEnum):
    """What a command may be asked to score: one split, or every row."""

    TRAIN = "train"
    VAL = "val"
    TEST = "test"
    ALL = "all"


def seeded_split(patient: str) -> Split:
    """70/15/15 by a hash of the ID, so adding patients never moves the ones already there."""
    percentile = int.from_bytes(hashlib.sha256(patient.encode()).digest()[:8]) % 100
    return Split.TRAIN if percentile < 70 else Split.VAL if percentile < 85 else Split.TEST
