"""What the register holds about a patient, beside who they are."""

from datetime import date
from enum import StrEnum
from typing import Annotated

from pydantic import Field

from funduscope.clinical import Status
from funduscope.records.patient import Line, Record


class Diabetes(StrEnum):
    TYPE_1 = "1"
    TYPE_2 = "2"
    OTHER = "other"


class Entry(Record):
    status: Status = Status.ELIGIBLE
    until: date | None = None  # the last day of a suspension
    phone: Annotated[Line, Field(max_length=60)] = ""
    address: Annotated[Line, Field(max_length=200)] = ""
    village: Annotated[Line, Field(max_length=80)] = ""
    diabetes: Diabetes | None = None
    diagnosed: Annotated[int, Field(ge=1900, le=2200)] | None = None  # the year
    hba1c: Annotated[int, Field(ge=9, le=220)] | None = None  # mmol/mol
    last_screened: date | None = None  # elsewhere, or before these records

    def status_on(self, day: date) -> Status:
        over = self.status is Status.SUSPENDED and self.until and self.until < day
        return Status.ELIGIBLE if over else self.status
