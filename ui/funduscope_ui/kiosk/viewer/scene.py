"""What the viewer is told of a visit at once, and what it may ask for later.

Positions are measured from the centre of a photograph's field, in the field's radii.
"""

import base64
import io
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from PIL import Image

from funduscope.clinic.service import Clinic
from funduscope.clinical import Eye
from funduscope.conditions import Condition
from funduscope.conditions.base import Crop
from funduscope.errors import FunduscopeError
from funduscope.gate.problems import Problem
from funduscope.locale import _
from funduscope.photo.display import Display
from funduscope.photo.files.source import PhotoFile
from funduscope.photo.lesions import lesion_outlines
from funduscope.photo.overlay import outlines
from funduscope.records.landmarks import Alignment
from funduscope.records.visit import EyeRecord, Files, PhotoRecord, Visit
from funduscope.reports import wording
from funduscope.reports.changes import changes
from funduscope.system.arrays import Pixels
from funduscope_ui.kiosk import parts

Json = dict[str, Any]
Offer = Callable[[], Json]

_SMALLEST_LEVEL = 512  # pixels; about a pane on a small screen
_QUALITY = 95  # of the JPEG that carries a picture, with no colour subsampled


@dataclass(frozen=True)
class Scene:
    clinic: Clinic
    visit: Visit
    files: Files
    last_time: Mapping[Eye, Visit]

    @property
    def id(self) -> str:
        """It changes when a late photograph joins the visit."""
        return f"{self.visit.id}-{len(self.visit.screening.revised)}"

    def described(self) -> Json:
        patient = self.visit.patient
        return {
            "patient": [patient.id, patient.name],
            "day": str(self.visit.photographed),
            "conditions": list(self.visit.screening.conditions),
            "eyes": {eye.value: self._eye(eye) for eye in Eye},
            "words": _words(),
        }

    def offers(self) -> dict[str, Offer]:
        """By name. The page can have nothing but these, whatever it asks for."""
        offers: dict[str, Offer] = {}
        for eye in Eye:
            then = self.last_time.get(eye)
            for visit in filter(None, (self.visit, then)):
                for position in range(len(visit.screening.eyes[eye].photos)):
                    name, which = _name(visit, eye, position), (visit, eye, position)
                    offers[f"{name}/plain"] = partial(self._picture, *which, enhanced=False)
                    offers[f"{name}/enhanced"] = partial(self._picture, *which, enhanced=True)
                    offers[f"{name}/landmarks"] = partial(self._landmarks, *which)
                    if then and visit is self.visit:
                        offers[f"{name}/last-time"] = partial(self._compared, eye, position)
        return offers

    def _eye(self, eye: Eye) -> Json:
        record, then = self.visit.screening.eyes[eye], self.last_time.get(eye)
        return {
            "label": eye.label,
            "missing": wording.without_photo(record),
            "photos": _photos(self.visit, self.files, eye),
            "first": _first(record),
            "lastTime": then and str(then.photographed),
            "changes": changes(self.visit, then, eye) if then else [],
        }

    def _picture(self, visit: Visit, eye: Eye, position: int, enhanced: bool) -> Json:
        """Every pixel of the original, or of the crop if a program stored no more than that."""
        files = self.files if visit is self.visit else self.clinic.files(visit.id)
        photo = visit.screening.eyes[eye].photos[position]
        if photo.original:
            file, preview = PhotoFile(photo.name, files[photo.original]), _preview(files, photo)
            shown = Display.of(file, preview["levels"][0]["width"] if preview else _SMALLEST_LEVEL)
        elif photo.field:
            shown = Display(wording.crop(files, photo.field), left=-1, top=-1, width=2)
        else:
            raise FunduscopeError(Problem.UNREADABLE.advice)
        levels = (shown.enhanced() if enhanced else shown).pyramid(_SMALLEST_LEVEL)
        place = {"left": shown.left, "top": shown.top, "width": shown.width}
        return {**place, "levels": [_level(pixels) for pixels in levels]}

    def _landmarks(self, visit: Visit, eye: Eye, position: int) -> Json:
        return self.clinic.viewing.landmarks(visit.id, eye, position).model_dump()

    def _compared(self, eye: Eye, position: int) -> Json:
        """Last time's photographs, each lined up on this one. The best match comes first."""
        then, find = self.last_time[eye], self.clinic.viewing.landmarks
        record, ours = then.screening.eyes[eye], find(self.visit.id, eye, position)
        photos, shifts = _photos(then, self.clinic.files(then.id), eye), {}
        for number, photo in enumerate(photos):
            photo["doubt"] = _("Not aligned: the disc or the fovea was not found.")
            try:
                theirs = find(then.id, eye, number)
            except FunduscopeError:  # a lost file; its pane says so
                continue
            photo["landmarks"] = theirs.model_dump()
            if alignment := theirs.onto(ours):
                photo["alignment"] = _alignment(alignment)
                rough = _("Only roughly aligned: the fovea is hard to place.")
                photo["doubt"] = rough if ours.faint_fovea or theirs.faint_fovea else ""
                shifts[number] = photo["refused"], abs(alignment.shift)
        return {
            "photos": photos,
            "first": min(shifts, key=shifts.__getitem__, default=_first(record)),
        }


def _name(visit: Visit, eye: Eye, position: int) -> str:
    return f"{visit.id}/{eye}/{position}"


def _photos(visit: Visit, files: Files, eye: Eye) -> list[Json]:
    record, open_warnings = visit.screening.eyes[eye], wording.open_warnings(visit, eye)
    return [
        {
            "id": _name(visit, eye, position),
            "name": photo.name,
            "refused": not photo.judged_for,
            "advice": [a for a in photo.advice if a in open_warnings or not photo.judged_for],
            # Where no single retina was found, the field is a guess, and the whole picture shows.
            "uncropped": Problem.NOT_FUNDUS in photo.problems,
            "preview": _preview(files, photo),
            "landmarks": photo.landmarks and photo.landmarks.model_dump(),
            "evidence": _evidence(record, files, position),
        }
        for position, photo in enumerate(record.photos)
    ]


def _first(record: EyeRecord) -> int:
    """The photograph that decided the most pressing finding, or else the latest."""
    ranked = sorted(
        record.findings.items(), key=lambda pair: not pair[0].definition.refers(pair[1].value)
    )
    return ranked[0][1].evidence.photo if ranked else len(record.photos) - 1


def _evidence(record: EyeRecord, files: Files, position: int) -> list[Json]:
    """Only for what the model found, since a healthy eye's map has a peak too.

    A finding from the disc's crop has no lines: the page rings the disc.
    """
    found = []
    for condition, finding in record.findings.items():
        definition, evidence, lines = condition.definition, finding.evidence, None
        if not finding.value or evidence.photo != position:
            continue
        with suppress(FunduscopeError):  # without its crop, the original is still worth showing
            if evidence.lesions:
                found += _lesions(condition, wording.crop(files, evidence.lesions))
                continue
            if definition.crop is Crop.FIELD:
                traced = outlines(wording.crop(files, evidence.crop), np.array(evidence.map))
                lines = [line.round(4).tolist() for line in traced]
            found.append({"condition": condition, "label": _(definition.heading), "lines": lines})
    return found


def _lesions(condition: Condition, mask: Pixels) -> list[Json]:
    return [
        {
            "condition": condition,
            "label": kind.label,
            "ink": f"rgb{kind.ink}",
            "lines": [line.round(4).tolist() for line in lines],
        }
        for kind, lines in lesion_outlines(mask).items()
    ]


def _preview(files: Files, photo: PhotoRecord) -> Json | None:
    """The field's crop as it is stored, which takes no decoding. Without it, the page asks."""
    with suppress(FunduscopeError):
        if photo.field:
            width, height = Image.open(io.BytesIO(data := files[photo.field])).size
            level = {"width": width, "height": height, "jpeg": base64.b64encode(data).decode()}
            return {"left": -1, "top": -1, "width": 2, "levels": [level]}
    return None


def _level(pixels: Pixels) -> Json:
    height, width = pixels.shape[:2]
    return {"width": width, "height": height, "jpeg": parts.jpeg_text(pixels, _QUALITY)}


def _alignment(alignment: Alignment) -> list[float]:
    factor, shift = alignment.factor, alignment.shift
    return [factor.real, factor.imag, shift.real, shift.imag]


def _words() -> Json:
    return {
        "short": {"right": _("OD"), "left": _("OS")},
        "right": _("Right eye"),
        "both": _("Both"),
        "left": _("Left eye"),
        "whole": _("Whole"),
        "disc": _("Disc"),
        "macula": _("Macula"),
        "closer": _("Zoom in"),
        "farther": _("Zoom out"),
        "redFree": _("Red-free"),
        "enhanced": _("Contrast"),
        "evidence": _("Evidence"),
        "comparing": _("Last time"),
        "then": _("Last time: {day}"),
        "now": _("This visit: {day}"),
        "photo": _("Photograph {number}: {name}"),
        "refused": _("Not judged"),
        "loading": _("Loading the full picture"),
        "notFound": _("It was not found in this photograph."),
        "noEarlier": _("No earlier photograph"),
        "evidenceNote": _(wording.EVIDENCE_NOTE),
    }
