"""Folders of files that pairing can sort without decoding them."""

from funduscope.pairing import read_folder
from tests.support.pictures import dicom, retina

JPEG = b"\xff\xd8\xff"


def tagged(patient, side, date="20260105", **tags):
    return dicom(retina(size=16), PatientID=patient, ImageLaterality=side, StudyDate=date, **tags)


def read(folder, files, pattern=None):
    """`files` is their names, with or without their contents."""
    for name, data in (files if isinstance(files, dict) else dict.fromkeys(files, JPEG)).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return read_folder(folder, pattern)


def clearable(contents):
    """The visits that healthy photographs would clear."""
    return [visit for visit in contents.visits if all(visit.photos.values()) and not visit.left_out]
