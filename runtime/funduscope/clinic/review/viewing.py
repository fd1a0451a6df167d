"""The use cases of grading: what an eye looked like last time, and where its landmarks are."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from funduscope.clinical import Eye
from funduscope.photo.files.source import PhotoFile
from funduscope.records.landmarks import Landmarks
from funduscope.records.visit import Files, Visit
from funduscope.screener import Screener


@dataclass(frozen=True)
class Viewing:
    """Part of a `Clinic`, whose own use cases check the login and audit each view."""

    _screener: Callable[[], Screener]
    _visit: Callable[[str], Visit]
    _files: Callable[[str], Files]
    _same_patient: Callable[[str], list[Visit]]

    def last_time(self, visit_id: str) -> dict[Eye, Visit]:
        """The visit to compare with, for each eye that was photographed now and before."""
        own = self._same_patient(visit_id)
        position = [each.id for each in own].index(visit_id)
        found = {eye: _last_time(own[position], own[:position], eye) for eye in Eye}
        return {eye: visit for eye, visit in found.items() if visit}

    def landmarks(self, visit_id: str, eye: Eye, position: int) -> Landmarks:
        """Of one of the eye's photographs. A visit stored without them is shown to the gate."""
        photo = self._visit(visit_id).screening.eyes[eye].photos[position]
        if photo.landmarks is not None:
            return photo.landmarks
        if (name := photo.original or photo.field) is None:
            return Landmarks()
        file = PhotoFile(photo.name, self._files(visit_id)[name])
        (examined,) = self._screener().examine(file, conditions=())
        return Landmarks.of(examined.result)


def _last_time(visit: Visit, earlier: Sequence[Visit], eye: Eye) -> Visit | None:
    """The latest in which the eye was judged, or failing that, photographed on an earlier day.

    A retake keeps the good photographs of the attempt before it, which is no earlier look.
    """
    checksums = {photo.sha256 for photo in visit.screening.eyes[eye].photos}
    pictured = [
        other
        for other in reversed(earlier)
        if (photos := [photo for photo in other.screening.eyes[eye].photos if photo.field])
        and checksums.isdisjoint(photo.sha256 for photo in photos)
    ]
    judged = [other for other in pictured if other.answer(eye).values]
    older = [other for other in pictured if other.photographed < visit.photographed]
    return next(iter(judged + older), None) if checksums else None
