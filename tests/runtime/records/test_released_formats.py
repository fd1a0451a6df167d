"""Stores as released versions wrote them. Never change these dumps; add one for each new format."""

import json
import sqlite3
import time
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path

import pytest

from funduscope import Clinic, Eye, Grade
from funduscope.clinic import migrations
from funduscope.clinic.accounts.logins import log_in
from funduscope.clinic.follow_up import work_list
from funduscope.clinic.follow_up.referrals import markable
from funduscope.clinic.settings import load_settings
from funduscope.clinic.upkeep.verification import verify
from funduscope.clinic.visits import archive, history
from funduscope.records.referral import Stage
from funduscope.reports.fhir import fhir_bundle
from funduscope.store import Store
from funduscope.store.layout import DATABASE
from funduscope.system.storage import sha256
from tests.support.pictures import retina, saved


def restored(version, folder, then=""):
    with closing(sqlite3.connect(folder / DATABASE)) as db:
        db.executescript(Path(__file__).with_name(f"format_{version}.sql").read_text("utf-8"))
        db.executescript(then)
    return Store(folder, create=False)


@pytest.mark.parametrize("version", range(1, len(migrations.MIGRATIONS) + 1))
def test_it_opens_whole(version, tmp_path):
    store = restored(version, tmp_path)
    (found,) = history.to_tell(store).visits
    visit = archive.load(store, found.visit_id)
    assert (visit.patient.name, visit.review.note) == ("Zoë Sample", "Made up")
    assert (visit.screening.outcome, visit.standing.outcome) == ("no_referral", "refer")
    assert visit.answer(Eye.LEFT).grade is Grade.MODERATE
    assert fhir_bundle(visit)["entry"][0]["resource"]["status"] == "final"
    assert load_settings(store).clinic_name == "Hillside"
    assert log_in(store, "ada", "correct horse").role == "admin"
    assert verify(store) == []


def test_a_visit_from_before_oedema_says_that_it_was_not_assessed(tmp_path):
    store = restored(1, tmp_path)
    visit = archive.load(store, history.to_tell(store).visits[0].visit_id)
    conclusion = fhir_bundle(visit)["entry"][0]["resource"]["conclusion"]
    assert visit.review.advice in conclusion
    assert "does not assess macular oedema" in conclusion


@pytest.mark.parametrize(
    ("before", "after"), [("dr", {"dr", "oedema"}), ("glaucoma", {"glaucoma"})]
)
def test_oedema_stays_off_where_retinopathy_was(before, after, tmp_path):
    change = (
        f"UPDATE settings SET record = json_set(record, '$.switched_off', json_array('{before}'))"
    )
    assert load_settings(restored(1, tmp_path, change)).switched_off == after


@pytest.mark.parametrize(
    ("then", "due", "told"),
    [([], True, 0), (["told_patient"], False, 1), (["told_patient", "changed"], True, 0)],
)
def test_who_was_told_is_recovered_from_format_1(then, due, told, tmp_path):
    entry = "INSERT INTO audit SELECT NULL, time, 'kiosk', '{}', 'visit:' || id, '' FROM visits;"
    store = restored(
        1, tmp_path, "UPDATE visits SET to_tell = 0;" + "".join(map(entry.format, then))
    )
    clinic = Clinic.as_owner(store)
    (visit,) = clinic.visits(history.Query("zoe"))
    assert (clinic.must_be_told(visit.id), len(clinic.tellings(visit.id))) == (due, told)
    assert archive.clinic_of(store, visit.id) == "Hillside"


@pytest.mark.parametrize(("version", "found"), [(1, {"dr:left"}), (2, {"dr:left", "oedema:left"})])
def test_an_older_referral_is_not_recorded_rather_than_overdue(version, found, tmp_path):
    store = restored(version, tmp_path)
    clinic, later = Clinic.as_owner(store), date.today() + timedelta(days=1000)
    (visit,) = clinic.visits(history.Query("zoe"))
    clinic.mark_told(visit)
    (task,) = work_list.work_list(store, later).tasks
    assert (visit.stage, task.need, task.day) == ("not_recorded", "not_recorded", visit.deadline)
    assert clinic.trends(date(2000, 1, 1))[0].seen_in_time is None
    assert visit.screening.vision.lines() == ["Vision: not measured."]
    assert {reason.tag for reason in markable(visit)} == found
    clinic.referrals.follow_up(visit, Stage.REFERRED, name="Ana")
    assert work_list.count(store, later) == {"overdue": 1}


def test_format_3_keeps_vision_follow_up_and_known_findings(tmp_path):
    store = restored(3, tmp_path)
    clinic = Clinic.as_owner(store)
    (visit,) = clinic.visits(history.Query("omar"))
    assert "within 6 weeks. Vision in the left eye is poor (6/18)." in visit.standing.worded
    assert [step.stage for step in visit.steps] == ["booked", "seen"]
    assert (visit.seen.found[Eye.LEFT].grade, visit.patient.language) == (Grade.MILD, "ar")
    (mark,) = clinic.referrals.marks("2")
    assert mark.known.covers(visit.standing.reasons[0])
    assert (load_settings(store).language, load_settings(store).acuity_scale) == ("es", "logmar")


@pytest.mark.parametrize(("name", "merged"), [("Zoë Sample", True), ("Omar Sample", False)])
def test_ids_that_differ_by_an_invisible_mark_merge_only_if_the_details_agree(
    name, merged, tmp_path
):
    change = f"""UPDATE patients SET key = '007' || char(8207), details = json_set(
        details, '$.id', '007' || char(8207), '$.name', '{name}') WHERE key = '2'"""
    store = restored(3, tmp_path, change)
    clinic = Clinic.as_owner(store)
    ids = [visit.patient.id for visit in clinic.visits(history.Query())]
    assert (len(ids), ids.count("007"), verify(store)) == (2, 1 + merged, [])


def test_an_idle_lock_that_shut_the_admin_out_is_lengthened(tmp_path):
    change = "UPDATE settings SET record = json_set(record, '$.idle_minutes', 0.01)"
    assert load_settings(restored(3, tmp_path, change)).idle_minutes == 1


@pytest.mark.parametrize("version", [1, 3])
def test_earlier_patients_are_on_the_register_and_in_the_report(version, tmp_path):
    clinic = Clinic.as_owner(restored(version, tmp_path))
    visits = list(clinic.visits(history.Query()))
    found = {each.patient.id: (each.screened, each.due) for each in clinic.register.find().people}
    assert found == {each.patient.id: (each.photographed, each.due) for each in visits}
    assert clinic.programme.report()["visits"] == len(visits)


@pytest.mark.parametrize(("stored", "expected"), [('{"turns": true}', True), ("{}", False)])
def test_a_camera_of_format_3_keeps_its_way_up_and_its_visits(stored, expected, tmp_path):
    clinic = Clinic.as_owner(restored(3, tmp_path, f"UPDATE cameras SET record = '{stored}'"))
    (camera,) = clinic.cameras.all()
    assert (camera.upside_down, len(clinic.cameras.by_visit())) == (expected, 1)


def test_a_visit_under_way_in_format_3_keeps_its_photograph(screener, tmp_path):
    data = saved(retina())
    photo = {"eye": "left", "name": "a.jpg", "sha256": sha256(data), "filled": {}, "used_on": None}
    record = {"patient": {"id": "7"}, "on_record": None, "started": 0, "retake_of": None}
    record |= {"shots": [photo], "unphotographed": {}}
    rows = f"""
        INSERT INTO drafts VALUES ('d', 'kiosk', '7', 1, {time.time()},
            '{json.dumps(record)}', NULL);
        INSERT INTO draft_files (draft, sha256, data)
        VALUES ('d', '{sha256(data)}', x'{data.hex()}');
    """
    draft = Clinic.as_owner(restored(3, tmp_path, rows), screener).resume_visit("d")
    assert [added.file.data for added in draft.photos[Eye.LEFT]] == [data]
