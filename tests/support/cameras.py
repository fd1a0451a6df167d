"""Calibrations, runs of patients and dirty lenses, for the cameras' tests."""

import io

import numpy as np
from PIL import Image

from funduscope import Eye, Grade
from funduscope.bundle.manifest import GradeCalibration
from funduscope.clinic.visits import archive, saving
from funduscope.records.recording import stored_jpeg
from funduscope_bench.lens import AddedSpeck
from tests.support.visits import copied

REFERS_ALL = {"dr": GradeCalibration(referable_threshold=0)}
SPECK = AddedSpeck(0.4, -0.3, 0.015, -0.2)


def with_eyes(visit, change):
    eyes = {eye: change(record) for eye, record in visit.screening.eyes.items()}
    return visit.model_copy(update={"screening": visit.screening.model_copy(update={"eyes": eyes})})


def referred(record):
    return record.model_copy(update={"dr": record.dr.model_copy(update={"grade": Grade.MODERATE})})


def refused(record):
    return record.model_copy(update={"dr": None})


def add_rows(store, screened, changes, first=0):
    """A patient for each change to both eyes, or None. It is quick, as no file is written."""
    visits = [copied(screened, str(first + n))[0] for n in range(len(changes))]
    visits = [with_eyes(v, c) if c else v for v, c in zip(visits, changes, strict=True)]
    with store.writing() as db:
        for visit in visits:
            archive.insert(db, visit, {}, "test")
    return visits


def add_pictured(store, screened, patients, speck=None, days_ago=0):
    """Each retina is the sample's, turned by an angle of its own."""
    for patient in patients:
        rng, (visit, files) = (
            np.random.default_rng(patient),
            copied(screened, str(patient), days_ago),
        )
        for eye in Eye:
            name = visit.screening.eyes[eye].photos[0].field
            turned = np.asarray(_crop(files[name]).rotate(rng.uniform(0, 360), Image.BILINEAR))
            files[name] = stored_jpeg(speck.on(turned, rng) if speck else turned)
        saving.save(store, visit, files, "test")


def _crop(data):
    return Image.open(io.BytesIO(data)).reduce(2)  # to the size that is compared
