"""The use cases that keep watch on the cameras: what needs attention, and what ends a notice."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from funduscope.bundle import Bundle
from funduscope.clinic import audit
from funduscope.clinic.accounts.roles import Right, require
from funduscope.clinic.cameras import photo_log, register
from funduscope.clinic.cameras.camera import Camera, Measure
from funduscope.clinic.cameras.drift import Chart, chart_of
from funduscope.clinic.cameras.lens_check import Dirt, dirt_on
from funduscope.locale import _, listed, ngettext
from funduscope.store import Store

WATCHED = 30
"""Cameras with no name. There are more only where each picture is cropped differently."""
_CHART_LENGTH = 1000  # patients
_NAMED = 3  # new cameras, in one notice


@dataclass(frozen=True)
class Notices:
    lapsed: list[str]  # a sentence for each calibration in service that no longer applies
    drifting: list[Chart]
    new: list[Camera]
    several: bool  # whether the clinic has more than one camera

    @property
    def new_notice(self) -> str | None:
        labels = [camera.label for camera in self.new]
        shown = listed([*labels[:_NAMED], *[_("others")] * (len(labels) > _NAMED)])
        text = ngettext(
            "New camera: {cameras}. An admin can name it in Settings, Cameras.",
            "New cameras: {cameras}. An admin can name them in Settings, Cameras.",
            len(labels),
        )
        return text.format(cameras=shown) if labels else None

    @property
    def lines(self) -> list[str]:
        drifts = (chart.notice for chart in self.drifting)
        return list(filter(None, [*self.lapsed, *drifts, self.new_notice]))

    @property
    def pressing(self) -> bool:
        """For whoever is at the desk, to whom the clinic's only camera is no news."""
        return bool(self.lapsed or self.drifting or (self.new and self.several))


@dataclass(frozen=True)
class Watch:
    """Part of a clinic's `Cameras`."""

    _store: Store
    _bundle: Callable[[], Bundle]
    _actor: Callable[[Right | None], str]

    def charts(self, camera: Camera) -> list[Chart]:
        self._actor(None)
        with self._store.reading() as db:
            current = register.read(db, camera.number)
            return [chart_of(db, current, measure, _CHART_LENGTH) for measure in Measure]

    def notices(self) -> Notices:
        """All but those of a dirty lens, which take longer."""
        cameras = self._watched()
        with self._store.reading() as db:
            charts = [chart_of(db, camera, measure, 0) for camera in cameras for measure in Measure]
        drifting, new = [c for c in charts if c.alarm], [c for c in cameras if not c.name]
        return Notices(self.lapsed(), drifting, new, len(cameras) > 1)

    def lapsed(self) -> list[str]:
        text = _(
            "{camera}: calibration {number} no longer applies, as the networks have changed. "
            "The bundle's own is used. Calibrate again, or withdraw it."
        )
        return [
            text.format(camera=camera.label, number=camera.in_service.number)
            for camera in self._watched()
            if camera.in_service and not camera.in_service.fits(self._bundle())
        ]

    def dirt(self) -> list[Dirt]:
        """For each camera whose latest photographs show some."""
        return [dirt for camera in self._watched() if (dirt := dirt_on(self._store, camera))]

    def note_drift(self, seen: Camera, measure: Measure) -> None:
        """The notice ends and the usual range stays, so that it comes back if the drift does."""
        with self._acting(seen, f"drift in {measure} noted") as (db, camera):
            here = photo_log.latest_place(db, camera.number)
            register.update(db, camera, noted=camera.record.noted | {measure: here})

    def restart_chart(self, seen: Camera, measure: Measure) -> None:
        """The change is here to stay, so the chart learns its usual range afresh."""
        with self._acting(seen, f"chart of {measure} restarted") as (db, camera):
            here = photo_log.latest_place(db, camera.number)
            register.update(db, camera, restarted=camera.record.restarted | {measure: here})

    def mark_cleaned(self, seen: Camera) -> None:
        """Anybody may. Only later photographs can bring the notice back."""
        with self._acting(seen, "lens cleaned", None) as (db, camera):
            register.update(db, camera, cleaned=photo_log.latest_place(db, camera.number))

    def accept_specks(self, seen: Dirt) -> None:
        """For marks inside the camera, which no cleaning removes. Others still raise a notice."""
        with self._acting(seen.camera, "specks accepted") as (db, camera):
            places = [(speck.x, speck.y) for speck in seen.faint]
            register.update(db, camera, blemishes=(*camera.record.blemishes, *places))

    def forget_specks(self, seen: Camera) -> None:
        """Undo `accept_specks`, as after the camera was serviced."""
        with self._acting(seen, "accepted specks forgotten") as (db, camera):
            register.update(db, camera, blemishes=())

    def _watched(self) -> list[Camera]:
        self._actor(None)
        with self._store.reading() as db:
            return register.read_all(db, WATCHED)

    @contextmanager
    def _acting(
        self, seen: Camera, what: str, right: Right | None = Right.ADMINISTER
    ) -> Iterator[tuple[sqlite3.Connection, Camera]]:
        actor = self._actor(right)
        with self._store.writing() as db:
            if right:
                require(db, actor, right)
            yield db, register.as_seen(db, seen)
            audit.append(db, actor, audit.Action.CHANGED, f"camera:{seen.number} {what}")
