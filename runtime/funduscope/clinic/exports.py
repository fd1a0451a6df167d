"""Export stored visits. Each export is entered in the audit log before it is made."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from funduscope.records import archive, audit, history
from funduscope.records.history import Query
from funduscope.records.roles import Right, require
from funduscope.records.settings import load_settings
from funduscope.records.store import Store
from funduscope.reports.fhir import fhir_json
from funduscope.reports.pdf import pdf_report
from funduscope.reports.table import visits_csv
from funduscope.reports.training_set import Exported, export_training_set


def pdf(store: Store, visit_id: str, actor: str) -> bytes:
    visit = archive.load(store, visit_id)
    _log(store, [visit_id], "pdf", actor)
    return pdf_report(visit, archive.StoredFiles(store, visit_id), load_settings(store).clinic_name)


def fhir(store: Store, visit_id: str, actor: str) -> bytes:
    visit = archive.load(store, visit_id)
    _log(store, [visit_id], "fhir", actor)
    return fhir_json(visit, load_settings(store).clinic_name)


def csv(store: Store, query: Query, actor: str) -> bytes:
    chosen = history.matching_ids(store, query)
    _log(store, chosen, "csv", actor, Right.EXPORT)
    return visits_csv(archive.load_each(store, chosen))


def training_set(store: Store, query: Query, out: Path, actor: str) -> Exported:
    chosen = history.matching_ids(store, replace(query, signed_only=True))
    _log(store, chosen, "training-set", actor, Right.EXPORT)
    return export_training_set(store, chosen, out)


def _log(
    store: Store, visit_ids: Sequence[str], form: str, actor: str, right: Right | None = None
) -> None:
    with store.writing() as db:
        if right:
            require(db, actor, right)
        for visit_id in visit_ids:
            audit.append(db, actor, audit.Action.EXPORTED, f"visit:{visit_id} as {form}")
