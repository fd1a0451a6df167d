"""The pictures on a report."""

import io
from contextlib import suppress

import numpy as np
from PIL import Image

from funduscope.conditions.base import Crop
from funduscope.errors import FunduscopeError
from funduscope.locale import _
from funduscope.photo.files.source import PhotoFile
from funduscope.photo.lesions import with_lesions
from funduscope.photo.overlay import overlay
from funduscope.photo.retina import load_retina
from funduscope.records.visit import EyeRecord, Files, FindingRecord
from funduscope.reports import wording

_WHOLE, _CLOSE_UP = 900, 384  # pixels, for over 200 to the inch


class Pictures:
    """It gathers them in `files`, under the names that its methods return."""

    def __init__(self, stored: Files) -> None:
        self._stored = stored
        self.files: dict[str, bytes] = {}
        self.any_marked = False

    def whole(self, eye: EyeRecord) -> str | None:
        """The photograph that the result rests on, unmarked and as sharp as paper shows."""
        found = sorted(eye.findings.items(), key=lambda f: not f[0].definition.refers(f[1].value))
        photos = [*(eye.photos[finding.evidence.photo] for _c, finding in found), *eye.photos[::-1]]
        if not (photo := next((photo for photo in photos if photo.field), None)):
            return None
        assert photo.field
        pixels = wording.crop(self._stored, photo.field)
        if photo.original:
            with suppress(FunduscopeError):  # if the original is lost, its crop will do
                file = PhotoFile(photo.name, self._stored[photo.original])
                pixels = load_retina(file, _WHOLE).crop(_WHOLE)
        return self._keep(Image.fromarray(pixels))

    def close_ups(self, eye: EyeRecord) -> list[tuple[str, str]]:
        """With captions: the disc, and the evidence for each of the model's findings."""
        shown = []
        for condition, finding in eye.findings.items():
            if finding.value or condition.definition.crop is Crop.DISC:
                pixels = wording.crop(self._stored, finding.evidence.crop)
                image = Image.fromarray(pixels).resize((_CLOSE_UP,) * 2, Image.Resampling.LANCZOS)
                caption = _("Optic disc")
                if finding.value:  # drawn at this size, so that the outlines are not thinned
                    image, self.any_marked = self._marked(image, finding), True
                    caption = _(condition.definition.heading)
                shown.append((self._keep(image), caption))
        return shown

    def _marked(self, image: Image.Image, finding: FindingRecord) -> Image.Image:
        pixels, evidence = np.asarray(image), finding.evidence
        if evidence.lesions:
            return Image.fromarray(
                with_lesions(pixels, wording.crop(self._stored, evidence.lesions))
            )
        return Image.fromarray(overlay(pixels, np.array(evidence.map), finding.probability))

    def _keep(self, image: Image.Image) -> str:
        name, file = f"picture-{len(self.files)}", io.BytesIO()
        image.save(file, "JPEG", quality=88, subsampling=0)
        self.files[name] = file.getvalue()
        return name
