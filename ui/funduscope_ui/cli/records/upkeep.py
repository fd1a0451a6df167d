"""`funduscope records`: backups and the key."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from funduscope.errors import KeyNeededError, RecordsError
from funduscope.system.console import DataDirOption, show
from funduscope_ui.cli.records import OutFile, open_clinic, report_faults
from funduscope_ui.cli.records.erasing import OffOption, offer_to_erase_again

T = TypeVar("T")


def backup(out: OutFile, data_dir: DataDirOption = None) -> None:
    """Copy all records, encrypted, to a ZIP file. The kiosk may keep running."""
    clinic = open_clinic(data_dir)
    faults = clinic.back_up(out)
    _remind_of_key(data_dir)
    report_faults(faults, f"Wrote {out}.")


def daily_backup(
    folder: Annotated[Path | None, typer.Argument(help="Best on another disk.")] = None,
    off: OffOption = False,
    data_dir: DataDirOption = None,
) -> None:
    """Have the kiosk or `serve` back up to this folder each day. With no folder, show it."""
    clinic = open_clinic(data_dir)
    if folder or off:
        clinic.change_settings(backup_folder=folder.absolute() if folder and not off else None)
    if chosen := clinic.settings().backup_folder:
        _remind_of_key(data_dir)
    show(f"Daily backups go to {chosen}." if chosen else "Daily backups are off.")


def _remind_of_key(data_dir: Path | None) -> None:
    if (upkeep := open_clinic(data_dir).upkeep).key_could_be_lost():
        show(
            "There is no admin, so on another computer only this recovery key opens a backup:",
            upkeep.recovery_key(),
            "Keep it apart from the backups, then run `funduscope records recovery-key --confirm`.",
        )


def recovery_key(
    confirm: Annotated[bool, typer.Option("--confirm", help="It is kept safe.")] = False,
    data_dir: DataDirOption = None,
) -> None:
    """Print the key that opens the records and their backups on any computer."""
    upkeep = open_clinic(data_dir).upkeep
    print(upkeep.recovery_key())
    if confirm:
        upkeep.confirm_key_kept()


def unlock(data_dir: DataDirOption = None) -> None:
    """Let this login open records that were copied here, or made by another login."""
    from funduscope import Store

    store = _with_key(lambda secret: Store(data_dir, create=False, secret=secret))
    show(f"This login now opens {store.folder}.")


def restore(
    backup: Annotated[Path, typer.Argument(help="A file from `records backup`.")],
    data_dir: DataDirOption = None,
) -> None:
    """Unpack a backup into an empty records folder, and verify it.

    On another computer it asks for the recovery key or an admin's password, or reads
    FUNDUSCOPE_RECOVERY_KEY.
    """
    from funduscope import Clinic
    from funduscope.store.layout import default_folder

    folder = data_dir or default_folder()
    faults = _with_key(lambda secret: Clinic.restore(backup, folder, secret))
    offer_to_erase_again(open_clinic(folder))
    report_faults(faults, f"Restored to {folder}.")


def verify(data_dir: DataDirOption = None) -> None:
    """Check the database, the audit log and every stored file."""
    from funduscope.store.layout import default_folder

    folder = (data_dir or default_folder()).absolute()
    report_faults(open_clinic(data_dir).verify(), f"Checked {folder}.")


def _with_key(attempt: Callable[[str | None], T]) -> T:
    """The secret is never an option, which other users of the machine could see."""
    try:
        return attempt(None)
    except KeyNeededError as error:
        if sys.stdin.isatty():
            return attempt(typer.prompt("Recovery key, or an admin's password", hide_input=True))
        if piped := sys.stdin.readline().rstrip("\r\n"):
            return attempt(piped)
        raise RecordsError(
            f"{error.subject}: it is encrypted; set FUNDUSCOPE_RECOVERY_KEY to its recovery key "
            "or an admin's password, or run this at a terminal"
        ) from error
