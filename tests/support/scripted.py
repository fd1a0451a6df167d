"""A screener whose answers the test chooses, for tests of workflows that screen many files."""

import copy
from dataclasses import replace

import numpy as np

from funduscope.clinical import Eye, Grade
from funduscope.conditions import Condition
from funduscope.photo.files.source import read
from funduscope.records.patient import Patient
from funduscope.records.recording import record_visit
from funduscope.system.storage import sha256
from tests.support.pictures import retina, saved, with_spots

ILL = b"ILL!"
"""In a file's bytes, as is LEFT or RGHT."""


def scripted(screener):
    """Each file gets the real findings of a plainly healthy or plainly diseased eye."""
    plain = {
        (eye, ill): screener.examine(saved(with_spots(retina(eye), 90 * ill)))[0]
        for eye in Eye
        for ill in (False, True)
    }

    def shrunk(result):
        return replace(result, crop=result.crop[::16, ::16], disc_crop=result.disc_crop[::16, ::16])

    def examine(source, conditions=None):
        file = read(source)
        if b"LEFT" not in file.data and b"RGHT" not in file.data:
            return screener.examine(file, conditions)
        found = plain[Eye.LEFT if b"LEFT" in file.data else Eye.RIGHT, ILL in file.data]
        result = replace(shrunk(found.result), name=file.name, sha256=sha256(file.data))
        return [replace(found, result=result)]

    view = copy.copy(screener)
    view.examine = examine
    return view


def mark(eye, ill, serial):
    return (b"LEFT" if eye == "left" else b"RGHT") + ILL * ill + f"#{serial}#".encode()


def with_details(screener, patient):
    """A visit and its files, whose left eye has a lesion of each kind and likely myopia."""
    originals = {eye: [saved(retina(eye)) + patient.encode()] for eye in Eye}
    left, right = (screener.examine(originals[eye])[0] for eye in (Eye.LEFT, Eye.RIGHT))
    chances, found = np.zeros((2, 128, 128), np.float32), dict(left.result.findings)
    chances[0, 40:44, 70:74] = chances[1, 80:84, 60:64] = 1
    found[Condition.DR] = replace(found[Condition.DR], grade=Grade.MODERATE, lesions=chances)
    found["other_disease"] = replace(found["other_disease"], suspect=True, likely="myopia")
    left = replace(left, result=replace(left.result, findings=found))
    result = screener.conclude([(Eye.LEFT, left), (Eye.RIGHT, right)])
    return record_visit(result, Patient(id=patient), originals)
