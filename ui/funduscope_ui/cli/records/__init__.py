"""`funduscope records`: find, export and look after a clinic's visits."""

import sys
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from funduscope.clinical import Outcome
from funduscope.system.console import DataDirOption, JsonOption, complain, new_app, show, show_json

if TYPE_CHECKING:
    from funduscope.clinic.models import Query
    from funduscope.clinic.service import Clinic

app = new_app("Find, export, back up and erase the kiosk's visits.")

VisitArgument = Annotated[str, typer.Argument(help="A visit's ID, from `records list`.")]
OutFile = Annotated[Path, typer.Argument(dir_okay=False, help="The file to write.")]
PatientOption = Annotated[str | None, typer.Option(metavar="ID", help="Only this patient.")]
DayOption = Annotated[
    datetime | None, typer.Option(formats=["%Y-%m-%d"], help="Including photographs of that day.")
]
YesOption = Annotated[bool, typer.Option("--yes", help="Do not ask first.")]
OutcomeOption = Annotated[Outcome | None, typer.Option(help="Only this outcome.")]


def open_clinic(data_dir: Path | None, create: bool = False) -> "Clinic":
    from funduscope import Clinic, Store

    return Clinic.as_owner(Store(data_dir, create))


def _query(
    patient: str | None, since: datetime | None, until: datetime | None, outcome: Outcome | None
) -> "Query":
    from funduscope.clinic.models import Query

    first, last = (day.date() if day else None for day in (since, until))
    return Query(patient_id=patient, since=first, until=last, outcome=outcome)


def report_faults(faults: list[str], done: str) -> None:
    for fault in faults:
        complain(fault)
    show(f"{done} Faults found: {len(faults) or 'none'}.")
    if faults:
        raise typer.Exit(1)


@app.command("list")
def list_visits(
    patient: PatientOption = None,
    since: DayOption = None,
    until: DayOption = None,
    outcome: OutcomeOption = None,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
) -> None:
    """List visits, with the oldest photographs first."""
    from funduscope.reports import wording

    own = (clinic := open_clinic(data_dir)).name
    for visit in clinic.visits(_query(patient, since, until, outcome)):
        found, who, signed = visit.standing.outcome, visit.patient.id, visit.review is not None
        if as_json:
            when = visit.time.isoformat()
            show_json(
                {
                    "visit": visit.id,
                    "time": when,
                    "patient": visit.patient.own_id,
                    "outcome": found,
                    "signed": signed,
                    "photographed": visit.photographed.isoformat(),
                    "clinic": visit.patient.clinic or own,
                }
            )
        else:
            state = "signed" if signed else "unsigned"
            when = wording.when(visit.photographed, visit.time)
            show(f"{visit.id}  {when:<16}  {found:<12}  {state:<8}  {who}")


@app.command()
def pdf(
    visit: Annotated[str | None, typer.Argument(help="A visit's ID, from `records list`.")] = None,
    out: Annotated[Path | None, typer.Argument(dir_okay=False, help="The file to write.")] = None,
    data_dir: DataDirOption = None,
    into: Annotated[
        Path | None, typer.Option(metavar="DIR", file_okay=False, help="Write every visit's.")
    ] = None,
    patient: PatientOption = None,
    since: DayOption = None,
    until: DayOption = None,
    outcome: OutcomeOption = None,
) -> None:
    """Write a visit's one-page report, or with --into those of all that match."""
    if visit and out and not (into or patient or since or until or outcome):
        open_clinic(data_dir).pdf(visit, out)
    elif into and not visit:
        count, faults = open_clinic(data_dir).pdfs(_query(patient, since, until, outcome), into)
        report_faults(faults, f"Reports written to {into}: {count}.")
    else:
        raise typer.BadParameter("give either VISIT and OUT, or --into and any filters")


@app.command()
def letter(
    visit: VisitArgument,
    out: OutFile,
    language: Annotated[
        str | None,
        typer.Option(metavar="CODE", help="As in es. By default the patient's, or the clinic's."),
    ] = None,
    data_dir: DataDirOption = None,
) -> None:
    """Write a visit's letter to the patient."""
    open_clinic(data_dir).letter(visit, language, out)


@app.command()
def fhir(visit: VisitArgument, out: OutFile, data_dir: DataDirOption = None) -> None:
    """Write a visit as a FHIR R4 Bundle."""
    open_clinic(data_dir).fhir(visit, out)


@app.command()
def csv(
    out: OutFile,
    patient: PatientOption = None,
    since: DayOption = None,
    until: DayOption = None,
    outcome: OutcomeOption = None,
    data_dir: DataDirOption = None,
) -> None:
    """Write one row for each visit."""
    open_clinic(data_dir).csv(_query(patient, since, until, outcome), out)


@app.command()
def training_set(
    out: Annotated[Path, typer.Argument(help="A new or empty folder.")],
    since: DayOption = None,
    until: DayOption = None,
    data_dir: DataDirOption = None,
    left_too: Annotated[
        bool, typer.Option("--left-too", help="Also the model's answers that were only left alone.")
    ] = False,
) -> None:
    """Write signed visits as a de-identified data set."""
    done = open_clinic(data_dir).training_set(_query(None, since, until, None), out, left_too)
    for fault in done.faults:
        complain(fault)
    show(str(done))


@app.command()
def move(
    visit: VisitArgument,
    patient: Annotated[str, typer.Argument(help="The right patient's ID.")],
    data_dir: DataDirOption = None,
    yes: YesOption = False,
) -> None:
    """Give a visit that was saved under the wrong ID to the right patient."""
    clinic = open_clinic(data_dir)
    planned = clinic.plan_move(visit, patient)
    details = [planned.to.details, "" if planned.known else "new to the records"]
    whom = f"patient {planned.to.id} ({'; '.join(filter(None, details)) or 'no details'})"
    if not yes and sys.stdin.isatty():
        typer.confirm(f"Move the visit to {whom}?", abort=True)
    clinic.move_visit(planned)
    show(f"Moved the visit to {whom}.")


@app.command()
def audit(
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    login: Annotated[str, typer.Option(help="Only what this account did, or was done to it.")] = "",
    patient: PatientOption = None,
    since: DayOption = None,
    until: DayOption = None,
) -> None:
    """Print the audit log, oldest first."""
    from funduscope.clinic.models import AuditQuery

    days = _query(None, since, until, None)
    query = AuditQuery(login, None, patient or "", days.since, days.until)
    found = open_clinic(data_dir).search_audit_log(query, None)
    for entry, about in zip(found.entries[::-1], found.about[::-1], strict=True):
        if as_json:
            show_json({**entry._asdict(), "about": about})
        else:
            print("  ".join((*entry[:3], about)))
