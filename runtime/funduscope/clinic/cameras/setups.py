"""Screen each photograph as the clinic has set its camera up."""

from funduscope.bundle import Bundle
from funduscope.clinic.cameras import photo_log, register
from funduscope.clinic.cameras.camera import Camera, CameraCalibration
from funduscope.result.camera import TakenWith
from funduscope.screener import Screener
from funduscope.screening.camera_setup import CameraSetup, as_shipped
from funduscope.store import Store


def for_clinic(screener: Screener, store: Store) -> Screener:
    """It asks the records for each photograph, so an admin's change needs no restart."""

    def look_up(signature: str) -> CameraSetup:
        with store.reading() as db:
            if (number := photo_log.camera_of(db, signature)) is None:
                return as_shipped(signature)
            camera = register.read(db, number)
        return setup_of(camera, camera.in_service, screener.bundle, signature)

    return screener.with_cameras(look_up)


def setup_of(
    camera: Camera, calibration: CameraCalibration | None, bundle: Bundle, signature: str
) -> CameraSetup:
    """A calibration that was fitted for other networks is left out."""
    if calibration is None or not calibration.fits(bundle):
        return CameraSetup(TakenWith(signature, camera.name, camera.upside_down))
    day = calibration.saved.date()
    taken_with = TakenWith(signature, camera.name, camera.upside_down, calibration.number, day)
    return CameraSetup(taken_with, calibration.calibrations)
