"""`funduscope records import`, `inbox` and `outbox`: what comes in and goes out."""

from collections import Counter
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from funduscope.backends import Backend, Precision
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
    from funduscope.clinic.backlog import Imported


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
    from tempfile import TemporaryDirectory

    from funduscope import Clinic, Screener, Store
    from funduscope.records.store import DATABASE, default_folder
    from funduscope.system.progress import track

    account: list[dict[str, str | None]] = []
    with ExitStack() as stack:
        if dry_run and not ((data_dir or default_folder()) / DATABASE).exists():
            data_dir = Path(stack.enter_context(TemporaryDirectory()))
        screener = None if dry_run else stack.enter_context(Screener(bundle, backend, precision))
        backlog = Clinic.as_owner(Store(data_dir), screener).backlog(folder, pattern, patients)
        for doubt in backlog.contents.doubts:
            complain(doubt)
        try:
            for files in track(backlog, "Importing", len(backlog)):
                account += (_entry(file, folder) for file in files)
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
    """List the received photographs that wait to be assigned in the kiosk."""
    held = [each for study in open_clinic(data_dir).links.inbox() for each in study]
    for each in held:
        who, when = each.tags.patient_id, each.received.isoformat(timespec="seconds")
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
) -> None:
    """List what has not reached the PACS or the FHIR server. Exit with 1 if it needs help."""
    links = open_clinic(data_dir).links
    if retry:
        links.try_again()
    state = links.outbox()
    if as_json:
        unsent = [
            asdict(each) | {"next_try": each.next_try and each.next_try.isoformat()}
            for each in state.unsent
        ]
        show_json(asdict(state) | {"unsent": unsent})
    else:
        for each in state.unsent:
            fate = "refused" if each.refused else "waiting"
            show(f"{each.visit_id}  {each.target}  {fate}  {each.cause}".rstrip())
        for stray in state.misfiled:
            show(f"{stray.visit_id}  pacs  remove it there from patient {stray.filed_under}")
        show(f"Unsent: {len(state.unsent)}. Awaiting a signature: {state.awaiting_signature}.")
    if links.count_outbox_problems():
        raise typer.Exit(1)
