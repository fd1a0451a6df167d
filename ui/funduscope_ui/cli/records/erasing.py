"""`funduscope records`: consent, erasure and retention."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from funduscope.clinical import Consent
from funduscope.errors import RecordsError
from funduscope.system.console import DataDirOption, show
from funduscope_ui.cli.records import YesOption, open_clinic

if TYPE_CHECKING:
    from funduscope.clinic.models import Revived
    from funduscope.clinic.service import Clinic

PatientArgument = Annotated[str, typer.Argument(help="The patient's ID.")]
OffOption = Annotated[bool, typer.Option("--off", help="Stop.")]


def consent(
    patient: PatientArgument,
    screening: Consent | None = None,
    training: Annotated[Consent | None, typer.Option(help="Use of their photographs.")] = None,
    data_dir: DataDirOption = None,
) -> None:
    """Show or record what a patient has consented to."""
    clinic = open_clinic(data_dir)
    if (seen := clinic.patient(patient)) is None:
        raise RecordsError(f"{patient}: no patient has this ID")
    answers = {
        "screening_consent": screening or seen.screening_consent,
        "training_consent": training or seen.training_consent,
    }
    if screening or training:
        clinic.correct_patient(seen, seen.model_copy(update=answers))
    show(*(f"{name.replace('_', ' ')}: {said or 'not recorded'}" for name, said in answers.items()))


def erase(patient: PatientArgument, yes: YesOption = False, data_dir: DataDirOption = None) -> None:
    """Erase a patient, with their visits and photographs, for good."""
    clinic = open_clinic(data_dir)
    if (seen := clinic.upkeep.to_erase(patient)) is None:
        raise RecordsError(f"{patient}: no patient has this ID")
    if not yes:
        typer.confirm(f"Erase patient {patient} for good?", abort=True)
    elsewhere = clinic.outbox.copies_elsewhere(seen.id)
    count = clinic.erase_patient(seen)
    show(
        f"Erased the patient. Visits erased: {count}. Earlier backups and exports still hold them.",
        *elsewhere,
    )


def erase_again(
    other: Annotated[Path, typer.Argument(help="The records' folder from before the restore.")],
    yes: YesOption = False,
    data_dir: DataDirOption = None,
) -> None:
    """After a restore, erase whoever had been erased since the backup."""
    upkeep = open_clinic(data_dir).upkeep
    if not (found := upkeep.revived(other)):
        show(f"Nothing that was erased in {other} is here.")
        return
    if not yes:
        typer.confirm(f"{_worded(found, other)} Erase them again?", abort=True)
    show(f"Erased again. Patients: {len(upkeep.erase_again(other).patients)}.", *_blocked(found))


def offer_to_erase_again(clinic: "Clinic") -> None:
    for other, found in clinic.upkeep.revived_nearby():
        show(_worded(found, other), *_blocked(found))
        if sys.stdin.isatty() and typer.confirm("Erase them again?", default=True):
            clinic.upkeep.erase_again(other)
        else:
            show(f'To erase them again: funduscope records erase-again "{other}"')


def _blocked(found: "Revived") -> list[str]:
    line = "Patient {} was erased, but has a visit that was later moved. Move it; then erase them."
    return [line.format(each.id) for each in found.blocked]


def _worded(found: "Revived", other: Path) -> str:
    patients = ", ".join(each.id for each in found.patients) or "none"
    others = len(found.visits) + len(found.unsaved) + len(found.files)
    return (
        f"The backup holds what was later erased in {other}. "
        f"Patients: {patients}. Other visits and files: {others}."
    )


def retention(
    years: Annotated[int | None, typer.Argument(help="After the last visit or follow-up.")] = None,
    off: OffOption = False,
    yes: YesOption = False,
    data_dir: DataDirOption = None,
) -> None:
    """Have the kiosk or `serve` erase patients after so many years. With no number, show it."""
    clinic = open_clinic(data_dir)
    if off:
        clinic.change_settings(retention_years=None)
    elif years is not None:
        if not yes:
            typer.confirm(f"Erase for good everyone not seen for {years} years?", abort=True)
        clinic.change_settings(retention_years=years)
    kept = clinic.settings().retention_years
    show(f"Years for which patients are kept: {kept}." if kept else "Patients are kept for good.")
