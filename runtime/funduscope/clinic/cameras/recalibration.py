"""After an upgrade, fit a camera's calibration again from its signed visits."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from funduscope.bundle import Bundle
from funduscope.clinic import audit
from funduscope.clinic.cameras.camera import Camera
from funduscope.clinic.cameras.use_cases import Cameras
from funduscope.clinic.review.signed_visits import first_visits
from funduscope.clinic.visits import archive
from funduscope.conditions import Condition
from funduscope.datasets.chosen import Chosen
from funduscope.datasets.rows import Row
from funduscope.datasets.splits import Split
from funduscope.errors import DataError
from funduscope.evaluation.thresholds.refitting import Tuning
from funduscope.evaluation.thresholds.site import Aims, photographs_in, tune_for_site
from funduscope.photo.files.source import PhotoFile
from funduscope.records.visit import Visit
from funduscope.store import Store

log = logging.getLogger("funduscope")

_MOST = 600  # patients, the latest: each is screened again
_NEARLY_ALL = 0.95


def recalibrate(store: Store, bundle: Bundle, camera: Camera) -> None:
    """It goes into service only if it meets its targets and does no harm. Until one does, the
    bundle's own is used and the admin has a notice."""
    cameras = Cameras(store, lambda: bundle, lambda right: audit.SERVICE)
    if camera.in_service is None or any(map(cameras.applies, cameras.calibrations(camera))):
        return
    chosen, tunings = _signed_photographs(store, cameras, camera), list[Tuning]()
    for name in camera.in_service.calibrations.keys() & bundle.manifest.models.heads.keys():
        with suppress(DataError):  # too few, so that condition keeps the bundle's
            tunings += tune_for_site(
                bundle, chosen, Aims(), Condition(name), turned=camera.upside_down
            )
    if not tunings:
        return
    sound = all(tuning.is_sound for tuning in tunings)
    saved = cameras.save_calibration(
        camera,
        {tuning.condition: tuning.new for tuning in tunings},
        " ".join(["Fitted again from signed visits.", *(tuning.summary for tuning in tunings)]),
        sound,
        photographs_in(tunings),
    )
    if sound:
        cameras.put_in_service(camera, saved.number)
        log.warning("%s: calibration %d is now in service", camera.label, saved.number)


def fair_sample(visits: Sequence[Visit]) -> list[Visit]:
    """Signed visits that stand for all of these.

    Review favours the old networks' referrals, which would hide what they missed. So unless nearly
    all are signed, only the random sample counts, whatever its outcomes.
    """
    signed = [visit for visit in visits if visit.review]
    whole = len(signed) >= _NEARLY_ALL * len(visits)
    return [visit for visit in signed if whole or archive.is_sampled(visit.id)]


def _signed_photographs(store: Store, cameras: Cameras, camera: Camera) -> Chosen:
    own = {visit for visit, used in cameras.by_visit().items() if used == [camera.label]}
    with store.reading() as db:
        ordered = [v for (v,) in db.execute("SELECT id FROM visits ORDER BY number") if v in own]
    firsts = first_visits(archive.load_each(store, ordered))[-10 * _MOST :]
    visits = fair_sample(list(archive.load_each(store, firsts)))[-_MOST:]

    def file_of(row: Row) -> PhotoFile:
        return PhotoFile(row.image, archive.StoredFiles(store, row.patient or "")[row.image])

    return Chosen(camera.label, [row for visit in visits for row in _rows(visit)], {}, file_of)


def _rows(visit: Visit) -> Iterator[Row]:
    for eye, record in visit.screening.eyes.items():
        labels = {c.definition.column: int(v) for c, v in visit.reference(eye).values.items()}
        whose = {"folder": Path(), "split": Split.VAL, "patient": visit.id, "eye": eye}
        for photo in record.photos:
            if photo.original and photo.judged_for:
                yield Row.model_validate({"image": photo.original, **whose, **labels})
