"""ODIR-5K, whose labels are each eye's diagnostic keywords. Where they leave doubt, it has none."""

from collections.abc import Iterator

from funduscope.datasets.rows import plain

TABLE, WORKBOOK = "full_df.csv", "data.xlsx"

Cells = dict[str, str]

CLOUDED = ("cataract", "opacity", "low image quality")
_GRADES = {
    "proliferative diabetic": 4,
    "severe nonproliferative": 3,
    "moderate non proliferative": 2,
    "mild nonproliferative": 1,
}
_UNSURE_GRADE = ("suspected moderate", "suspected diabetic", "suspicious", "laser")
# These bleed or leak as retinopathy does, so an eye with one is no example of grade 0.
_LIKE_RETINOPATHY = (
    "diabetic",
    "hypertensive",
    "occlusion",
    "hemorrhage",
    "white vessel",
    "wet age",
)
_ODD_DISC = ("suspected glaucoma", "optic nerve", "optic disc", "myopi")
_OTHER_DISEASE = (
    *("macular degeneration", "maculopathy", "macular epiretinal", "over the macula"),
    *("myopi", "occlusion", "optic nerve atrophy", "disc edema", "pigmentosa"),
)
_NOTHING_ELSE = {"normal fundus", "lens dust", "mild nonproliferative retinopathy"}


def eyes(row: Cells) -> Iterator[Cells]:
    """The workbook has a row for each patient, and the CSV file one for each `filename`."""
    for eye in ("left", "right"):
        image = row.get(f"{eye}_fundus", "")
        if image and row.get("filename", image) == image:
            yield row | {"image": image, "eye": eye}


def labels(row: Cells) -> Cells:
    text = plain(row.get(f"{row['eye']}_diagnostic_keywords", "")).lower()
    keywords = {word.strip() for word in text.split(",")} - {""}

    def mentions(*phrases: str) -> bool:
        return any(phrase in text for phrase in phrases)

    found: dict[str, int] = {}
    if not keywords:
        return {}
    grade = max((grade for name, grade in _GRADES.items() if mentions(name)), default=0)
    if not mentions(*_UNSURE_GRADE) and (grade or not mentions(*_LIKE_RETINOPATHY, *CLOUDED)):
        found["dr_grade"] = grade
    if "glaucoma" in keywords:
        found["glaucoma"] = 1
    elif not mentions(*_ODD_DISC, *CLOUDED):
        found["glaucoma"] = 0
    certain = [word for word in keywords if not word.startswith("suspected macular")]
    if any(name in word for word in certain for name in _OTHER_DISEASE):
        found["other_disease"] = 1
    elif keywords <= _NOTHING_ELSE:
        found["other_disease"] = 0
    return {"diagnosis": text} | {column: str(value) for column, value in found.items()}
