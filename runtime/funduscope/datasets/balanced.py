"""The TSBN paper's test set, which has as many images of each grade.

It depends on no seed, so that all runs share it and `bench` can find it again.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from funduscope.clinical import Grade
from funduscope.datasets.rows import Framing, Row
from funduscope.datasets.splits import Split, seeded_split
from funduscope.system.storage import sha256


def with_balanced_test(rows: Sequence[Row], per_grade: int) -> list[Row]:
    """Draw it from each data set's own test part if it has one, else from rows with no split."""
    sets: dict[Path, list[Row]] = defaultdict(list)
    for row in rows:
        sets[row.folder].append(row)
    return [row for own in sets.values() for row in _rebalanced(own, per_grade)]


def _rebalanced(rows: Sequence[Row], per_grade: int) -> list[Row]:
    graded = [r for r in rows if r.dr_grade is not None and r.framing is Framing.FIELD]
    given = [row for row in graded if row.split is Split.TEST and not row.split_drawn]
    pool = given or [row for row in graded if row.split_drawn]
    counts = Counter(row.dr_grade for row in pool)
    if given and min(counts[grade] for grade in Grade) < per_grade:
        return list(rows)  # a small test part stands as it was published
    quota = per_grade if given else min(per_grade, min(counts.values(), default=0) // 2)
    drawn = [row for row in draw_test(pool, quota) if row.split is Split.TEST or not given]
    pooled = {id(row) for row in pool}
    return [row for row in rows if id(row) not in pooled] + drawn


def draw_test(rows: Sequence[Row], quota: int) -> Iterator[Row]:
    """A test patient's images beyond the quota are left out: a fellow eye would leak its grade."""
    room = {row.dr_grade: quota for row in rows}
    patients: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        patients[row.patient or row.image].append(row)
    for name in sorted(patients, key=lambda name: sha256(f"test {name}".encode(errors="replace"))):
        if not any(room[row.dr_grade] for row in patients[name]):
            split = Split.VAL if seeded_split(name) is Split.VAL else Split.TRAIN
            yield from (row.model_copy(update={"split": split}) for row in patients[name])
            continue
        for row in patients[name]:
            if room[row.dr_grade]:
                room[row.dr_grade] -= 1
                yield row.model_copy(update={"split": Split.TEST})
