"""Stores as released versions wrote them. Never change these dumps; add one for each new format."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from funduscope import Eye, Grade
from funduscope.records import archive, history, schema
from funduscope.records.accounts import log_in
from funduscope.records.settings import load_settings
from funduscope.records.store import DATABASE, Store
from funduscope.records.verification import verify
from funduscope.reports.fhir import fhir_bundle


@pytest.mark.parametrize("version", range(1, len(schema.MIGRATIONS) + 1))
def test_it_opens_whole(version, tmp_path):
    with closing(sqlite3.connect(tmp_path / DATABASE)) as db:
        db.executescript(Path(__file__).with_name(f"format_{version}.sql").read_text("utf-8"))
    store = Store(tmp_path, create=False)
    (found,) = history.to_tell(store).visits
    visit = archive.load(store, found.visit_id)
    assert (visit.patient.name, visit.review.note) == ("Zoë Sample", "Made up")
    assert (visit.screening.outcome, visit.standing.outcome) == ("no_referral", "refer")
    assert visit.answer(Eye.LEFT).grade is Grade.MODERATE
    assert fhir_bundle(visit)["entry"][0]["resource"]["status"] == "final"
    assert load_settings(store).clinic_name == "Hillside"
    assert log_in(store, "ada", "correct horse").role == "admin"
    assert verify(store) == []
