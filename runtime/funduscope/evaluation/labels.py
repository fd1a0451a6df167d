"""Read a data set's `labels.csv`. docs/training.md describes the columns."""

import io
import re
from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, Self

import polars as pl
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    FiniteFloat,
    ValidationError,
    model_validator,
)

from funduscope.clinical import EYE_WORDS, Eye, Grade
from funduscope.errors import DataError, one_line
from funduscope.splits import Split, seeded_split


class Framing(StrEnum):
    FIELD = "field"
    DISC = "disc"


Score = Annotated[float, Field(ge=0, le=10)]


def _lower(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


def _eye(value: Any) -> Any:
    return EYE_WORDS.get(_lower(value), value)


class Row(BaseModel):
    """One labelled photograph. A label that is None was not given."""

    model_config = ConfigDict(frozen=True, extra="ignore")

    folder: Path
    image: str
    split: Annotated[Split, BeforeValidator(_lower)]
    patient: str | None = None
    eye: Annotated[Eye | None, BeforeValidator(_eye)] = None
    framing: Annotated[Framing, BeforeValidator(_lower)] = Framing.FIELD
    dr_grade: Grade | None = None
    glaucoma: Annotated[int, Field(ge=0, le=1)] | None = None
    stage: Annotated[str | None, BeforeValidator(_lower)] = None
    attention_map: str | None = None
    good_quality: Annotated[int, Field(ge=0, le=1)] | None = None
    quality_score: Score | None = None
    clarity: Score | None = None
    field_definition: Score | None = None
    artifact: Score | None = None
    disc_x: FiniteFloat | None = None
    disc_y: FiniteFloat | None = None
    fovea_x: FiniteFloat | None = None
    fovea_y: FiniteFloat | None = None

    @model_validator(mode="after")
    def _points_are_whole(self) -> Self:
        for name, x, y in (
            ("disc", self.disc_x, self.disc_y),
            ("fovea", self.fovea_x, self.fovea_y),
        ):
            if (x is None) != (y is None):
                raise ValueError(f"give both {name}_x and {name}_y, or neither")
        return self

    @property
    def path(self) -> Path:
        return self.folder / self.image.replace("\\", "/")

    @property
    def attention(self) -> Path | None:
        return self.folder / self.attention_map.replace("\\", "/") if self.attention_map else None

    @property
    def disc(self) -> tuple[float, float] | None:
        return None if self.disc_x is None or self.disc_y is None else (self.disc_x, self.disc_y)

    @property
    def fovea(self) -> tuple[float, float] | None:
        if self.fovea_x is None or self.fovea_y is None:
            return None
        return self.fovea_x, self.fovea_y


def read_labels(folder: Path) -> list[Row]:
    """Every row of `folder/labels.csv`, checked. Rows with no split get one by patient."""
    file = folder / "labels.csv"
    cells = _read_cells(file)
    given = {row["patient"]: row["split"] for _, row in cells if {"patient", "split"} <= set(row)}
    rows = []
    for line, row in cells:
        patient = row.get("patient") or row.get("image", "")
        split = given.get(patient) or seeded_split(patient)
        try:
            rows.append(Row.model_validate({"split": split, **row, "folder": folder}))
        except ValidationError as error:
            found = error.errors()[0]["input"]
            detail = f", found {found!r}" if isinstance(found, str) else ""
            raise DataError(f"{file}, row {line}: {one_line(error)}{detail}") from error
    if not rows:
        raise DataError(f"{file}: it has a header but no rows")
    return rows


def read_all_labels(folders: Iterable[Path]) -> list[Row]:
    unique = {folder.resolve(): folder for folder in folders}
    return [row for folder in unique.values() for row in read_labels(folder)]


def _read_cells(file: Path) -> list[tuple[int, dict[str, str]]]:
    """The filled cells of each filled row as text, with the row's number in a spreadsheet."""
    try:
        text = file.read_text(encoding="utf-8-sig")
        separator = max(",;\t", key=text.partition("\n")[0].count)
        table = pl.read_csv(
            io.StringIO(text), separator=separator, infer_schema=False, has_header=False
        )
    except UnicodeDecodeError as error:
        raise DataError(f"{file}: not UTF-8 text; save it as CSV UTF-8") from error
    except (OSError, pl.exceptions.PolarsError) as error:
        raise DataError(f"{file}: {one_line(error)}") from error
    header = [re.sub(r"[\s-]+", "_", (name or "").strip().lower()) for name in table.row(0)]
    if "image" not in header:
        raise DataError(f"{file}: the first row must name an 'image' column")
    for name in Row.model_fields:
        if header.count(name) > 1:
            raise DataError(f"{file}: two columns are named '{name}'")
    rows = (
        {
            name: cell.strip()
            for name, cell in zip(header, row, strict=True)
            if cell and cell.strip()
        }
        for row in table.slice(1).iter_rows()
    )
    return [(line, row) for line, row in enumerate(rows, start=2) if row]
