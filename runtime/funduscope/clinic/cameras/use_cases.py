"""The use cases of the clinic's cameras: knowing them, and putting calibrations into service."""

import sqlite3
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from funduscope.bundle import Bundle
from funduscope.bundle.manifest import Calibration, GradeCalibration, RiskCalibration
from funduscope.clinic import audit
from funduscope.clinic.accounts.roles import Right, require
from funduscope.clinic.cameras import enrolment, photo_log, register
from funduscope.clinic.cameras.camera import Camera, CameraCalibration, Measure, networks_for
from funduscope.clinic.cameras.photo_log import Usage
from funduscope.clinic.cameras.setups import for_clinic, setup_of
from funduscope.clinic.cameras.watch import Watch
from funduscope.errors import RecordsError
from funduscope.locale import _
from funduscope.records.visit import now
from funduscope.screener import Screener
from funduscope.store import Store

__all__ = ["Camera", "CameraCalibration", "Cameras", "Measure"]

_NAMED_IN_AN_ERROR = 10


@dataclass(frozen=True)
class Cameras:
    """Part of a `Clinic`. `_actor` checks its login and a right. `_bundle` is the one in use."""

    _store: Store
    _bundle: Callable[[], Bundle]
    _actor: Callable[[Right | None], str]

    def under(self, bundle: Bundle) -> Self:
        """For a clinic that screens with this bundle, but was opened with no screener."""
        return replace(self, _bundle=lambda: bundle)

    @property
    def watch(self) -> Watch:
        """Drift, dirt and what else needs attention."""
        return Watch(self._store, self._bundle, self._actor)

    # Knowing them

    def all(self, most: int | None = None) -> list[Camera]:
        """The named ones, and then so many of the others, each with the most used first."""
        with self._reading() as db:
            return register.read_all(db, most)

    def find(self, name: str) -> Camera | None:
        """By its name, or by what it is recognised by."""
        with self._reading() as db:
            return register.find(db, name)

    def named(self, name: str) -> Camera:
        if camera := self.find(name):
            return camera
        known = ", ".join(camera.label for camera in self.all(_NAMED_IN_AN_ERROR))
        raise RecordsError(f"{name}: no such camera; these records know {known or 'none yet'}")

    def usage(self, camera: Camera) -> Usage:
        with self._reading() as db:
            return photo_log.usage(db, camera.number)

    def by_visit(self) -> dict[str, list[str]]:
        """What each visit's cameras are called today."""
        found = defaultdict(list)
        with self._reading() as db:
            labels = {camera.number: camera.label for camera in register.read_all(db)}
            for visit, camera in db.execute("SELECT visit, camera FROM camera_visits"):
                found[visit].append(labels[camera])
        return dict(found)

    def enrol(
        self, name: str, photos: Iterable[Path], any_size: bool = False, dry_run: bool = False
    ) -> Camera:
        """The camera of this name, new or not, which from now on is recognised by these files.

        With `any_size`, it also takes every untagged photograph that no other camera claims.
        A `dry_run` gives the same camera or the same error, and stores nothing.
        """
        actor, signatures = self._actor(Right.ADMINISTER), enrolment.signatures_in(photos)
        with self._store.writing() as db:
            require(db, actor, Right.ADMINISTER)
            db.execute("SAVEPOINT enrolment")
            before = register.find(db, name)
            camera = enrolment.enrol(db, name, signatures, any_size)
            _audit(db, actor, before, camera)
            if dry_run:
                db.execute("ROLLBACK TO enrolment")
        return camera

    def change(
        self, seen: Camera, name: str | None = None, upside_down: bool | None = None
    ) -> Camera:
        """A camera is new until its first change. With no `name`, it keeps what it is called."""
        with self._changing(seen) as (db, camera):
            name = enrolment.free_name(db, camera, name)
            upside_down = camera.upside_down if upside_down is None else upside_down
            return register.update(db, camera, name=name, upside_down=upside_down)

    def merge(self, seen: Camera, into: Camera) -> Camera:
        """They are one camera, as when it exports in two formats. It goes on as `into`."""
        with self._changing(into, f"absorbed camera:{seen.number}") as (db, kept):
            gone = register.as_seen(db, seen)
            if gone.number == kept.number:
                raise RecordsError(f"{gone.label}: name two different cameras")
            if gone.in_service:
                cause = _("{camera}: withdraw its calibration first")
                raise RecordsError(cause.format(camera=gone.label))
            register.update(db, kept, name=enrolment.free_name(db, kept, None))
            register.absorb(db, kept.number, gone.number)
            return register.read(db, kept.number)

    def forget(self, seen: Camera, signature: str) -> Camera:
        """Later photographs with this signature count as a new camera's."""
        with self._changing(seen) as (db, camera):
            if signature not in camera.signatures or len(camera.signatures) == 1:
                raise RecordsError(
                    f"{camera.label}: it is recognised by {', '.join(camera.signatures)}; "
                    "give one of those, and leave it one"
                )
            db.execute("DELETE FROM signatures WHERE signature = ?", (signature,))
            return register.read(db, camera.number)

    # Calibrations

    def calibrations(self, camera: Camera) -> list[CameraCalibration]:
        """All that were saved for it, newest first."""
        with self._reading() as db:
            return register.calibrations(db, camera.number)

    def calibration(self, number: int) -> CameraCalibration:
        """The one that a visit's photograph names."""
        with self._reading() as db:
            return register.calibration(db, number)

    def fitted_on(self, calibration: CameraCalibration) -> set[str]:
        """The checksums of its photographs, but for those of patients who were erased."""
        with self._reading() as db:
            return register.fitted_on(db, calibration.number)

    def applies(self, calibration: CameraCalibration) -> bool:
        """Whether it was fitted for the networks in use."""
        return calibration.fits(self._bundle())

    def calibrations_in_force(self, camera: Camera) -> dict[str, Calibration]:
        """By condition: the bundle's, except where the camera has its own in service."""
        heads = self._bundle().manifest.models.heads
        return {name: head.calibration for name, head in heads.items()} | self._own(camera)

    def save_calibration(
        self,
        seen: Camera,
        fitted: Mapping[Any, Calibration],
        summary: str = "",
        meets_targets: bool = True,
        fitted_on: Collection[str] = (),
    ) -> CameraCalibration:
        """It is not yet in service. Other conditions keep what the one in service has for them."""
        bundle, new = self._bundle(), {str(condition): each for condition, each in fitted.items()}
        heads = bundle.manifest.models.heads
        if not new or any(
            c not in heads or type(new[c]) is not type(heads[c].calibration) for c in new
        ):
            raise RecordsError(f"{bundle.folder}: this calibration is not for its conditions")
        actor = self._actor(Right.ADMINISTER)
        with self._store.writing() as db:
            require(db, actor, Right.ADMINISTER)
            camera = register.as_seen(db, seen)
            whole = self._own(camera) | new
            if camera.in_service and whole.keys() != new.keys():
                fitted_on = {*fitted_on, *register.fitted_on(db, camera.in_service.number)}
            calibration = CameraCalibration(
                grades={c: each for c, each in whole.items() if isinstance(each, GradeCalibration)},
                risks={c: each for c, each in whole.items() if isinstance(each, RiskCalibration)},
                networks=networks_for(bundle, whole),
                bundle_name=bundle.manifest.name,
                saved=now(),
                summary=summary,
                meets_targets=meets_targets,
            )
            register.update(db, camera, name=enrolment.free_name(db, camera, None))
            saved = register.add_calibration(db, camera.number, calibration, fitted_on)
            subject = f"camera:{camera.number} calibration {saved.number} saved"
            audit.append(db, actor, audit.Action.CHANGED, subject)
        return saved

    def put_in_service(self, seen: Camera, number: int, anyway: bool = False) -> Camera:
        """From the next photograph on. One that missed its targets goes in only `anyway`."""
        with self._changing(seen, "whatever its targets" * anyway) as (db, camera):
            if not (self._usable(db, camera, number).meets_targets or anyway):
                cause = _("calibration {number} missed its targets; confirm that it is to be used")
                raise RecordsError(cause.format(number=number))
            return serve(db, camera, number)

    def withdraw(self, seen: Camera) -> Camera:
        """Back to the bundle's calibration, from the next photograph on."""
        with self._changing(seen) as (db, camera):
            if camera.in_service is None:
                raise RecordsError(f"{camera.label}: it has no calibration in service")
            return serve(db, camera, None)

    def screener(
        self, screener: Screener, camera: Camera | None = None, number: int | None = None
    ) -> Screener:
        """A view that screens as the clinic does, or that takes all photographs for `camera`'s.

        `number` is a calibration of that camera to try, in place of the one in service.
        """
        with self._reading() as db:
            if camera is None:
                return for_clinic(screener, self._store)
            checker = self.under(screener.bundle)
            used = camera.in_service if number is None else checker._usable(db, camera, number)
        return screener.with_cameras(lambda each: setup_of(camera, used, screener.bundle, each))

    def _own(self, camera: Camera) -> dict[str, Calibration]:
        own = camera.in_service
        return own.calibrations if own and self.applies(own) else {}

    def _usable(self, db: sqlite3.Connection, camera: Camera, number: int) -> CameraCalibration:
        saved = {each.number: each for each in register.calibrations(db, camera.number)}
        if number not in saved:
            numbers = ", ".join(map(str, sorted(saved))) or "none"
            raise RecordsError(f"{camera.label}: no calibration {number}; it has {numbers}")
        if not self.applies(saved[number]):
            raise RecordsError(
                f"{camera.label}: calibration {number} was fitted for other networks "
                f"({saved[number].bundle_name}); calibrate again"
            )
        return saved[number]

    @contextmanager
    def _reading(self) -> Iterator[sqlite3.Connection]:
        self._actor(None)
        with self._store.reading() as db:
            yield db

    @contextmanager
    def _changing(
        self, seen: Camera, remark: str = ""
    ) -> Iterator[tuple[sqlite3.Connection, Camera]]:
        actor = self._actor(Right.ADMINISTER)
        with self._store.writing() as db:
            require(db, actor, Right.ADMINISTER)
            before = register.as_seen(db, seen)
            yield db, before
            _audit(db, actor, before, register.read(db, seen.number), remark)


def serve(db: sqlite3.Connection, camera: Camera, number: int | None) -> Camera:
    """New thresholds are meant to move two of the shares, so their charts begin again."""
    if number == camera.record.in_service:
        return camera
    here = photo_log.latest_place(db, camera.number)
    restarted = camera.record.restarted | {Measure.REFERRED: here, Measure.OVERRULED: here}
    return register.update(db, camera, in_service=number, restarted=restarted)


def _audit(
    db: sqlite3.Connection, actor: str, before: Camera | None, after: Camera, remark: str = ""
) -> None:
    def facts(camera: Camera) -> dict[str, object]:
        return {
            "name": camera.name,
            "turns its image": "yes" if camera.upside_down else "no",
            "recognised by": ", ".join(camera.signatures),
            "calibration in service": camera.record.in_service or "none",
        }

    old, new = facts(before) if before else {}, facts(after)
    changed = [
        f"{name} from '{old.get(name, '')}' to '{value}'"
        for name, value in new.items()
        if old.get(name) != value
    ]
    if changed:
        subject = f"camera:{after.number} {'; '.join(filter(None, [*changed, remark]))}"
        audit.append(db, actor, audit.Action.CHANGED, subject)
