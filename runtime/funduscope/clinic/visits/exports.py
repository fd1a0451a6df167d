"""Export stored visits. Each export that succeeds is one entry in the audit log."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from gettext import NullTranslations
from pathlib import Path

from funduscope.clinic import audit
from funduscope.clinic.accounts.roles import Right, require
from funduscope.clinic.patients.register import entries
from funduscope.clinic.settings import connections, load_settings
from funduscope.clinic.settings.languages import clinic_language, own_folder
from funduscope.clinic.visits import archive, history
from funduscope.clinic.visits.history import Query
from funduscope.clinic.visits.training_set import Exported, export_training_set, zip_training_set
from funduscope.clinical import Status
from funduscope.errors import RecordsError
from funduscope.locale import _, translated
from funduscope.locale.languages import translations
from funduscope.records.visit import Visit
from funduscope.reports.fhir import fhir_json
from funduscope.reports.letter import patient_letter
from funduscope.reports.pdf import pdf_report
from funduscope.reports.table import visits_csv
from funduscope.store import Store
from funduscope.system.progress import track
from funduscope.system.storage import write_atomically


def pdf(store: Store, visit_id: str, actor: str, out: Path | None = None) -> bytes:
    visit = archive.load(store, visit_id)
    with _logged(store, [visit_id], "pdf", actor):
        return _written(out, report_of(store, visit))


def letter(
    store: Store, visit_id: str, actor: str, language: str | None = None, out: Path | None = None
) -> bytes:
    """In that language, or else the patient's, or else the clinic's."""
    visit = archive.load(store, visit_id)
    with store.reading() as db:
        if (person := entries.read(db, visit.patient.id)) and person.entry.status is Status.DIED:
            raise RecordsError(_("this patient has died, so no letter is made"))
    if language:
        catalogue: NullTranslations = translations(language, own_folder(store))
    else:
        catalogue = clinic_language(store, visit.patient.language)
    with _logged(store, [visit_id], "letter", actor):
        with translated(catalogue):
            clinic, now = archive.clinic_of(store, visit_id), load_settings(store)
            data = patient_letter(visit, clinic, None, now.clinic_phone, now.referral_hospital)
        return _written(out, data)


def pdfs(store: Store, query: Query, folder: Path, actor: str) -> tuple[int, list[str]]:
    """How many were written, and a line for each visit that could not be."""
    chosen, faults = history.matching_ids(store, query), []
    with _logged(store, chosen, "pdf", actor, Right.EXPORT):
        for visit_id in track(chosen, "Writing", len(chosen)):
            try:
                visit = archive.load(store, visit_id)
                name = f"funduscope-{visit.photographed:%Y%m%d}-{visit.id}.pdf"
                _written(folder / name, report_of(store, visit))
            except RecordsError as error:
                faults.append(str(error))
    return len(chosen) - len(faults), faults


def fhir(store: Store, visit_id: str, actor: str, out: Path | None = None) -> bytes:
    with _logged(store, [visit_id], "fhir", actor), translated(clinic_language(store)):
        visit, report = archive.load(store, visit_id), b""
        with suppress(RecordsError):  # the findings still go, if a picture is lost
            report = report_of(store, visit)
        clinic, system = archive.clinic_of(store, visit_id), connections.identifier_system(store)
        return _written(out, fhir_json(visit, clinic, report, system))


def report_of(store: Store, visit: Visit) -> bytes:
    """In the clinic's language, whichever thread or program asks."""
    files = archive.StoredFiles(store, visit.id)
    with translated(clinic_language(store)):
        return pdf_report(visit, files, archive.clinic_of(store, visit.id))


def csv(store: Store, query: Query, actor: str, out: Path | None = None) -> bytes:
    chosen = history.matching_ids(store, query)
    with _logged(store, chosen, "csv", actor, Right.EXPORT):
        visits = archive.load_each(store, chosen)
        return _written(out, visits_csv(visits, partial(archive.clinic_of, store)))


def training_set(
    store: Store, query: Query, out: Path, actor: str, left_too: bool = False
) -> Exported:
    chosen = history.matching_ids(store, replace(query, labelled_only=True))
    with _logged(store, chosen, "training-set", actor, Right.EXPORT):
        return export_training_set(store, chosen, out, left_too)


def training_set_zip(store: Store, query: Query, actor: str) -> tuple[Exported, bytes]:
    chosen = history.matching_ids(store, replace(query, labelled_only=True))
    with _logged(store, chosen, "training-set", actor, Right.EXPORT):
        return zip_training_set(store, chosen)


def _written(out: Path | None, data: bytes) -> bytes:
    if out:
        write_atomically(out, data, private=True)
    return data


@contextmanager
def _logged(
    store: Store, visit_ids: Sequence[str], form: str, actor: str, right: Right | None = None
) -> Iterator[None]:
    if right:
        with store.reading() as db:
            require(db, actor, right)
    yield
    subject = f"visit{'' if len(visit_ids) == 1 else 's'}:{','.join(visit_ids)} as {form}"
    audit.note_if_possible(store, actor, audit.Action.EXPORTED, subject)
