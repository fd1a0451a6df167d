"""`funduscope records work-list` and `follow-up`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from funduscope.system.console import DataDirOption, JsonOption, show, show_json
from funduscope_ui.cli.records import DayOption, VisitArgument, open_clinic


class Happened(StrEnum):
    """The stages that somebody may enter. The records' own list is slow to import."""

    BOOKED = "booked"
    SEEN = "seen"
    MISSED = "missed"
    DECLINED = "declined"
    CANCELLED = "cancelled"
    KEPT = "kept"
    REFERRED = "referred"


def work_list(
    as_json: JsonOption = False,
    csv: Annotated[
        Path | None, typer.Option(metavar="OUT.csv", dir_okay=False, help="Write it to a file.")
    ] = None,
    data_dir: DataDirOption = None,
) -> None:
    """List everyone who needs something after a visit. See also `register list --due`."""
    referrals = open_clinic(data_dir).referrals
    if csv:
        referrals.csv(out=csv)
    for task in referrals.work_list(page=None).tasks if as_json or not csv else ():
        visit = task.visit
        if as_json:
            line = {"visit": visit.visit_id, "patient": visit.patient.id, "outcome": visit.outcome}
            show_json(line | {"need": task.need, "day": task.day.isoformat(), "phone": task.phone})
        else:
            state = f"{task.need:<12}  {task.day}  {visit.outcome:<12}"
            show(f"{visit.visit_id}  {state}  {visit.patient.id}  {task.phone}".rstrip())


def follow_up(
    visit: VisitArgument,
    stage: Annotated[Happened, typer.Argument(help="What has happened; referred opens it again.")],
    by: Annotated[str, typer.Option(metavar="NAME", help="Who is entering this.")],
    day: DayOption = None,
    note: Annotated[str, typer.Option(help="It is kept with the referral.")] = "",
    data_dir: DataDirOption = None,
) -> None:
    """Record what became of a referral. --day is the appointment's, by default today."""
    from funduscope.records.referral import Stage

    if stage is Happened.BOOKED and day is None:
        raise typer.BadParameter("give the appointment's --day")
    clinic, when = open_clinic(data_dir), day.date() if day else None
    clinic.referrals.follow_up(clinic.visit(visit), Stage(stage), when, note, name=by)
    show(f"Recorded as {stage}.")
