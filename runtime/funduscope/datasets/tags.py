"""What a DICOM file says of its patient, for the columns that a label file lacks."""

from contextlib import suppress
from datetime import date
from pathlib import Path

from funduscope.datasets.published import Cells


def cells_in_tags(path: Path) -> Cells:
    """Nothing for another kind of file, or for one that cannot be read."""
    if path.suffix.lower() != ".dcm":
        return {}
    from funduscope.photo.files.dicom_header import read_tags

    tags = None
    with suppress(OSError), path.open("rb") as file:
        tags = read_tags(file)
    if tags is None:
        return {}
    age = age_on(tags.taken, tags.identity.birth_date)
    cells = {
        "patient": tags.patient_id,
        "eye": tags.eye or "",
        "sex": tags.sex,
        "age": "" if age is None else str(age),
    }
    return {name: cell for name, cell in cells.items() if cell}


def age_on(day: date | None, born: date | None) -> int | None:
    if day is None or born is None or born > day:
        return None
    return day.year - born.year - ((day.month, day.day) < (born.month, born.day))
