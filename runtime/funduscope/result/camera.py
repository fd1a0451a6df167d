"""The camera of one photograph, as it was known when the photograph was judged."""

from dataclasses import dataclass
from datetime import date

from funduscope.locale import _

MAX_NAME_LENGTH = 60  # what fits on a report


@dataclass(frozen=True)
class TakenWith:
    signature: str  # the file's own account: see `photo.signature`
    name: str = ""  # the clinic's for it
    turned: bool = False  # by half a turn, so that each eye looks like the other
    calibration: int | None = None  # the number of the camera's own, if that was used
    calibrated_on: date | None = None

    @property
    def label(self) -> str:
        return self.name or self.signature

    @property
    def text(self) -> str:
        label = self.label[:MAX_NAME_LENGTH]
        if self.calibration is None:
            return _("Camera: {camera}.").format(camera=label)
        return _("Camera: {camera}, with calibration {number} of {day}.").format(
            camera=label, number=self.calibration, day=self.calibrated_on
        )

    def to_dict(self) -> dict[str, object]:
        return {"name": self.label, "turned": self.turned, "calibration": self.calibration}
