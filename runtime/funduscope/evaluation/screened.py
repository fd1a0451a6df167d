"""Take labelled photographs through the whole pipeline, a patient at a time.

This is the one path of `validate`, `calibrate`, `evaluate` and `bench accuracy`.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from funduscope.clinical import Eye, Grade, Unphotographed
from funduscope.conditions import Condition
from funduscope.conditions.base import Value
from funduscope.datasets.chosen import Chosen
from funduscope.datasets.rows import Framing, Row
from funduscope.errors import UnreadablePhotoError
from funduscope.evaluation.gate_metrics import GateCase
from funduscope.evaluation.validation.comparison import call_for
from funduscope.gate.problems import Problem
from funduscope.photo.disc import crop_close_up
from funduscope.photo.files.source import Source, read
from funduscope.result import ScreeningResult
from funduscope.result.answer import Answer
from funduscope.result.eyes import EyeResult, PhotoResult
from funduscope.screener import Screener
from funduscope.screening.examiner import Examined
from funduscope.screening.networks import Findings, find
from funduscope.screening.referral import shows_one_side, unseen_files
from funduscope.system.parallel import ordered_map
from funduscope.system.progress import track

_MARK_LENGTH = 12


@dataclass(frozen=True)
class Screened:
    rows: Mapping[Eye, Sequence[Row]]  # for each eye that has any, in the order of its photographs
    result: ScreeningResult

    @property
    def eyes(self) -> dict[Eye, EyeResult]:
        return {eye: found for eye, found in self.result.eyes.items() if found}

    @property
    def photos(self) -> list[tuple[Eye, Row, PhotoResult]]:
        return [
            (eye, row, photo)
            for eye, found in self.eyes.items()
            for row, photo in zip(self.rows[eye], found.photos, strict=True)
        ]

    @property
    def labels(self) -> dict[Eye, Answer]:
        return {eye: worst_labels(rows) for eye, rows in self.rows.items()}

    def urgent(self, conditions: Collection[Condition]) -> bool:
        """By the labels of these conditions."""
        values = (pair for eye in self.labels.values() for pair in eye.values.items())
        return any(c in conditions and c.definition.is_urgent(value) for c, value in values)

    def reference(self, condition: Condition) -> bool | None:
        return call_for(self.labels.values(), condition)


def worst_labels(rows: Sequence[Row]) -> Answer:
    """Of one eye, as a lesion may show in one of its photographs only."""
    worst: dict[Condition, Value] = {}
    for condition in Condition:
        labels = (row.label(condition.definition.column) for row in rows)
        if (value := max((each for each in labels if each is not None), default=None)) is not None:
            worst[condition] = value if isinstance(value, Grade) else bool(value)
    return Answer.of(worst)


def model_call(eyes: Mapping[Eye, EyeResult], condition: Condition) -> bool | None:
    """As the referral rules have it, for the eyes that were photographed."""
    doubt = shows_one_side(eyes, [condition]) or unseen_files(eyes)
    return call_for((eye.answer for eye in eyes.values()), condition, may_clear=not doubt)


def mark_of(checksum: str) -> str:
    """Enough of a photograph's checksum to know it again."""
    return checksum[:_MARK_LENGTH]


def examine_row(
    screener: Screener, row: Row, file: Source, conditions: Sequence[Condition]
) -> Examined:
    """The gate knows whole fields only, so a close-up goes straight to the glaucoma network."""
    model = screener.bundle.manifest.models.glaucoma
    if row.framing is not Framing.DISC or model is None:
        return screener.examine(file, conditions)[0]
    try:
        crop = crop_close_up(read(file), model.input_size)
    except UnreadablePhotoError as error:
        return Examined(PhotoResult(error.name, None, (Problem.UNREADABLE,), cause=error.cause))
    (found,) = find(screener.sessions["glaucoma"], [crop], model.heads("glaucoma"))
    return Examined(PhotoResult(row.path.name, None, findings=found, disc_crop=crop))


def without_gate(screener: Screener, photo: PhotoResult) -> Findings:
    """Its findings, and those on the whole field that the gate did not let count."""
    heads = screener.bundle.manifest.models.heads
    withheld = {c: h for c, h in heads.items() if h.task == "dr" and c not in photo.findings}
    if photo.crop is None or not withheld:
        return dict(photo.findings)
    return find(screener.sessions["dr"], [photo.crop], withheld)[0] | dict(photo.findings)


def gate_case(row: Row, examined: Examined) -> GateCase | None:
    if (retina := examined.retina) is None or (reading := examined.result.reading) is None:
        return None
    disc, fovea = (retina.to_unit(*point) if point else None for point in (row.disc, row.fovea))
    return GateCase(row, reading, disc, fovea)


def screen_patients(
    screener: Screener,
    chosen: Chosen,
    conditions: Sequence[Condition],
    inspect: Callable[[Row, Examined], None] = lambda row, examined: None,
) -> Iterator[Screened]:
    """An eye with no row is excused, so a patient is judged on the eyes that the data has.

    `inspect` sees each photograph while it is still decoded, on the thread that examined it.
    """

    def examine(row: Row) -> Examined:
        inspect(row, examined := examine_row(screener, row, chosen.file_of(row), conditions))
        return replace(examined, retina=None)

    def screen(rows: Sequence[Row]) -> Screened:
        photos = [examine(row) for row in rows]
        eyes = _eyes(rows, photos)
        result = screener.conclude(
            list(zip(eyes, photos, strict=True)),
            patient=rows[0].patient or rows[0].image,
            conditions=conditions,
            unphotographed={eye: Unphotographed.ABSENT for eye in Eye if eye not in eyes},
        )
        own = {eye: [r for r, e in zip(rows, eyes, strict=True) if e is eye] for eye in eyes}
        return Screened(own, result)

    patients = chosen.patients
    yield from track(ordered_map(screen, patients, 2), "Scoring", len(patients))


def _eyes(rows: Sequence[Row], photos: Sequence[Examined]) -> list[Eye]:
    """As labelled, or else as they look. One that shows nothing may be the eye that is missing."""
    known = [row.eye or photo.result.side for row, photo in zip(rows, photos, strict=True)]
    spare = next((eye for eye in Eye if eye not in known), Eye.RIGHT)
    return [eye or spare for eye in known]
