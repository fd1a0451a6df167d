"""One patient, as the model and the reference each saw them."""

import io
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from PIL import Image

from funduscope.clinical import Eye, Outcome
from funduscope.conditions import Condition
from funduscope.result.answer import Answer
from funduscope.system.arrays import Pixels

_OLDER = 60  # years; about the median of those screened
_PICTURE_SIZE = 512

Calls = Mapping[Condition, bool | None]
"""Whether a patient is to be referred for each condition. None where that cannot be said."""


class Checked(Enum):
    """Whether the reference looked at a patient, and why."""

    BY_DESIGN = auto()
    BY_CHOICE = auto()  # a clinician picked them out, so they stand for nobody else
    NOT = auto()


@dataclass(frozen=True)
class Picture:
    eye: Eye
    caption: str
    jpeg: bytes | None  # None if the file cannot be read


@dataclass(frozen=True)
class Compared:
    name: str
    model: Calls  # for the conditions that were screened for
    reference: Calls
    outcome: Outcome
    urgent: bool = False  # by the reference
    groups: Mapping[str, str] = field(default_factory=dict)  # as `groups_of` gives them
    checked: Checked = Checked.BY_DESIGN
    stratum: Hashable = None  # equal for those who were equally likely to be checked
    pictures: Sequence[Picture] = ()  # only of a missed urgent case

    @property
    def missed_urgent(self) -> bool:
        return self.urgent and self.outcome is not Outcome.REFER_URGENT


def call_for(eyes: Iterable[Answer], condition: Condition, may_clear: bool = True) -> bool | None:
    """Disease in one eye refers. Only an answer for every eye clears, for a clinician too."""
    values = [eye.values.get(condition) for eye in eyes]
    if any(value is not None and condition.definition.refers(value) for value in values):
        return True
    return False if may_clear and values and None not in values else None


def groups_of(cameras: Iterable[str | None], sex: str | None, age: int | None) -> dict[str, str]:
    """A patient's group by camera, sex and age, where each is known."""
    older = age is not None and (f"{_OLDER} or over" if age >= _OLDER else f"under {_OLDER}")
    camera = " and ".join(sorted(set(filter(None, cameras))))
    groups = {"camera": camera, "sex": sex, "age": older}
    return {kind: name for kind, name in groups.items() if name}


def describe(answer: Answer, conditions: Sequence[Condition]) -> str:
    """The first condition's answer, and any other that refers."""
    texts = [
        condition.definition.text(value)
        for condition in conditions
        if (value := answer.values.get(condition)) or condition is conditions[0]
    ]
    return "; ".join(texts)


def picture(
    eye: Eye,
    crop: Pixels | None,
    name: str,
    answers: tuple[Answer, Answer],
    conditions: Sequence[Condition],
) -> Picture:
    """`answers` are the reference's and the model's, for the whole eye."""
    reference, model = (describe(answer, conditions) for answer in answers)
    caption = f"{eye.label}, {name}\nReference: {reference}\nFunduscope: {model}"
    if crop is None:
        return Picture(eye, caption, None)
    file = io.BytesIO()
    Image.fromarray(crop).resize((_PICTURE_SIZE,) * 2).save(file, "JPEG", quality=88)
    return Picture(eye, caption, file.getvalue())
