"""One labelled photograph, and the ways in which people write its labels."""

import re
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self
from unicodedata import normalize

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    FiniteFloat,
    create_model,
    model_validator,
)

from funduscope.clinical import Eye, Grade
from funduscope.conditions import Condition
from funduscope.conditions.base import YesNo
from funduscope.datasets.splits import Split
from funduscope.pairing.names import VIEW, eye_of


class Framing(StrEnum):
    FIELD = "field"
    DISC = "disc"
    WIDE = "wide"  # a field far wider than a screening camera's, which only the gate learns from


_HEALTHY = ("normal", "healthy", "none")
GRADE_WORDS = {
    **dict.fromkeys((*_HEALTHY, "no", "no apparent"), Grade.NONE),
    "mild": Grade.MILD,
    "moderate": Grade.MODERATE,
    **dict.fromkeys(("severe", "very severe"), Grade.SEVERE),
    **dict.fromkeys(("proliferative", "proliferate", "pdr"), Grade.PROLIFERATIVE),
}
_YES_NO_WORDS = {
    **dict.fromkeys((*_HEALTHY, "no", "n", "false", "negative"), 0),
    **dict.fromkeys(("yes", "y", "true", "positive", "suspect"), 1),
}
_WORDS_BY_COLUMN = {
    definition.column: {**_YES_NO_WORDS, **definition.label_words}
    for condition in Condition
    if isinstance(definition := condition.definition, YesNo)
}
GLAUCOMA_WORDS = _WORDS_BY_COLUMN["glaucoma"]
LABEL_COLUMNS = tuple(condition.definition.column for condition in Condition)
SPLIT_WORDS = {
    **dict.fromkeys(("train", "training"), Split.TRAIN),
    **dict.fromkeys(("val", "valid", "validation"), Split.VAL),
    **dict.fromkeys(("test", "testing"), Split.TEST),
}
_GRADE_FILLER = re.compile(r"\b(non ?proliferative|npdr|dr|diabetic|retinopathy|grade)\b")


def plain(text: str) -> str:
    """One line with single spaces, in which letters and digits have their usual form."""
    return " ".join(normalize("NFKC", text).replace("\0", " ").split())


def words(text: str) -> str:
    """Lower case, with single spaces for whatever joins the words."""
    return " ".join(re.sub(r"_|-(?=[^\W\d])", " ", text.lower()).split())


def grade_in(text: str) -> Grade | None:
    """The grade that a digit, a name such as "Mild NPDR", or both together stand for."""
    name = " ".join(_GRADE_FILLER.sub("", words(text)).split())
    if found := re.fullmatch(r"([0-4])\W+([a-z ]+?)\W*|([a-z ]+?)\W+([0-4])\W*", name):
        one, two = (grade_in(part) for part in found.groups() if part)
        return one if one is two else None
    return Grade(int(name)) if re.fullmatch("[0-4]", name) else GRADE_WORDS.get(name)


def eye_in(text: str) -> Eye | None:
    """The eye that text such as "OI", "Left eye" or "Right (OD)" stands for."""
    said = re.findall(r"\w+", VIEW.sub("", words(text).replace(".", "")))
    eyes = {eye_of(word) for word in said}
    return eyes.pop() if len(eyes) == 1 else None


def _eye(value: Any) -> Any:
    return (eye_in(value) or value) if isinstance(value, str) else value


def _number(value: Any) -> Any:
    """Allow a decimal comma, unless it could be a thousands separator, as in 1,250."""
    if isinstance(value, str) and re.fullmatch(r"-?\d+,(\d{1,2}|\d{4,})", value):
        return value.replace(",", ".")
    if isinstance(value, str) and re.fullmatch(r"-?\d(\.\d+)?[eE][+-]\d\d", value):
        return float(value)
    return value


def _grade(value: Any) -> Any:
    grade = grade_in(value) if isinstance(value, str) else None
    return _number(value) if grade is None else grade


def _one_of(meanings: dict[str, Any]) -> BeforeValidator:
    def read(value: Any) -> Any:
        return meanings.get(words(value), _number(value)) if isinstance(value, str) else value

    return BeforeValidator(read)


def _years(value: Any) -> int | None:
    """Age only divides a report into groups, so a cell such as "90+" or "unknown" is no error."""
    found = re.match(r"\d{1,3}(?!\d)", str(_number(value)))
    return int(found[0]) if found else None


def _sex(value: Any) -> Any:
    name = words(value).rstrip(".") if isinstance(value, str) else value
    return {"f": "female", "m": "male", "o": "other"}.get(name, name)


def _lower(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


Flag = Annotated[int, Field(ge=0, le=1)]
Score = Annotated[float, Field(ge=0, le=10), BeforeValidator(_number)]
Position = Annotated[FiniteFloat, BeforeValidator(_number)]


if TYPE_CHECKING:

    class _Flags(BaseModel):
        glaucoma: int | None = None

else:
    _Flags = create_model(
        "_Flags",
        __doc__="A column for each yes/no condition.",
        **{c: (Annotated[Flag | None, _one_of(w)], None) for c, w in _WORDS_BY_COLUMN.items()},
    )


class Row(_Flags):
    """One labelled photograph. A label that is None was not given."""

    model_config = ConfigDict(frozen=True, extra="ignore")

    folder: Path
    image: str
    split: Annotated[Split, _one_of(SPLIT_WORDS)]
    split_drawn: bool = False  # by us, as the data set gave none
    patient: str | None = None
    eye: Annotated[Eye | None, BeforeValidator(_eye)] = None
    camera: str | None = None
    sex: Annotated[str | None, BeforeValidator(_sex)] = None
    age: Annotated[int | None, BeforeValidator(_years)] = None
    framing: Annotated[Framing, BeforeValidator(_lower)] = Framing.FIELD
    dr_grade: Annotated[Grade | None, BeforeValidator(_grade)] = None
    dme_risk: Annotated[int | None, Field(ge=0, le=2), BeforeValidator(_number)] = None  # IDRiD's
    diagnosis: Annotated[str | None, BeforeValidator(_lower)] = None  # in the publisher's words
    stage: Annotated[str | None, BeforeValidator(_lower)] = None
    attention_map: str | None = None
    lesion_mask: str | None = None
    good_quality: Annotated[Flag | None, _one_of({"yes": 1, "true": 1, "no": 0, "false": 0})] = None
    quality_score: Score | None = None
    clarity: Score | None = None
    field_definition: Score | None = None
    artifact: Score | None = None
    disc_x: Position | None = None
    disc_y: Position | None = None
    fovea_x: Position | None = None
    fovea_y: Position | None = None

    @model_validator(mode="before")
    @classmethod
    def _oedema_from_risk(cls, cells: Any) -> Any:
        """Risk 1 is for exudates further than one disc diameter from the fovea."""
        if (
            isinstance(cells, dict)
            and cells.get("oedema") is None
            and cells.get("dme_risk") is not None
        ):
            return {**cells, "oedema": int(str(cells["dme_risk"]).startswith("2"))}
        return cells

    @model_validator(mode="after")
    def _points_are_whole(self) -> Self:
        for name, x, y in (
            ("disc", self.disc_x, self.disc_y),
            ("fovea", self.fovea_x, self.fovea_y),
        ):
            if (x is None) != (y is None):
                raise ValueError(f"give both {name}_x and {name}_y, or neither")
        return self

    def label(self, column: str) -> int | None:
        value: int | None = getattr(self, column)
        return value

    def ill(self, condition: Condition) -> bool | None:
        """Whether its label for this condition calls for a referral."""
        value = self.label(condition.definition.column)
        return None if value is None else condition.definition.refers(value)

    def mentions(self, *phrases: str) -> bool:
        return any(phrase in (self.diagnosis or "") for phrase in phrases)

    @property
    def path(self) -> Path:
        return self.folder / self.image.replace("\\", "/")

    @property
    def attention(self) -> Path | None:
        return self.folder / self.attention_map.replace("\\", "/") if self.attention_map else None

    @property
    def lesions(self) -> Path | None:
        return self.folder / self.lesion_mask.replace("\\", "/") if self.lesion_mask else None

    @property
    def disc(self) -> tuple[float, float] | None:
        return None if self.disc_x is None or self.disc_y is None else (self.disc_x, self.disc_y)

    @property
    def fovea(self) -> tuple[float, float] | None:
        if self.fovea_x is None or self.fovea_y is None:
            return None
        return self.fovea_x, self.fovea_y

    @property
    def person(self) -> tuple[Path, str, str]:
        """Equal for one patient's rows. A row that names no patient stands alone."""
        return self.folder, self.patient or "", "" if self.patient else self.image
