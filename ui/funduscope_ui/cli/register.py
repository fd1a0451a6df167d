"""`funduscope register`: who should be screened, and their invitations."""

import sys
from contextlib import ExitStack
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from funduscope.clinical import Status
from funduscope.errors import DataError, RecordsError
from funduscope.system.console import DataDirOption, JsonOption, complain, new_app, show, show_json
from funduscope.system.storage import write_atomically
from funduscope_ui.cli.records import DayOption, OutFile, YesOption, open_clinic
from funduscope_ui.cli.records.erasing import PatientArgument

if TYPE_CHECKING:
    from funduscope.clinic.models import ImportPlan

app = new_app("Keep the diabetes register, and invite those who are due.")

VillageOption = Annotated[str, typer.Option(help="Only those who live there.")]


@app.command("import")
def import_sheet(
    sheet: Annotated[Path, typer.Argument(help="A CSV file or a workbook.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would change.")] = False,
    column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="OURS=HEADING", help='As in patient_id="Folder no". It is remembered.'
        ),
    ] = None,
    yes: YesOption = False,
    data_dir: DataDirOption = None,
) -> None:
    """Add and update people from a sheet. It exits with 1 if any row was not taken."""
    from funduscope.clinic.models import REGISTER_COLUMNS
    from funduscope.store import throwaway_store
    from funduscope.store.layout import DATABASE, default_folder

    chosen = {ours: heading for ours, _, heading in (each.partition("=") for each in column or ())}
    if unknown := chosen.keys() - REGISTER_COLUMNS:
        raise typer.BadParameter(f"{min(unknown)}: choose from {', '.join(REGISTER_COLUMNS)}")
    with ExitStack() as stack:
        if dry_run and not ((data_dir or default_folder()) / DATABASE).exists():
            data_dir = stack.enter_context(throwaway_store()).folder
        register = open_clinic(data_dir, create=True).register
        read = register.read(sheet, columns=chosen)
        if "patient_id" not in read.columns and sys.stdin.isatty():
            show(f"Its columns are: {', '.join(read.header)}. Press Enter for none.")
            for ours in (ours for ours in REGISTER_COLUMNS if ours not in read.columns):
                chosen[ours] = typer.prompt(REGISTER_COLUMNS[ours], "", show_default=False)
            read = register.read(sheet, columns=chosen)
        if "patient_id" not in read.columns:
            raise DataError(
                f"{sheet}: say which of {', '.join(read.header)} holds the ID, with "
                f"--column patient_id=HEADING; likewise {', '.join([*REGISTER_COLUMNS][1:])}"
            )
        _show_plan(planned := register.plan(read))
        if not dry_run:
            if not yes and sys.stdin.isatty():
                typer.confirm("Make these changes?", abort=True)
            register.apply(planned)
        show("Nothing was changed." if dry_run else "Imported.")
    if planned.not_taken:
        raise typer.Exit(1)


def _show_plan(planned: "ImportPlan") -> None:
    sheet = planned.sheet
    if ignored := sheet.ignored:
        complain(f"warning: these columns are ignored: {', '.join(ignored)}; see --column")
    for remark in sheet.cells_left_out:
        complain(f"warning: {remark}; that cell is left out")
    for remark in planned.not_taken:
        complain(f"{remark}; not taken")
    show(*map(str, planned.changed), str(planned))


@app.command("list")
def list_people(
    due: Annotated[bool, typer.Option("--due", help="Highest risk first.")] = False,
    village: VillageOption = "",
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
) -> None:
    """List everyone, or the eligible who were never screened or are due."""
    from funduscope.records.patient import searchable

    register = open_clinic(data_dir).register
    found = register.due(page=None) if due else ((None, p) for p in register.find(page=None).people)
    for call, person in found:
        patient, entry = person.patient, person.entry
        if village and searchable(village) != searchable(entry.village):
            continue
        line = {
            "patient": patient.id,
            "name": patient.name,
            "phone": entry.phone,
            "status": entry.status_on(date.today()),
            "due": person.due and str(person.due),
        }
        if as_json:
            more = entry.model_dump(mode="json") | patient.model_dump(mode="json", exclude={"id"})
            more |= {"screened": person.screened and str(person.screened), "need": call}
            show_json(line | {"invitations": person.invitations} | more | line)
        else:
            show("  ".join(str(value or "-") for value in line.values()) + f"  {call}" * bool(call))


@app.command()
def status(
    patient: PatientArgument,
    to: Status,
    until: DayOption = None,
    data_dir: DataDirOption = None,
) -> None:
    """Set a patient's status. Only the eligible are invited."""
    register = open_clinic(data_dir).register
    if (seen := register.person(patient)) is None:
        raise RecordsError(f"{patient}: no patient has this ID")
    register.change(seen, status=to, until=until.date() if until else None)
    show(f"Recorded as {to}.")


@app.command()
def invite(
    out: OutFile,
    csv: Annotated[
        Path | None, typer.Option(metavar="OUT.csv", dir_okay=False, help="For text messages.")
    ] = None,
    village: VillageOption = "",
    most: Annotated[int, typer.Option(min=1, max=2000, help="The highest risks go first.")] = 500,
    again: Annotated[bool, typer.Option("--again", help="Only print the last batch.")] = False,
    data_dir: DataDirOption = None,
) -> None:
    """Print invitations and reminders, each in its patient's language, and record them."""
    from funduscope.clinic.models import Call

    register = open_clinic(data_dir).register
    if again:
        if (last := next(iter(register.batches()), None)) is None:
            raise RecordsError("no recent batch has anybody left to invite")
        for path, make in ((out, register.pdf), (csv, register.csv)):
            if path:
                write_atomically(path, make(last), private=True)
        show(f"Wrote {out}.")
    elif count := register.invite(village=village, most=most, pdf=out, csv=csv):
        left = sum(register.counts(village).get(call, 0) for call in (Call.INVITE, Call.REMIND))
        show(f"Wrote {out}. Invited: {count}. Still to be invited or reminded: {left}.")
    else:
        show("Nobody is to be invited now, so nothing was written.")
