"""A camera's control charts, and when one of them calls for a notice."""

import sqlite3
from dataclasses import dataclass
from datetime import date

from funduscope.clinic.cameras import photo_log
from funduscope.clinic.cameras.camera import START, Camera, Measure
from funduscope.evaluation.control_chart import BASELINE, WINDOW, control_chart
from funduscope.locale import N_, _

_TITLES = {
    Measure.REFERRED: N_("Referred on the photographs"),
    Measure.REFUSED: N_("With an eye that could not be judged"),
    Measure.OVERRULED: N_("Overruled by the clinician, of those signed"),
}


@dataclass(frozen=True)
class Point:
    """The share among the latest `patients`, and its usual range."""

    day: date
    patients: int
    share: float
    low: float
    high: float
    usual: float

    @property
    def outside(self) -> bool:
        return not self.low <= self.share <= self.high


@dataclass(frozen=True)
class Chart:
    camera: Camera
    measure: Measure
    points: list[Point]  # one after each patient, once there are enough
    alarm: Point | None  # the latest outside its range, for as long as that calls for a notice

    @property
    def title(self) -> str:
        return _(_TITLES[self.measure])

    @property
    def notice(self) -> str | None:
        if (point := self.alarm) is None:
            return None
        return _(
            "{camera}: “{measure}” was {share} of the {count} patients up to {day}. "
            "Its usual range is {low} to {high}."
        ).format(
            camera=self.camera.label,
            measure=self.title,
            count=point.patients,
            day=point.day,
            **{name: f"{getattr(point, name):.0%}" for name in ("share", "low", "high")},
        )


def chart_of(db: sqlite3.Connection, camera: Camera, measure: Measure, length: int) -> Chart:
    """Its last `length` points, or a window's if that is more.

    A notice stands for a window of patients after the last point outside. Once an admin has noted
    it, only a window of later patients can raise another.
    """
    length, start = max(length, WINDOW), camera.record.restarted.get(measure, START)
    # Once the usual share is settled, no point depends on the patients between these two ends.
    ends = 2 * BASELINE, length + WINDOW
    patients = photo_log.patients(db, camera.number, measure, start, *ends)
    drawn = control_chart([counts for _place, counts in patients], length)
    noted, points, alarm = camera.record.noted.get(measure, START), [], None
    for i, (patient, window) in enumerate(zip(drawn.patient, drawn.window, strict=True)):
        shares = (float(counts[i] / window) for counts in (drawn.count, drawn.low, drawn.high))
        share, low, high = shares
        point = Point(
            patients[patient][0].day, int(window), share, low, high, float(drawn.usual[i])
        )
        points.append(point)
        recent, unnoted = (
            len(patients) - patient <= WINDOW,
            patients[patient - window + 1][0] > noted,
        )
        if point.outside and recent and unnoted:
            alarm = point
    return Chart(camera, measure, points, alarm)
