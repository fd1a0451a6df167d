"""Drift and dirt, from stored visits to the notice and its end."""

from dataclasses import replace
from datetime import date

import pytest

from funduscope import AccessError, Clinic, Eye, Grade, Outcome, Role
from funduscope.clinic.cameras import drift, photo_log
from funduscope.clinic.cameras.camera import START, Measure
from funduscope.clinic.visits import saving
from funduscope.evaluation import control_chart
from funduscope_bench.lens import AddedSpeck, lens_table, measure_lens
from tests.support.cameras import (
    REFERS_ALL,
    SPECK,
    add_pictured,
    add_rows,
    referred,
    refused,
    with_eyes,
)
from tests.support.visits import copied, sign


@pytest.fixture
def cameras(store):
    return Clinic.as_owner(store).cameras


def counted(store, measure):
    with store.reading() as db:
        return [yes for _place, yes in photo_log.patients(db, 1, measure, START, 50, 50)]


def drifting(cameras):
    return [chart.measure for chart in cameras.watch.notices().drifting]


def test_a_retake_counts_once_and_next_years_visit_counts_again(store, screened):
    def add(patient, change, days_ago):
        visit, files = copied(screened, patient, days_ago)
        saving.save(store, with_eyes(visit, change), files, "test")

    add("1", refused, 400)
    for change, days_ago in ((refused, 3), (refused, 3), (referred, 0)):
        add("1", change, days_ago)
    add("2", refused, 800)  # stored last, but photographed first
    assert counted(store, Measure.REFUSED) == [True, True, False]
    assert counted(store, Measure.REFERRED) == [False, False, True]


def test_only_the_photographs_count_as_referring_or_as_overruled(store, screened, add_visit):
    poor_vision = add_visit("vision", outcome=Outcome.REFER)
    missed, regraded, cleared, unjudged, _unsigned = add_rows(
        store, screened, [None, referred, referred, refused, None]
    )
    healthy = poor_vision.answer(Eye.LEFT)
    sign(store, poor_vision)
    sign(store, missed, "Exudates", left=replace(healthy, grade=Grade.MODERATE))
    sign(store, regraded, "Worse", left=replace(healthy, grade=Grade.SEVERE))
    sign(store, cleared, "Dust", left=healthy, right=healthy)
    sign(store, unjudged, "Clear enough", left=healthy, right=healthy)
    assert counted(store, Measure.REFERRED) == [False, False, True, True, False, False]
    assert counted(store, Measure.OVERRULED) == [False, True, False, True]
    clinic = Clinic.as_owner(store)
    clinic.move_visit(clinic.plan_move(missed.id, "somebody else"))
    assert counted(store, Measure.OVERRULED) == [False, True, False, True]


@pytest.fixture
def drifted(store, screened, cameras):
    add_rows(store, screened, [referred, None, None, None, None] * 12)
    assert drifting(cameras) == []
    add_rows(store, screened, [referred] * 30, first=100)
    return cameras.named("700x700")


def test_a_notice_says_what_moved_and_ends_once_all_is_usual_again(
    drifted, cameras, store, screened
):
    (chart,) = cameras.watch.notices().drifting
    assert chart.notice == (
        f"700x700: “Referred on the photographs” was 73% of the 45 patients up to {date.today()}. "
        f"Its usual range is {chart.alarm.low:.0%} to {chart.alarm.high:.0%}."
    )
    assert (chart.alarm.usual, cameras.watch.notices().pressing) == (
        pytest.approx(0.2, abs=0.01),
        True,
    )
    assert [len(each.points) for each in cameras.watch.charts(drifted)] == [71, 71, 0]
    add_rows(store, screened, [referred, None, None, None] * 20, first=200)
    assert not cameras.watch.charts(drifted)[0].points[-1].outside
    assert drifting(cameras) == ["referred"]  # so that an admin still gets to see it
    add_rows(store, screened, [referred, None, None, None] * 28, first=300)
    assert drifting(cameras) == []


def test_a_noted_drift_comes_back_if_it_lasts(drifted, cameras, store, screened):
    cameras.watch.note_drift(drifted, Measure.REFERRED)
    add_rows(store, screened, [referred] * 20, first=200)
    assert drifting(cameras) == []
    add_rows(store, screened, [referred] * 75, first=300)
    assert drifting(cameras) == ["referred"]


@pytest.mark.parametrize("how", ["by an admin", "by a calibration"])
def test_a_chart_begins_again(how, drifted, cameras, store, screened):
    if how == "by an admin":
        cameras.watch.restart_chart(drifted, Measure.REFERRED)
    else:
        number = cameras.save_calibration(drifted, REFERS_ALL).number
        cameras.put_in_service(cameras.named("700x700"), number)
    add_rows(store, screened, [referred] * 30, first=200)
    assert drifting(cameras) == []
    assert [len(each.points) for each in cameras.watch.charts(drifted)] == [11, 101, 0]


def test_a_long_history_is_charted_from_its_two_ends(store, screened, cameras, monkeypatch):
    for module in (drift, control_chart):
        monkeypatch.setattr(module, "BASELINE", 15)
        monkeypatch.setattr(module, "WINDOW", 10)
    add_rows(store, screened, [referred if n % 7 < n % 5 else None for n in range(90)])
    with store.reading() as db:
        short, whole = (drift.chart_of(db, cameras.all()[0], Measure.REFERRED, n) for n in (12, 99))
    assert (short.points, len(whole.points)) == (whole.points[-12:], 71)


def test_dirt_is_shown_where_it_is_until_later_photographs_are_clean(store, screened, cameras):
    add_pictured(store, screened, range(3))
    add_pictured(store, screened, range(3, 8), SPECK)
    assert cameras.watch.dirt() == []
    add_pictured(store, screened, [8], SPECK)
    (dirt,) = cameras.watch.dirt()
    assert [(s.x, s.y) for s in dirt.specks] == [pytest.approx((SPECK.x, SPECK.y), abs=0.015)]
    assert dirt.notice.startswith("Clean the lens of camera 700x700.")
    add_pictured(store, screened, range(9, 12))
    assert cameras.watch.dirt() == []


def test_one_patients_lesion_is_no_dirt_however_often_it_is_photographed(store, screened, cameras):
    add_pictured(store, screened, range(1, 8))
    add_pictured(store, screened, [0] * 7, SPECK)
    assert cameras.watch.dirt() == []


def test_anybody_may_clean_and_only_an_admin_may_accept_a_speck(store, screened, staff):
    nurse, admin = (staff[role].cameras.watch for role in (Role.OPERATOR, Role.ADMIN))
    add_pictured(store, screened, range(8), SPECK)
    nurse.mark_cleaned(nurse.dirt()[0].camera)
    assert (nurse.dirt(), staff[Role.ADMIN].audit_log(1)[0].subject) == (
        [],
        "camera:1 lens cleaned",
    )
    add_pictured(store, screened, range(8, 16), SPECK)
    (dirt,) = nurse.dirt()
    with pytest.raises(AccessError):
        nurse.accept_specks(dirt)
    admin.accept_specks(dirt)
    assert nurse.dirt() == []
    add_pictured(store, screened, range(16, 22), AddedSpeck(-0.2, 0.5, 0.02, 0.2))
    assert [(round(s.x, 1), round(s.y, 1)) for s in nurse.dirt()[0].specks] == [(-0.2, 0.5)]


def test_the_search_forgets_an_erased_patient(store, screened, cameras):
    add_pictured(store, screened, range(8), SPECK)
    assert cameras.watch.dirt()
    clinic = Clinic.as_owner(store)
    clinic.erase_patient(clinic.patient("3"))
    assert cameras.watch.dirt() == []


def test_real_photographs_with_and_without_a_speck(screener, real_data):
    report, pictures = measure_lens(screener, [real_data / "hygd"], 1)
    found = report["sets"]["hygd"]
    assert (found["reported_as_they_are"], found["reported_when_clean"], pictures) == (0, 0, [])
    assert (found["found"]["dark 20%"], found["found"]["bright 20%"]) == (1, 1)
    notice, end = found["photographs_until_notice_and_end"]
    assert end < 8 < notice < 16
    assert lens_table(report).row_count == 1
