"""`funduscope records import`, `inbox` and `outbox`: what comes in and goes out."""

from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from pydantic_core import to_jsonable_python

from funduscope.errors import RecordsError
from funduscope.system.compute import Backend, Precision
from funduscope.system.console import (
    BackendOption,
    BundleOption,
    DataDirOption,
    JsonOption,
    PrecisionOption,
    complain,
    show,
    show_json,
)
from funduscope_ui.cli.pairing import name_of
from funduscope_ui.cli.records import open_clinic

if TYPE_CHECKING:
    from funduscope.clinic.arrivals.backlog import Imported


def import_folder(
    folder: Annotated[Path, typer.Argument(help="With its sub-folders.")],
    pattern: Annotated[
        str | None, typer.Option(help='How it names its files, as in "{patient}/*_{eye}.jpg".')
    ] = None,
    patients: Annotated[
        Path | None, typer.Option(metavar="SHEET", help="Names and birth dates, by ID.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Screen and store nothing.")] = False,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    bundle: BundleOption = None,
    backend: BackendOption = Backend.AUTO,
    precision: PrecisionOption = Precision.AUTO,
) -> None:
    """Screen a backlog into the records. It can be stopped, and run again."""
    from funduscope import Clinic, Screener, Store
    from funduscope.store import throwaway_store
    from funduscope.store.layout import DATABASE, default_folder
    from funduscope.system.progress import track

    account: list[dict[str, str | None]] = []
    with ExitStack() as stack:
        if dry_run and not ((data_dir or default_folder()) / DATABASE).exists():
            data_dir = stack.enter_context(throwaway_store()).folder
        screener = None if dry_run else stack.enter_context(Screener(bundle, backend, precision))
        backlog = Clinic.as_owner(Store(data_dir), screener).backlog(folder, pattern, patients)
        for doubt in backlog.contents.doubts:
            complain(doubt)
        try:
            for files in track(backlog, "Importing", len(backlog)):
                account += (_entry(file, folder) for file in files)
                for patient, remark in {(f.patient, f.remark) for f in files if f.remark}:
                    complain(f"patient {patient}: {remark}")
        except BaseException:
            complain("The import stopped early. Run it again to go on; nothing will be doubled.")
            raise
        finally:
            _show_account(account, as_json)
    listed = {row["patient"] for row in account if row["patient"]} if patients else set()
    if unlisted := sorted(each for each in listed if each and not backlog.sheet.key_of(each)):
        complain(f"{patients}: it has no row for {', '.join(unlisted)}")
    if not account:
        complain(f"{folder}: it holds no files")
    if not account or any(row["fate"] == "not_stored" for row in account):
        raise typer.Exit(1)


def _entry(file: "Imported", folder: Path) -> dict[str, str | None]:
    visit = file.visit
    day = visit.screening.photographed if visit else None
    return {
        "file": name_of(file.path, folder),
        "fate": file.fate,
        "patient": file.patient or None,
        "eye": file.eye,
        "visit": visit.id if visit else None,
        "outcome": visit.standing.outcome if visit else None,
        "photographed": day.isoformat() if day else None,
        "cause": file.cause or None,
        "remark": file.remark or None,
    }


def _show_account(account: list[dict[str, str | None]], as_json: bool) -> None:
    for row in sorted(account, key=lambda row: (row["fate"] == "not_stored", row["file"])):
        if as_json:
            show_json(row)
            continue
        whose = row["patient"] and f"patient {row['patient']}, {row['eye']} eye"
        said = (str(row["fate"]).replace("_", " "), whose, row["outcome"], row["cause"])
        print(f"{row['file']}: {'; '.join(filter(None, said))}")
    if as_json:
        return
    fates = Counter(str(row["fate"]).replace("_", " ") for row in account)
    visits = {row["visit"]: row for row in account if row["fate"] == "stored"}.values()
    outcomes = Counter(str(row["outcome"]) for row in visits)
    for title, counts in (("Files", fates), ("Visits stored", outcomes)):
        parts = ", ".join(f"{count} {name}" for name, count in counts.most_common())
        show(f"{title}: {counts.total()}{f' ({parts})' * bool(parts)}.")
    if undated := sum(not row["photographed"] for row in visits):
        show(f"Visits whose files give no date, so that recall counts from today: {undated}.")


def inbox(as_json: JsonOption = False, data_dir: DataDirOption = None) -> None:
    """List the files that were refused, or that wait to be assigned in the kiosk."""
    held = [each for study in open_clinic(data_dir).inbox.entries() for each in study]
    for each in held:
        who, when = each.patient_id, each.received.isoformat(timespec="seconds")
        if as_json:
            show_json({"file": each.name, "received": when, "patient": who, "cause": each.held})
        else:
            show(f"{each.name}  {when}  {who or '(no ID)'}: {each.held}")
    if not (held or as_json):
        show("The inbox is empty.")


def outbox(
    retry: Annotated[bool, typer.Option("--retry", help="Try refused visits again.")] = False,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    same_patient: Annotated[
        str | None, typer.Option(metavar="VISIT", help="The FHIR server's patient is this visit's.")
    ] = None,
    removed: Annotated[
        list[int] | None, typer.Option(metavar="N", help="This removal has been carried out.")
    ] = None,
    forget: Annotated[
        Literal["pacs", "fhir"] | None, typer.Option(help="Nothing is to go there any more.")
    ] = None,
) -> None:
    """List what has not reached the PACS or the FHIR server. Exit with 1 if it needs help."""
    from funduscope.clinic.models import Target

    sending = open_clinic(data_dir).outbox
    if same_patient:
        held = [u for u in sending.state().unsent if u.doubt and u.visit_id == same_patient]
        if not held:
            raise RecordsError(f"{same_patient}: this visit is not held for its patient's details")
        sending.confirm_patient(held[0])
    for number in removed or ():
        sending.mark_removed(number)
    if forget:
        sending.forget_peer(Target(forget))
    if retry:
        sending.try_again()
    state = sending.state()
    if as_json:
        show_json(to_jsonable_python(state))
    else:
        for each in state.unsent:
            fate = "refused" if each.refused else "overdue" if each.overdue else "waiting"
            cause = each.cause or "no service has tried it yet"
            hint = f"; if that is the same person, give --same-patient {each.visit_id}"
            show(f"{each.visit_id}  {each.target}  {fate}  {cause}{hint * bool(each.doubt)}")
        for stray in state.misfiled:
            show(
                f"{stray.visit_id}  {stray.target}  remove it there from patient "
                f"{stray.filed_under}"
            )
        for gone in state.removals:
            show(f"Removal {gone.number}  {gone.target}  of an erased patient: {gone.identifiers}")
        show(f"Unsent: {len(state.unsent)}. Awaiting a signature: {state.awaiting_signature}.")
    if sending.count_problems():
        raise typer.Exit(1)
