"""What a clinic chooses for itself."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, ValidationError

from funduscope.conditions import Condition
from funduscope.errors import RecordsError, one_line
from funduscope.intervals import STANDARD, Intervals
from funduscope.locale import _
from funduscope.records import audit
from funduscope.records.patient import Line, Record
from funduscope.records.roles import Right, require
from funduscope.records.store import Store


class Settings(Record):
    clinic_name: Annotated[Line, Field(max_length=80)] = ""
    switched_off: frozenset[Condition] = frozenset()
    intervals: Intervals = STANDARD
    camera_folder: Path | None = None
    idle_minutes: Annotated[float, Field(gt=0, le=480)] = 10  # before a login locks


def load_settings(store: Store) -> Settings:
    with store.reading() as db:
        row = db.execute("SELECT record FROM settings").fetchone()
    return Settings.model_validate_json(row[0]) if row else Settings()


def change_settings(store: Store, actor: str, **changes: Any) -> Settings:
    try:
        settings = Settings.model_validate(dict(load_settings(store)) | changes)
    except ValidationError as error:
        raise RecordsError(one_line(error)) from error
    if settings.switched_off == set(Condition):
        raise RecordsError(_("choose at least one condition to screen for"))
    if (folder := settings.camera_folder) and "camera_folder" in changes:
        if not (folder.is_absolute() and folder.is_dir()):
            raise RecordsError(
                _("{folder}: give the full path of a folder that exists").format(folder=folder)
            )
        if store.folder.resolve().is_relative_to(folder.resolve()):
            raise RecordsError(
                _("{folder}: it holds the records; give the camera a folder of its own").format(
                    folder=folder
                )
            )
    with store.writing() as db:
        require(db, actor, Right.ADMINISTER)
        db.execute("REPLACE INTO settings VALUES (1, ?)", (settings.model_dump_json(),))
        audit.append(db, actor, audit.Action.CHANGED, "settings")
    return settings
