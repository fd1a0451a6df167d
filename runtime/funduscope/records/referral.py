"""What became of a referral, as it is stored. Changing these models needs a migration."""

from datetime import date, datetime
from enum import StrEnum

from pydantic import Field

from funduscope.clinical import Eye
from funduscope.locale import _
from funduscope.records.patient import Record
from funduscope.result.answer import Answer


class Stage(StrEnum):
    REFERRED = "referred"
    BOOKED = "booked"
    SEEN = "seen"
    MISSED = "missed"
    DECLINED = "declined"
    CANCELLED = "cancelled"  # the appointment is
    KEPT = "kept"  # the appointment is, although the visit no longer refers
    UNDER_CARE = "under_care"  # an eye clinic knew of every finding already
    NOT_RECORDED = "not_recorded"  # it was made before the records kept follow-up

    @property
    def label(self) -> str:
        return {
            Stage.REFERRED: _("Referred"),
            Stage.BOOKED: _("Booked"),
            Stage.SEEN: _("Seen"),
            Stage.MISSED: _("Missed"),
            Stage.DECLINED: _("Declined"),
            Stage.CANCELLED: _("Appointment cancelled"),
            Stage.KEPT: _("Appointment kept"),
            Stage.UNDER_CARE: _("Known to the eye clinic"),
            Stage.NOT_RECORDED: _("Not recorded"),
        }[self]


OPEN = (Stage.REFERRED, Stage.BOOKED, Stage.MISSED)


class Step(Record):
    stage: Stage
    by: str
    time: datetime  # when it was entered
    day: date  # of the appointment, or on which it happened
    note: str = ""
    found: dict[Eye, Answer] = Field(default_factory=dict)  # by the eye clinic, once seen
