"""`funduscope records`: find, export and look after a clinic's visits."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from funduscope.clinical import Outcome
from funduscope.system.console import DataDirOption, JsonOption, complain, new_app, show, show_json
from funduscope.system.storage import write_atomically

if TYPE_CHECKING:
    from funduscope.records.history import Query
    from funduscope.records.store import Store

app = new_app("Find, export, back up and erase the kiosk's visits.")

VisitArgument = Annotated[str, typer.Argument(help="A visit's ID, from `records list`.")]
OutFile = Annotated[Path, typer.Argument(dir_okay=False, help="The file to write.")]
PatientOption = Annotated[str | None, typer.Option(metavar="ID", help="Only this patient.")]
DayOption = Annotated[
    datetime | None, typer.Option(formats=["%Y-%m-%d"], help="Including that day.")
]
OutcomeOption = Annotated[Outcome | None, typer.Option(help="Only this outcome.")]


def open_store(data_dir: Path | None, create: bool = False) -> "tuple[Store, str]":
    """The store, and who the audit log will name."""
    from funduscope.records.audit import system_user
    from funduscope.records.store import Store

    return Store(data_dir, create), system_user()


def _query(
    patient: str | None, since: datetime | None, until: datetime | None, outcome: Outcome | None
) -> "Query":
    from funduscope.records.history import Query

    first, last = (day.date() if day else None for day in (since, until))
    return Query(patient_id=patient, since=first, until=last, outcome=outcome)


def _report(faults: list[str], done: str) -> None:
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
    """List visits, oldest first."""
    from funduscope.records import archive, audit, history

    store, actor = open_store(data_dir)
    audit.note(store, actor, audit.Action.SEARCHED, "visits")
    for visit in archive.load_each(
        store, history.matching_ids(store, _query(patient, since, until, outcome))
    ):
        found, who, signed = visit.standing.outcome, visit.patient.id, visit.review is not None
        if as_json:
            when = visit.time.isoformat()
            show_json(
                {
                    "visit": visit.id,
                    "time": when,
                    "patient": who,
                    "outcome": found,
                    "signed": signed,
                }
            )
        else:
            state = "signed" if signed else "unsigned"
            show(f"{visit.id}  {visit.time:%Y-%m-%d %H:%M}  {found:<12}  {state:<8}  {who}")


@app.command()
def pdf(visit: VisitArgument, out: OutFile, data_dir: DataDirOption = None) -> None:
    """Write a visit's one-page report."""
    from funduscope.clinic import exports

    store, actor = open_store(data_dir)
    write_atomically(out, exports.pdf(store, visit, actor), private=True)


@app.command()
def fhir(visit: VisitArgument, out: OutFile, data_dir: DataDirOption = None) -> None:
    """Write a visit as a FHIR R4 Bundle."""
    from funduscope.clinic import exports

    store, actor = open_store(data_dir)
    write_atomically(out, exports.fhir(store, visit, actor), private=True)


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
    from funduscope.clinic import exports

    store, actor = open_store(data_dir)
    write_atomically(
        out, exports.csv(store, _query(patient, since, until, outcome), actor), private=True
    )


@app.command()
def training_set(
    out: Annotated[Path, typer.Argument(help="A new or empty folder.")],
    since: DayOption = None,
    until: DayOption = None,
    data_dir: DataDirOption = None,
) -> None:
    """Write signed visits as a de-identified data set."""
    from funduscope.clinic import exports

    store, actor = open_store(data_dir)
    show(str(exports.training_set(store, _query(None, since, until, None), out, actor)))


@app.command()
def backup(out: OutFile, data_dir: DataDirOption = None) -> None:
    """Copy all records to a ZIP file. The kiosk may keep running."""
    from funduscope.records.backup import back_up

    store, actor = open_store(data_dir)
    _report(back_up(store, out, actor), f"Wrote {out}.")


@app.command()
def restore(
    backup: Annotated[Path, typer.Argument(help="A file from `records backup`.")],
    data_dir: DataDirOption = None,
) -> None:
    """Unpack a backup into an empty records folder, and verify it."""
    from funduscope.records.audit import system_user
    from funduscope.records.backup import restore
    from funduscope.records.store import default_folder

    folder = data_dir or default_folder()
    _report(restore(backup, folder, system_user()), f"Restored to {folder}.")


@app.command()
def verify(data_dir: DataDirOption = None) -> None:
    """Check the database, the audit log and every stored file."""
    from funduscope.records.verification import verify

    store, _ = open_store(data_dir)
    _report(verify(store), f"Checked {store.folder}.")


@app.command()
def move(
    visit: VisitArgument,
    patient: Annotated[str, typer.Argument(help="The right patient's ID.")],
    data_dir: DataDirOption = None,
) -> None:
    """Give a visit that was saved under the wrong ID to the right patient."""
    from funduscope.records import archive

    store, actor = open_store(data_dir)
    archive.move(store, visit, patient, actor)
    show(f"Moved the visit to patient {patient}.")


@app.command()
def erase(
    patient: Annotated[str, typer.Argument(help="The patient's ID.")],
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    data_dir: DataDirOption = None,
) -> None:
    """Erase a patient, with their visits and photographs, for good."""
    from funduscope.records import registry

    store, actor = open_store(data_dir)
    registry.opaque_id(store, patient)  # so that nobody is asked about a patient who is not there
    if not yes:
        typer.confirm(f"Erase patient {patient} for good?", abort=True)
    count = registry.erase(store, patient, actor)
    show(
        f"Erased the patient. Visits erased: {count}. Earlier backups and exports still hold them."
    )


@app.command()
def audit(as_json: JsonOption = False, data_dir: DataDirOption = None) -> None:
    """Print the audit log, oldest first."""
    from funduscope.records.audit import entries

    for entry in entries(open_store(data_dir)[0]):
        if as_json:
            show_json(entry._asdict())
        else:
            print("  ".join(entry))
