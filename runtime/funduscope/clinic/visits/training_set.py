"""Labelled visits as a de-identified data set that `funduscope train` and `bench accuracy` read."""

import io
import math
import secrets
import zipfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from funduscope.clinic.patients import registry
from funduscope.clinic.visits import archive
from funduscope.clinical import Eye
from funduscope.conditions import Condition
from funduscope.datasets.splits import seeded_split
from funduscope.errors import FunduscopeError, RecordsError
from funduscope.gate.problems import NO_FIELD, Caution, Problem
from funduscope.locale import _
from funduscope.photo.files.source import PhotoFile
from funduscope.photo.lettering import has_lettering
from funduscope.photo.retina import load_retina
from funduscope.records.visit import Manner, PhotoRecord, Visit
from funduscope.store import Store
from funduscope.system.progress import track
from funduscope.system.spreadsheet import Cell, csv_bytes
from funduscope.system.storage import make_private, scratch_folder

_SIZE = 1024  # enough for the disc crop too
_LABELS = [condition.definition.column for condition in Condition]
_HEADER = (
    "image",
    "patient",
    "eye",
    "split",
    *_LABELS,
    "camera",
    *(f"{c}_source" for c in _LABELS),
)
_LEFT = "left"
_NOT_THIS_EYE = {*NO_FIELD, Problem.DUPLICATE_PHOTO}


@dataclass(frozen=True)
class Exported:
    images: int
    with_lettering: int  # left out
    faults: tuple[str, ...] = ()  # a line for each photograph that is missing or damaged

    def __str__(self) -> str:
        text = _("Wrote {count} labelled photographs.").format(count=self.images)
        left_out = _("Left out {count} that seem to have text over the retina.")
        lost = _("Left out {count} that cannot be read.")
        counts = {left_out: self.with_lettering, lost: len(self.faults)}
        return " ".join([text, *(line.format(count=n) for line, n in counts.items() if n)])


def export_training_set(
    store: Store, visit_ids: Sequence[str], out: Path, left_too: bool = False
) -> Exported:
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise RecordsError(_("{out}: not empty; choose another folder").format(out=out))
    out.parent.mkdir(parents=True, exist_ok=True)
    with scratch_folder(out.parent, ".export-") as scratch:
        make_private(folder := scratch / "set")
        (folder / "images").mkdir()
        done = _write(
            store, visit_ids, lambda name, data: (folder / name).write_bytes(data), left_too
        )
        if out.exists():
            out.rmdir()
        folder.rename(out)
    return done


def zip_training_set(store: Store, visit_ids: Sequence[str]) -> tuple[Exported, bytes]:
    files: dict[str, bytes] = {}
    done = _write(store, visit_ids, files.__setitem__)
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as zipped:
        for name in sorted(files):
            zipped.writestr(f"training-set/{name}", files[name])
    return done, packed.getvalue()


def _write(
    store: Store,
    visit_ids: Sequence[str],
    put: Callable[[str, bytes], object],
    left_too: bool = False,
) -> Exported:
    """Only the field's pixels are kept. Names, and the order of rows, are random in each export."""
    rows: list[list[Cell]] = []
    aliases: dict[str, str] = {}
    seen: set[str | None] = set()
    with_lettering, faults = 0, []
    ordered = _last_signed_first(store, visit_ids)
    for visit in track(archive.load_each(store, ordered), "Exporting", len(ordered)):
        if visit.patient.declines_training:
            continue
        files = archive.StoredFiles(store, visit.id)
        opaque = registry.opaque_id(store, visit.patient.id)
        alias = aliases.setdefault(opaque, f"p{secrets.token_hex(6)}")
        for eye, photo, labels in _labelled(visit):
            if photo.original is None or photo.sha256 in seen:
                continue
            seen.add(photo.sha256)
            try:
                retina = load_retina(PhotoFile(photo.original, files[photo.original]), _SIZE)
            except FunduscopeError as error:
                faults.append(str(error))
                continue
            crop = retina.crop(min(_SIZE, round(retina.diameter)))
            if has_lettering(crop):
                with_lettering += 1
                continue
            name, encoded = f"images/{secrets.token_hex(8)}.jpg", io.BytesIO()
            Image.fromarray(crop).save(encoded, "JPEG", quality=95, subsampling=0)
            put(name, encoded.getvalue())
            side = None if Caution.WRONG_EYE in photo.warnings else eye
            # By the stored ID, so that a patient keeps their split from export to export.
            sources = [
                _source(visit, eye, c) if label is not None else None
                for c, label in zip(Condition, labels, strict=True)
            ]
            kept = [
                None if source == _LEFT and not left_too else label
                for label, source in zip(labels, sources, strict=True)
            ]
            rows.append([name, alias, side, seeded_split(opaque), *kept, photo.camera, *sources])
        # A photograph that this signature could not judge takes no earlier label either.
        if visit.review:
            seen |= {p.sha256 for eye in visit.screening.eyes.values() for p in eye.photos}
    if not rows:
        raise RecordsError(_("no signed visit has a photograph that can be exported"))
    put("labels.csv", csv_bytes(_HEADER, sorted(rows, key=lambda row: str(row[0]))))
    return Exported(len(rows), with_lettering, tuple(faults))


def _last_signed_first(store: Store, visit_ids: Sequence[str]) -> list[str]:
    """A photograph that was kept for a retake is in two visits, and takes its latest label."""
    with store.reading() as db:
        last = dict(map(tuple, db.execute("SELECT visit, max(number) FROM reviews GROUP BY visit")))
        # An eye clinic's answer outranks any signature.
        seen = db.execute("SELECT id FROM visits WHERE stage = 'seen'")
        last |= {each: math.inf for (each,) in seen}
    return sorted((each for each in visit_ids if each in last), key=last.__getitem__, reverse=True)


def _source(visit: Visit, eye: Eye, condition: Condition) -> str:
    """A grader who sees the model's answer tends to leave it, so that is the weakest label."""
    if condition in visit.found_by_eye_clinic(eye).values:
        return "eye_clinic"
    if visit.review and visit.review.manner is not Manner.OPEN:
        return visit.review.manner
    signed, model = visit.answer(eye).values, visit.screening.eyes[eye].answer.values
    return _LEFT if signed[condition] == model.get(condition) else "changed"


def _labelled(visit: Visit) -> Iterator[tuple[Eye, PhotoRecord, list[Cell]]]:
    """An eye's label goes to the photographs that could be judged, or to all if none could."""
    for eye in Eye:
        photos, answer = visit.screening.eyes[eye].photos, visit.reference(eye)
        for photo in photos:
            labels: dict[Condition, Cell] = {
                condition: int(value)
                for condition, value in answer.values.items()
                if condition in photo.judged_for
                or all(condition not in p.judged_for for p in photos)
            }
            if labels and not _NOT_THIS_EYE & set(photo.problems):
                yield eye, photo, [labels.get(condition) for condition in Condition]
