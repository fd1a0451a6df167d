"""Several graders on one visit: blind, twice, and with an arbiter."""

import csv
import itertools
import json
import random

import pytest

from funduscope import Clinic, Grade, Patient, Query, StaleError, Vision, parse_acuity
from funduscope.clinic.accounts import logins
from funduscope.clinic.programme import figures
from funduscope.clinic.review import blind
from funduscope.clinical import Eye
from tests.support.programme import graded, graders_of, seen_at

NONE, MILD, MODERATE, _, PROLIFERATIVE = Grade


@pytest.fixture
def graders(store, monkeypatch):
    monkeypatch.setattr(logins, "_hasher", logins.PasswordHasher(1, 8, 1))  # for speed
    return graders_of(store)


def sign(grader, visit, grade):
    return grader.sign(grader.visit(visit.id), graded(grade), "Why")


def blindly(grader, grade):
    seen, _files = grader.grading.next_blind()
    return grader.grading.sign_blind(seen, graded(grade))


def test_a_less_urgent_signature_waits_for_an_arbiter(store, screened, graders):
    (gil, hana, omar), visit = graders, seen_at(store, screened, "1")
    sign(gil, visit, PROLIFERATIVE)
    cleared = sign(hana, visit, NONE)
    assert (cleared.standing.outcome, cleared.review.signed_by) == ("refer_urgent", "Gil Grader")
    assert [each.visit_id for each in omar.grading.disputed().visits] == [visit.id]
    assert (sign(hana, visit, MILD).standing.outcome, gil.review_queue().total) == (
        "refer_urgent",
        1,
    )
    settled = sign(omar, visit, MODERATE)
    assert (settled.standing.outcome, settled.review.manner) == ("refer", "arbitrated")
    assert (omar.review_queue().total, gil.must_be_told(visit.id)) == (0, True)
    assert sign(hana, visit, NONE).standing.outcome == "refer"


def test_whoever_signs_in_whatever_order_the_most_urgent_stands(store, screened, graders):
    rng = random.Random(0)
    for patient in range(12):
        visit, latest = seen_at(store, screened, str(patient)), {}
        for _ in range(5):
            who = rng.randrange(2)
            latest[who] = rng.choice([NONE, MILD, MODERATE, PROLIFERATIVE])
            stands = sign(graders[who], visit, latest[who]).answer(Eye.LEFT).grade
            assert stands == max(latest.values())


def test_poor_vision_does_not_hide_a_disagreement(store, screened, graders):
    vision = Vision(acuity={Eye.RIGHT: parse_acuity("6/60")})
    visit = seen_at(store, screened, "1", vision=vision)
    sign(graders[0], visit, MODERATE)
    assert sign(graders[1], visit, NONE).answer(Eye.LEFT).grade is MODERATE


def test_a_blind_grader_sees_no_answer_and_no_other_graders_visit(
    store, screened, graders, monkeypatch
):
    gil, hana, omar = graders
    urgent = seen_at(store, screened, Patient(id="P-77", name="Ana Quill"), PROLIFERATIVE)
    routine = seen_at(store, screened, "2", MODERATE)
    (first, files), (second, _files) = gil.grading.next_blind(), hana.grading.next_blind()
    assert (first.id, second.id, omar.grading.next_blind()) == (urgent.id, routine.id, None)
    assert (dict(files), first.answer(Eye.LEFT).values) == (
        dict(Clinic.as_owner(store).files(urgent.id)),
        {},
    )
    assert not any(
        word in first.model_dump_json() for word in ("Quill", "P-77", "urgent", "probabil")
    )

    hana.visit(routine.id)
    with pytest.raises(StaleError):
        hana.grading.sign_blind(second, graded())
    assert hana.grading.next_blind() is None
    monkeypatch.setattr(blind, "HELD_FOR", 0)
    assert hana.grading.next_blind()[0].id == urgent.id
    with pytest.raises(StaleError):
        gil.grading.sign_blind(first, graded())


def test_one_blind_grade_does_not_lift_a_referral_but_two_do(store, screened, graders):
    (gil, hana, _omar), visit = graders, seen_at(store, screened, "1", MODERATE)
    assert (blindly(gil, NONE).standing.outcome, gil.must_be_told(visit.id)) == ("refer", False)
    assert gil.grading.next_blind() is None
    assert (blindly(hana, NONE).standing.outcome, gil.must_be_told(visit.id)) == (
        "no_referral",
        True,
    )
    assert gil.grading.waiting() == {}


@pytest.mark.parametrize(("share", "waiting"), [(0, 0), (100, 1)])
def test_a_set_share_of_the_cleared_is_graded_twice(store, screened, graders, share, waiting):
    Clinic.as_owner(store).change_settings(second_share=share)
    seen_at(store, screened, "1", visit_id="0" * 32)
    blindly(graders[0], NONE)
    assert graders[0].review_queue().total == waiting


def test_a_label_that_was_only_left_alone_is_not_trained_on(store, screened, graders, tmp_path):
    Clinic.as_owner(store).change_settings(second_share=0)
    seen_at(store, screened, "1", visit_id="0" * 32)
    blindly(graders[0], NONE)
    sign(graders[0], seen_at(store, screened, "2"), MILD)
    for left_too, kept in ((False, ""), (True, "0")):
        graders[0].training_set(Query(), out := tmp_path / str(left_too), left_too)
        rows = list(csv.DictReader((out / "labels.csv").read_text().splitlines()))
        found = sorted((row["dr_grade_source"], row["dr_grade"]) for row in rows)
        assert found == [("blind", "0"), ("blind", "0"), ("changed", "1"), ("left", kept)]
        assert "camera" in rows[0]


def test_the_report_allows_for_the_sample_and_hides_small_counts(
    store, screened, graders, command, tmp_path
):
    """The model refers 10, of whom 5 are ill. Of 24 cleared, 6 are sampled, of whom 1 is."""
    (gil, hana, omar), truth, serial = graders, {}, itertools.count(1)
    Clinic.as_owner(store).change_settings(second_share=0, clinic_name="=Hill <b>")
    kinds = [(MODERATE, 1, ill) for ill in (0, 1) * 5] + [(NONE, 0, n == 0) for n in range(6)]
    for model, last, ill in [*kinds, *[(NONE, 1, 0)] * 18]:
        who = Patient(id=f"P-{(number := next(serial))}", name="Ana Quill")
        truth[seen_at(store, screened, who, model, visit_id=f"{number:024}{last:08}").id] = ill
    slips = [next(each for each, ill in truth.items() if ill)]
    for grader in (gil, hana):
        while case := grader.grading.next_blind():
            ill = truth[case[0].id] and not (grader is hana and case[0].id in slips)
            grader.grading.sign_blind(case[0], graded(MODERATE if ill else NONE))
    sign(omar, omar.visit(slips[0]), MODERATE)

    files = ("--csv", tmp_path / "r.csv", "--html", tmp_path / "r.html")
    where = ("funduscope", "report", "--data-dir", store.folder)
    (line,) = command(*where, "--json", *files).out.splitlines()
    report = json.loads(line)
    assert report["sensitivity"]["value"] == pytest.approx(5 / (5 + 4), abs=1e-5)
    assert report["specificity"]["value"] == pytest.approx(20 / (20 + 5), abs=1e-5)
    assert (report["visits"], report["refer"]["count"], report["coverage"]["value"]) == (34, 6, 1)
    assert report["clinics"]["=Hill <b>"].keys() <= report.keys()
    assert [report["graders"]["hana"][name]["count"] for name in ("agreement", "misses")] == [10, 1]
    assert (report["graders"]["gil"]["visits"], report["graders"]["omar"]["agreement"]) == (
        16,
        None,
    )
    page, table = ((tmp_path / name).read_text("utf-8") for name in ("r.html", "r.csv"))
    assert ("=Hill &lt;b&gt;" in page, "'=Hill" in table) == (True, True)
    assert not any(
        word in text for word in ("Quill", "P-1", "Hana") for text in (line, page, table)
    )
    assert "55.6%" in command(*where).out
    assert json.loads(command(*where, "--json", "--until=2001-01-01").out)["visits"] == 0

    seen_at(store, screened, "alone", PROLIFERATIVE)
    report = gil.programme.report()
    assert (report["refer_urgent"], report["refer"]) == ("hidden", "hidden")


def test_no_hidden_count_can_be_worked_out_from_a_total():
    rng, outcomes = random.Random(0), ("refer_urgent", "refer", "inconclusive", "no_referral")
    for _ in range(200):
        table = {clinic: [rng.choice([0, 2, 7, 30]) for _ in outcomes] for clinic in "abc"}
        groups = {("clinics", name): counts for name, counts in table.items()}
        groups["", ""] = [*map(sum, zip(*table.values(), strict=True))]
        parts = {
            (group, name): figures._Part(count, sum(counts))
            for group, counts in groups.items()
            for name, count in zip(outcomes, counts, strict=True)
        }
        hidden = figures._hidden(parts)
        assert {key for key, part in parts.items() if part.hits == 2} <= hidden
        assert all(sum(own in key for key in hidden) != 1 for own in (*groups, *outcomes))
