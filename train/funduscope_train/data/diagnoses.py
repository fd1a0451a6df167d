"""What a row's `diagnosis` adds to its label columns. None stands for what it does not settle.

The phrases are those of ODIR-5K, JSIEC and the Mexican set.
"""

from funduscope.clinical import Grade
from funduscope.datasets.labels import Row

_GRADE_RANGES = {"dr3": (3, 4), "npdr": (1, 3), "diabetic retinopathy": (1, 4)}
# These bleed, leak or scar as retinopathy does, or hide it.
_LIKE_RETINOPATHY = (
    *("rvo", "occlusion", "hyperten", "fibrosis", "silicon", "macul", "diabet", "laser"),
    *("hemorrhage", "white vessel", "cataract", "opacity"),
)

NAMED = {  # the phrases that mean each, and those that leave it open
    "degeneration": (("age-related",), ("maculopathy", "drusen", "yellow-white")),
    "occlusion": (("vein occlusion", "brvo", "crvo"), ("white vessel", "artery occlusion", "rao")),
    "myopia": (("myopi",), ("atroph",)),
    "laser": (("laser",), ("proliferative diabetic", "dr3", "silicon")),
}
"""The other diseases that a network names."""

_ABNORMAL_DISC = ("disc swelling", "disc edema", "optic atrophy", "optic nerve atrophy")
_MAYBE_ABNORMAL_DISC = (
    *("disc", "optic", "glaucoma", "crvo", "central retinal", "rao", "severe hyperten", "vkh"),
    *("pigmentosa", "myelinated", "myopi", "proliferative diabetic", "dr3", "fibrosis", "silicon"),
)


def grade_range(row: Row) -> tuple[int, int]:
    """The lowest and the highest grade that the eye may have."""
    if row.dr_grade is not None:
        return row.dr_grade, row.dr_grade
    if row.diagnosis in _GRADE_RANGES:
        return _GRADE_RANGES[row.diagnosis]
    if row.diagnosis and row.label("other_disease") and not row.mentions(*_LIKE_RETINOPATHY):
        return Grade.NONE, Grade.NONE
    return Grade.NONE, Grade.PROLIFERATIVE


def named(row: Row, disease: str) -> bool | None:
    sure, unsure = NAMED[disease]
    if row.mentions(*sure):
        return True
    if row.diagnosis and row.label("other_disease") is not None and not row.mentions(*unsure):
        return False
    return False if grade_range(row)[1] <= Grade.MILD and not row.diagnosis else None


def abnormal_disc(row: Row) -> bool | None:
    """Whether the disc is swollen or pale."""
    if row.mentions(*_ABNORMAL_DISC):
        return True
    if row.mentions(*_MAYBE_ABNORMAL_DISC, "blur"):
        return None
    return False if row.diagnosis or row.glaucoma == 0 else None
