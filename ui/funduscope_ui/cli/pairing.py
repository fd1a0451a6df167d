"""Show how a folder's files were sorted into visits."""

from collections.abc import Sequence
from pathlib import Path

from funduscope.clinical import Eye
from funduscope.pairing import FolderContents, Visit
from funduscope.photo.files.source import printable
from funduscope.system.console import complain, show, show_json


def name_of(path: Path, folder: Path | None) -> str:
    return printable((path.relative_to(folder) if folder else path).as_posix())


def report_faults(contents: FolderContents) -> bool:
    """Say what was left out and what is ambiguous. True if a photograph is unaccounted for."""
    for file in contents.unassigned:
        complain(f"{printable(str(file.path))}: not screened: {file.reason}")
    for doubt in contents.doubts:
        complain(doubt)
    return any(file.photograph for file in contents.unassigned) or any(
        visit.left_out for visit in contents.visits
    )


def show_visits(visits: Sequence[Visit], folder: Path | None, as_json: bool) -> None:
    for visit in visits:
        paths = {eye.value: visit.photos[eye] for eye in Eye}
        paths |= {"left_out": visit.left_out, "skipped": [file.path for file in visit.skipped]}
        names = {kind: [name_of(path, folder) for path in own] for kind, own in paths.items()}
        if as_json:
            show_json({"patient": visit.patient, **names})
            continue
        filled = {kind.replace("_", " "): own for kind, own in names.items() if own}
        lines = (f"  {kind + ':':<10}{', '.join(own)}" for kind, own in filled.items())
        show("\n".join([f"Patient {visit.patient or '(not named)'}", *lines]))
    if not as_json:
        whole = sum(all(visit.photos.values()) for visit in visits)
        show(f"Visits: {len(visits)}, of which {whole} have both eyes. Nothing was screened.")
