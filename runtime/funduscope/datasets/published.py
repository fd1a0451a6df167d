"""Turn the label files of public data sets into our own columns. Each is known by its header."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass

from funduscope.datasets import odir
from funduscope.pairing.names import parse_name

Cells = dict[str, str]

_MAY_BE_ADDED = ("split", "patient", "eye")  # our own columns, in someone's copy of a file


def patient_and_eye(stem: str) -> Cells:
    """From a name such as 10_left or 265_l1; nothing if it does not give both."""
    name = parse_name(stem)
    return {"patient": name.before, "eye": name.eye} if name.eye and not name.anonymous else {}


def _deepdrid(cells: Cells) -> Cells:
    graded = [eye for eye in ("left", "right") if f"{eye}_eye_dr_level" in cells]
    named = patient_and_eye(cells.get("image_id", "")).get("eye")
    eye = graded[0] if len(graded) == 1 else named
    return {"eye": eye or "", "dr_grade": cells.get(f"{eye}_eye_dr_level", "")}


@dataclass(frozen=True)
class Layout:
    name: str
    known_by: tuple[str, ...]
    columns: Mapping[str, str]  # theirs to ours
    derive: Callable[[Cells], Cells] = lambda cells: {}
    held_out: str = "test"  # the word for the part that serves as our test split
    images: Callable[[Cells], Iterable[Cells]] = lambda cells: [cells]  # that one row describes

    def translate(self, cells: Cells) -> Cells:
        renamed = {ours: cells.get(theirs, "") for theirs, ours in self.columns.items()}
        added = {name: cell for name, cell in cells.items() if name in _MAY_BE_ADDED}
        merged = renamed | self.derive(cells) | added
        return {name: cell for name, cell in merged.items() if cell}


LAYOUTS = (
    Layout(
        "EyePACS",
        ("image", "level"),
        {"image": "image", "level": "dr_grade"},
        lambda cells: patient_and_eye(cells.get("image", "")),
    ),
    Layout("APTOS", ("id_code", "diagnosis"), {"id_code": "image", "diagnosis": "dr_grade"}),
    Layout(
        "DeepDRiD",
        ("image_id", "left_eye_dr_level", "right_eye_dr_level"),
        {"image_id": "image", "patient_id": "patient", "overall_quality": "good_quality"}
        | {name: name for name in ("clarity", "field_definition", "artifact")},
        _deepdrid,
        held_out="valid",
    ),
    Layout(
        "IDRiD",
        ("image_name", "retinopathy_grade"),
        {
            "image_name": "image",
            "retinopathy_grade": "dr_grade",
            "risk_of_macular_edema": "dme_risk",
        },
    ),
    Layout(
        "ODIR",
        ("id", "left_fundus", "left_diagnostic_keywords", "right_diagnostic_keywords"),
        {"image": "image", "id": "patient", "patient_age": "age", "patient_sex": "sex"},
        odir.labels,
        images=odir.eyes,
    ),
    Layout(
        "HYGD",
        ("image_name", "patient", "label"),
        {"image_name": "image", "label": "glaucoma"}
        | {name: name for name in ("patient", "quality_score")},
    ),
)


def layout_of(header: Collection[str]) -> Layout | None:
    return next((layout for layout in LAYOUTS if set(layout.known_by) <= set(header)), None)


def part_of(file_name: str) -> str | None:
    """Which part of its data set a label file is for: "train", "valid", "test", or None."""
    name = file_name.lower().replace("solution", "test")  # EyePACS's retinopathy_solution.csv
    return next(
        (part for part in ("test", "valid", "train") if re.search(rf"(?<![a-z]){part}", name)), None
    )
