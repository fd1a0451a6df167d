"""What a clinic chooses for itself."""

import sqlite3
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, ValidationError

from funduscope.clinic import audit
from funduscope.clinic.accounts.roles import Right, require
from funduscope.clinical import Grade
from funduscope.conditions import Condition
from funduscope.errors import RecordsError, StaleError
from funduscope.intervals import STANDARD, Intervals
from funduscope.locale import N_, _
from funduscope.records.patient import Language, Line, Record
from funduscope.store import Store
from funduscope.vision import Scale


class Settings(Record):
    clinic_name: Annotated[Line, Field(max_length=80)] = ""
    switched_off: frozenset[Condition] = frozenset()
    intervals: Intervals = STANDARD
    camera_folder: Path | None = None
    idle_minutes: Annotated[float, Field(gt=0, le=480)] = 10.0  # before a login locks
    language: Language = "en"  # of the kiosk and the report
    acuity_scale: Scale = Scale.METRES
    clinic_phone: Annotated[Line, Field(max_length=40)] = ""
    referral_hospital: Annotated[Line, Field(max_length=160)] = ""  # its name and where it is
    backup_folder: Path | None = None  # for one each day
    invitations: Annotated[int, Field(ge=1, le=9)] = 3  # before the clinician is told
    blind_grading: bool = False
    second_share: Annotated[int, Field(ge=0, le=100)] = 10  # percent of the cleared, graded twice
    sync_place: Annotated[Line, Field(max_length=400)] = ""  # a folder, or s3://bucket/prefix
    retention_years: Annotated[int, Field(ge=1, le=100)] | None = None


_IDLE_RANGE = N_("give from 1 to 480 minutes")
_LABELS = {
    "clinic_name": N_("Clinic name"),
    "clinic_phone": N_("The clinic's telephone number"),
    "referral_hospital": N_("Where referred patients go"),
    "switched_off": N_("Conditions"),
    "intervals": N_("Intervals"),
    "camera_folder": N_("The camera's export folder"),
    "backup_folder": N_("Folder for daily backups"),
    "retention_years": N_("Years for which patients are kept"),
    "invitations": N_("Invitations before the clinician is told"),
    "idle_minutes": N_("Lock an idle login"),
    "language": N_("Language"),
    "vision": N_("Poor vision, new symptoms or high pressure"),
    "proliferative": N_("Severe or proliferative"),
    "severe": N_("Severe or proliferative"),
    "other_referral": N_("Cannot be photographed, or another reason"),
}


def load_settings(store: Store) -> Settings:
    with store.reading() as db:
        return read_settings(db)


def read_settings(db: sqlite3.Connection) -> Settings:
    row = db.execute("SELECT record FROM settings").fetchone()
    return Settings.model_validate_json(row[0]) if row else Settings()


def change_settings(
    store: Store, actor: str, seen: Settings | None = None, **changes: Any
) -> Settings:
    """It is refused if any of these settings is no longer as it was `seen`."""
    before = load_settings(store)
    wanted = _changed(before, changes)
    # A share may be slow, so nothing is locked yet.
    if wanted.camera_folder and wanted.camera_folder != before.camera_folder:
        _check_camera_folder(store, wanted.camera_folder)
    if wanted.backup_folder and wanted.backup_folder != before.backup_folder:
        _check_backup_folder(store, wanted.backup_folder)
    with store.writing() as db:
        require(db, actor, Right.ADMINISTER)
        before = read_settings(db)
        if seen and any(
            getattr(seen, name, None) != getattr(before, name, None) for name in changes
        ):
            raise StaleError(
                _("someone else has just changed these settings, so yours were not saved")
            )
        joined = db.execute("SELECT 1 FROM peers WHERE is_centre").fetchone()
        if joined and wanted.intervals != before.intervals:
            raise RecordsError(_("the centre sets the programme's intervals"))
        return write_settings(db, actor, **changes)


def write_settings(db: sqlite3.Connection, actor: str, **changes: Any) -> Settings:
    settings = _changed(before := read_settings(db), changes)
    db.execute("REPLACE INTO settings VALUES (1, ?)", (settings.model_dump_json(),))
    audit.append(db, actor, audit.Action.CHANGED, f"settings {_summary(before, settings)}".strip())
    return settings


def _changed(settings: Settings, changes: dict[str, Any]) -> Settings:
    try:
        settings = Settings.model_validate(dict(settings) | changes)
    except ValidationError as error:
        raise RecordsError(_explained(error)) from error
    if "idle_minutes" in changes and settings.idle_minutes < 1:  # nobody could get back to it
        raise RecordsError(f"{_label('idle_minutes')}: {_(_IDLE_RANGE)}")
    if settings.switched_off == set(Condition):
        raise RecordsError(_("choose at least one condition to screen for"))
    return settings


def _check_exists(folder: Path) -> None:
    if not (folder.is_absolute() and folder.is_dir()):
        raise RecordsError(
            _("{folder}: give the full path of a folder that exists").format(folder=folder)
        )


def _check_backup_folder(store: Store, folder: Path) -> None:
    _check_exists(folder)
    if folder.resolve().is_relative_to(store.folder.resolve()):
        line = _("{folder}: it is among the records; choose a folder on another disk")
        raise RecordsError(line.format(folder=folder))


def _check_camera_folder(store: Store, folder: Path) -> None:
    _check_exists(folder)
    if store.folder.resolve().is_relative_to(folder.resolve()):
        raise RecordsError(
            _("{folder}: it holds the records; give the camera a folder of its own").format(
                folder=folder
            )
        )


def _label(name: str) -> str | None:
    """As the screen calls it."""
    grades = {grade.name.lower(): grade.label for grade in Grade}
    suspects = {c.value: c.definition.text(True) for c in Condition if c is not Condition.DR}
    own = _(_LABELS[name]) if name in _LABELS else None
    return own or grades.get(name) or suspects.get(name.removesuffix("_suspect"))


def _explained(error: ValidationError) -> str:
    fault = error.errors()[0]
    label = next(filter(None, (_label(str(part)) for part in reversed(fault["loc"]))), "")
    cause = fault["msg"].removeprefix("Value error, ")
    if fault["loc"][0] == "intervals" and fault["type"] != "value_error":
        cause = _("give whole months, weeks or days, up to 5 years")
    if fault["loc"] == ("idle_minutes",):
        cause = _(_IDLE_RANGE)
    if fault["loc"] == ("retention_years",):
        cause = _("give from 1 to 100 whole years")
    return f"{label}: {cause[:1].lower()}{cause[1:]}"


def _summary(before: Settings, after: Settings) -> str:
    def text(value: Any) -> str:
        value = f"{value:g}" if isinstance(value, float) else value
        return ", ".join(sorted(value)) if isinstance(value, frozenset) else str(value or "")

    def flat(settings: Settings) -> dict[str, str]:
        waits = dict(settings.intervals)
        waits |= waits.pop("suspects")
        own = {name: text(value) for name, value in settings if name != "intervals"}
        return own | {f"interval for {name}": str(wait) for name, wait in waits.items()}

    old, new = flat(before), flat(after)
    changed = (name for name in old | new if old.get(name) != new.get(name))
    return "; ".join(
        f"{name.replace('_', ' ')} from '{old.get(name, '')}' to '{new.get(name, '')}'"
        for name in changed
    )
