import json
from datetime import date

import pytest

from funduscope import Outcome
from funduscope.clinic.follow_up.steps import ENTERED
from funduscope.intervals import STANDARD
from funduscope_ui.cli.records.follow_up import Happened
from tests.support.pictures import retina, saved


@pytest.fixture
def pair(tmp_path):
    for eye in ("left", "right"):
        (tmp_path / f"{eye}.jpg").write_bytes(saved(retina(eye)))
    return ["screen", "--left", tmp_path / "left.jpg", "--right", tmp_path / "right.jpg"]


def test_screen_takes_vision(command, pair):
    options = ["--acuity-left", "6/18", "--acuity-right", "20/40", "--symptoms", "--json"]
    result = json.loads(command("funduscope", *pair, *options).out)
    assert result["reasons"] == [
        {"code": "vision", "eye": "left"},
        {"code": "symptoms", "eye": None},
    ]
    assert result["vision"]["acuity"]["right"] == {"written": "20/40", "logmar": 0.301}
    said = " ".join(command("funduscope", *pair, "--sudden-loss").out.split())
    assert "ophthalmologist today" in said
    assert "Vision: not measured." in said


def test_screen_refuses_vision_that_it_cannot_place(command, pair, tmp_path):
    bare = command("funduscope", *pair, "--acuity-left", "0.3")
    assert (bare.status, bare.out, bare.err.count("\n")) == (1, "", 1)
    assert command("funduscope", "screen", tmp_path, "--symptoms").status == 2


def test_a_referral_is_listed_until_it_is_followed_up(command, store, add_visit, tmp_path):
    def records(*arguments):
        return command("funduscope", "records", *arguments, "--data-dir", store.folder)

    visit = add_visit("7", 100, outcome=Outcome.REFER, interval=STANDARD.vision)
    line = json.loads(records("work-list", "--json", "--csv", tmp_path / "list.csv").out)
    assert (line["patient"], line["need"], line["day"]) == ("7", "overdue", str(visit.deadline))
    assert visit.id in (tmp_path / "list.csv").read_text("utf-8")
    assert records("follow-up", visit.id, "booked", "--by", "Ana").status == 2
    assert records("follow-up", visit.id, "seen", "--by", "Ana", "--day", date.today()).status == 0
    assert records("work-list").out == ""
    assert set(Happened) == {*ENTERED, "kept"}
