"""Clinics and their centre, through a stick and a real S3 server."""

import itertools
import json
import random
import shutil
import sys
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from datetime import date

import httpx2
import pytest

from funduscope import (
    Clinic,
    Eye,
    FunduscopeError,
    Grade,
    Outcome,
    Patient,
    Query,
    Store,
    Vision,
    parse_acuity,
)
from funduscope.clinic.accounts import logins
from funduscope.clinic.programme import membership, packets
from funduscope.clinic.visits import saving
from funduscope.connect.places import Place
from funduscope.errors import UnreachableError
from funduscope.intervals import LOW_RESOURCE, STANDARD
from funduscope.records.referral import Stage
from tests.runtime.clinic.test_cameras import upgraded
from tests.support import hospital
from tests.support.cameras import REFERS_ALL
from tests.support.programme import graded, graders_of, member_of, seen_at
from tests.support.programs import free_port, running
from tests.support.visits import copied, everything_in, readable_in

owner = Clinic.as_owner


@pytest.fixture
def graders(store, monkeypatch):
    monkeypatch.setattr(logins, "_hasher", logins.PasswordHasher(1, 8, 1))  # for speed
    return graders_of(store)


@pytest.fixture
def stick(tmp_path):
    (tmp_path / "stick").mkdir()
    return tmp_path / "stick"


@pytest.fixture
def carry(stick):
    """The stick, to each of these in turn. Returns the last one's account of it."""
    return lambda *stores: [owner(each).programme.sync(Place(str(stick))) for each in stores][-1]


@pytest.fixture
def hill(store, tmp_path):
    return member_of(store, "Hill", tmp_path)


@pytest.fixture
def bucket(tmp_path, monkeypatch):
    port = free_port()
    server = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", port]
    with running(server, port, tmp_path / "s3.log"):
        httpx2.put(f"http://127.0.0.1:{port}/eyes", trust_env=False).raise_for_status()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{port}")
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", "test")
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "test")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        yield "s3://eyes/district"


def test_by_the_command_line_a_grade_comes_back(command, screened, stick, tmp_path):
    def at(who, *arguments, status=0):
        done = command("funduscope", *arguments, "--data-dir", tmp_path / who)
        assert done.status == status, done.err
        return done.out + done.err

    poor = Vision(acuity={Eye.LEFT: parse_acuity("6/60")})
    for name in ("Hill", "Lake"):
        at("centre", "centre", "invite", name, tmp_path / f"{name}.json")
        at(name, "centre", "join", tmp_path / f"{name}.json")
        seen_at(
            Store(tmp_path / name), screened, Patient(id="1", name=f"Quill {name}"), vision=poor
        )
        assert "1 with no receipt" in at(name, "sync", stick)
    assert not any(word in everything_in(stick) for word in (b"Quill", b"JFIF"))
    assert json.loads(at("centre", "sync", stick, "--json"))["received"]["visit"] == 2
    listed = [json.loads(line) for line in at("centre", "records", "list", "--json").splitlines()]
    assert sorted((each["clinic"], each["patient"]) for each in listed) == [
        ("Hill", "1"),
        ("Lake", "1"),
    ]

    centre = Clinic(Store(tmp_path / "centre"))
    for visit in centre.visits(Query()):
        grade = Grade.PROLIFERATIVE if visit.patient.clinic == "Hill" else Grade.NONE
        centre.sign(visit, graded(grade), "Seen", name="Dr Omar")
        with pytest.raises(FunduscopeError, match="only their own clinic"):
            centre.referrals.follow_up(centre.visit(visit.id), Stage.SEEN, name="Omar")
    assert (centre.referrals.counts(), centre.register.find().total, centre.verify()) == ({}, 0, [])
    at("centre", "sync", stick)
    for name, outcome, need in (("Hill", "refer_urgent", "tell"), ("Lake", "refer", "book")):
        at(name, "sync", stick)
        task = json.loads(at(name, "records", "work-list", "--json"))
        assert (task["outcome"], task["need"]) == (outcome, need)
    report = json.loads(at("centre", "report", "--json"))
    assert (report["visits"], report["clinics"]["Lake"]["visits"]) == (2, 1)

    at("centre", "centre", "revoke", "Lake")
    assert "Lake is revoked" in at("centre", "sync", stick, status=1)
    assert "is its disk in" in at("Hill", "sync", tmp_path / "no stick", status=1)
    (tmp_path / "bad.json").write_text("{}")
    assert "no invitation" in at("Hill", "centre", "join", tmp_path / "bad.json", status=1)


def test_a_bucket_that_does_not_answer_is_only_out_of_reach(monkeypatch):
    for name in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY"):
        monkeypatch.setenv(f"AWS_{name}", "test")
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with pytest.raises(UnreachableError):
        Place("s3://eyes").sizes("funduscope")


def test_a_bucket_is_not_tried_without_keys(monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID", raising=False)
    with pytest.raises(FunduscopeError, match="set AWS_ACCESS_KEY_ID"):
        Place("s3://eyes")


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("altered", "cut short or altered"),
        ("cut", "cut short or altered"),
        ("large", "larger than"),
        ("forged", "not signed by Hill"),
        ("second user", "already used"),
    ],
)
def test_a_bad_packet_is_refused_by_name_and_changes_nothing(
    store, hill, screened, stick, carry, tmp_path, fault, cause
):
    carry(hill, store, hill, store)
    visit = seen_at(hill, screened, "1")
    carry(hill)
    path = max(stick.rglob("*.age"), key=lambda each: each.stat().st_size)
    data = path.read_bytes()
    if fault in ("altered", "cut"):
        path.write_bytes(data[:999] + (b"x" + data[1000:]) * (fault == "altered"))
    elif fault == "large":
        with path.open("ab") as file:
            file.truncate(packets.MAX_BYTES + 1)
    else:
        with hill.reading() as db, member_of(store, "Lake", tmp_path).reading() as other:
            own, (centre,), lake = (
                membership.identity(db),
                membership.peers(db),
                membership.identity(other),
            )
            site = db.execute("SELECT urn FROM site").fetchone()[0]
        with store.reading() as db:
            letter, state, files = packets.unseal(
                membership.identity(db), membership.peers(db)[0], data
            )
        with pytest.raises(packets.PacketError):  # no other clinic can read it
            packets.unseal(lake, centre, data)
        own, site = (
            (replace(own, signer=lake.signer), site) if fault == "forged" else (own, "other")
        )
        path.write_bytes(packets.seal(own, centre, state, files, site=site, stamp=letter.stamp))
    (line,) = carry(store).refused
    assert (path.name in line, cause in line, owner(store).search(Query()).total) == (True, True, 0)
    carry(hill, store)
    assert owner(store).visit(visit.id).screening == visit.screening


def test_a_grade_of_a_visit_that_has_changed_is_held_and_made_again(
    store, hill, screened, graders, carry
):
    visit, clinic, gil = seen_at(hill, screened, "1"), Clinic(hill), graders[0]
    carry(hill, store)
    gil.sign(gil.visit(visit.id), graded(Grade.MODERATE), "Blots")
    clinic.move_visit(clinic.plan_move(visit.id, "2"))
    assert carry(store, hill).held == [visit.id]
    assert (clinic.visit(visit.id).review, [*clinic.programme.held_grades()]) == (None, [visit.id])
    carry(store)
    (waiting,) = gil.review_queue().visits
    assert (waiting.patient.id, waiting.signed) == ("Hill/2", True)  # it is the more urgent
    gil.sign(gil.visit(visit.id), graded(Grade.MODERATE), "Blots")
    carry(store, hill)
    assert (clinic.visit(visit.id).standing.outcome, clinic.programme.held_grades()) == (
        "refer",
        {},
    )

    clinic.correct_visit(clinic.visit(visit.id), Vision(acuity={Eye.LEFT: parse_acuity("6/60")}))
    assert carry(hill).bytes_sent < 20_000  # no photograph goes twice
    carry(store)
    assert (gil.review_queue().total, gil.visit(visit.id).standing) == (
        0,
        clinic.visit(visit.id).standing,
    )


@pytest.mark.parametrize("lower_at", ["the centre", "the clinic"])
def test_neither_end_overrides_the_others_more_urgent_signature(
    store, hill, screened, graders, carry, lower_at
):
    visit, (gil, _hana, omar) = seen_at(hill, screened, "1"), graders
    ends = [Clinic(hill), gil] if lower_at == "the centre" else [gil, Clinic(hill)]
    for end, grade in zip(ends, (Grade.PROLIFERATIVE, Grade.NONE), strict=True):
        carry(hill, store)
        end.sign(end.visit(visit.id), graded(grade), "Why", name="Dr Local")
        carry(hill, store, hill)
    assert [end.visit(visit.id).standing.outcome for end in ends] == ["refer_urgent"] * 2
    assert omar.grading.disputed().total == 1
    omar.sign(omar.visit(visit.id), graded(Grade.MODERATE), "Settled")
    carry(store, hill, store)
    assert [(end.visit(visit.id).standing.outcome, end.review_queue().total) for end in ends] == [
        ("refer", 0)
    ] * 2


@pytest.mark.parametrize("first", ["the centre", "the clinic"])
def test_signatures_that_cross_go_to_the_arbiter(store, hill, screened, graders, carry, first):
    visit, clinic, (gil, _hana, omar) = seen_at(hill, screened, "1"), Clinic(hill), graders
    carry(hill, store)
    gil.sign(gil.visit(visit.id), graded(Grade.PROLIFERATIVE), "New vessels")
    clinic.sign(clinic.visit(visit.id), graded(), name="Dr Local")
    carry(*[store] * (first == "the centre"), hill, store, hill)
    assert (clinic.visit(visit.id).standing.outcome, clinic.must_be_told(visit.id)) == (
        "refer_urgent",
        True,
    )
    assert omar.grading.disputed().total == 1


@pytest.mark.parametrize("end", ["the centre", "the clinic"])
def test_a_restored_end_catches_up(store, hill, screened, graders, stick, carry, tmp_path, end):
    visit, gil = seen_at(hill, screened, "1"), graders[0]
    carry(hill, store, hill)
    restored, other = (store, hill) if end == "the centre" else (hill, store)
    owner(restored).back_up(tmp_path / "b.zip")
    if end == "the clinic":
        Clinic(hill).correct_visit(visit, Vision(acuity={Eye.LEFT: parse_acuity("6/9")}))
    later = seen_at(hill, screened, "2")
    carry(hill, store)
    for each in (visit, later):
        gil.sign(gil.visit(each.id), graded(Grade.PROLIFERATIVE), "New vessels")
    carry(store, hill, store)
    Clinic.restore(tmp_path / "b.zip", tmp_path / "again")
    again = Store(tmp_path / "again")
    owner(other).programme.sync(Place(str(stick)), resend=True)
    lost = [line for line in carry(again).faults if later.id in line]
    carry(again, other, again)
    assert owner(again).visit(visit.id).standing.outcome == "refer_urgent"
    assert (len(lost), owner(again).has_visit(later.id)) == (
        end == "the clinic",
        end == "the centre",
    )
    assert [file.held for (file,) in owner(again).inbox.entries()] == lost


def test_a_restored_centre_does_not_lower_a_grade_that_it_has_lost(
    store, hill, screened, graders, carry, tmp_path
):
    visit, (gil, hana, _omar) = seen_at(hill, screened, "1"), graders
    carry(hill, store)
    gil.sign(gil.visit(visit.id), graded())
    owner(store).back_up(tmp_path / "b.zip")
    hana.sign(hana.visit(visit.id), graded(Grade.PROLIFERATIVE), "New vessels")
    carry(store, hill, store)
    Clinic.restore(tmp_path / "b.zip", tmp_path / "again")
    again = Store(tmp_path / "again")
    assert carry(again, hill).held == [visit.id]
    carry(again, hill)
    assert {owner(end).visit(visit.id).standing.outcome for end in (again, hill)} == {
        "refer_urgent"
    }


def test_a_signature_that_a_restored_clinic_has_lost_comes_back(
    store, hill, screened, stick, carry, tmp_path
):
    visit = seen_at(hill, screened, "1")
    owner(hill).back_up(tmp_path / "b.zip")
    Clinic(hill).sign(visit, graded(Grade.PROLIFERATIVE), "New vessels", name="Dr Okafor")
    carry(hill, store, hill)
    Clinic.restore(tmp_path / "b.zip", tmp_path / "again")
    carry(again := Store(tmp_path / "again"), store, again, store)
    assert {owner(end).visit(visit.id).standing.outcome for end in (store, again)} == {
        "refer_urgent"
    }


def test_a_grade_of_one_eye_stands_when_the_other_comes_late(store, hill, screener, carry):
    (visit,) = hospital.screened(screener, hill, hospital.photograph("left"))
    carry(hill, store)
    left = {Eye.LEFT: graded(Grade.PROLIFERATIVE)[Eye.LEFT]}
    Clinic(store).sign(Clinic(store).visit(visit.id), left, "New vessels", name="Dr Omar")
    hospital.screened(screener, hill, hospital.photograph("right"))
    carry(hill, store, hill)
    assert owner(hill).visit(visit.id).standing.outcome == "refer_urgent"


def test_a_retaken_attempt_leaves_the_centres_queue(store, hill, screened, carry):
    first = saving.save(hill, *copied(screened, outcome=Outcome.INCONCLUSIVE), "test")
    carry(hill, store)
    assert Clinic(store).review_queue().total == 1
    saving.save(hill, *copied(screened, visit_id="1" * 32), "test", retake_of=first.id)
    carry(hill, store)
    assert Clinic(store).review_queue().total == 0


def test_an_erasure_reaches_the_centre_and_a_late_packet_does_not_undo_it(
    store, hill, screened, stick, carry, tmp_path
):
    seen_at(hill, screened, who := Patient(id="Q-771", name="Ana Quill"))
    carry(hill)
    shutil.copytree(stick, tmp_path / "copy")
    carry(store)
    owner(hill).erase_patient(who)
    carry(hill, store)
    shutil.copytree(tmp_path / "copy", stick, dirs_exist_ok=True)
    carry(store)
    left = readable_in(store).lower()
    assert (b"quill" in left, b"q-771" in left, b"jfif" in left) == (False, False, False)


def test_intervals_and_calibrations_come_down(store, hill, screened, screener, carry):
    seen_at(hill, screened, "1")
    carry(hill, store)
    centre, theirs = owner(store, screener), owner(hill, screener).cameras
    centre.change_settings(intervals=LOW_RESOURCE)
    fitted = {"dr": screener.bundle.manifest.models.heads["dr"].calibration}
    saved = centre.cameras.save_calibration(centre.cameras.all()[0], fitted, "Fitted here")
    centre.cameras.put_in_service(centre.cameras.all()[0], saved.number)
    carry(store, hill)
    assert (owner(hill).settings().intervals, theirs.all()[0].in_service.summary) == (
        LOW_RESOURCE,
        "Fitted here",
    )
    with pytest.raises(FunduscopeError, match="the centre sets"):
        owner(hill).change_settings(intervals=STANDARD)
    centre.cameras.withdraw(centre.cameras.all()[0])
    carry(store, hill)
    assert theirs.all()[0].in_service is None


def test_the_centres_old_calibration_does_not_replace_one_for_newer_networks(
    store, hill, screened, screener, carry
):
    seen_at(hill, screened, "1")
    for end, networks in ((store, screener), (hill, upgraded(screener, "dr"))):
        carry(hill, store, hill)
        cameras = owner(end, networks).cameras
        saved = cameras.save_calibration(cameras.all()[0], REFERS_ALL)
        cameras.put_in_service(cameras.all()[0], saved.number)
    owner(store).change_settings(intervals=LOW_RESOURCE)
    carry(store, hill)
    assert (owner(hill).settings().intervals, cameras.watch.lapsed()) == (LOW_RESOURCE, [])


class Killed(BaseException):
    pass


class Unreliable:
    """It loses, cuts, delays and repeats packets, and its user dies at any step."""

    def __init__(self, address, rng, tally):
        self.place, self.rng, self.tally, self.late = Place(address), rng, tally, []

    def _happens(self, what, chance):
        happens = self.rng.random() < chance
        self.tally[what] += happens
        return happens

    def __getattr__(self, name):
        def step(*arguments):
            if self._happens("killed before", 0.015):
                raise Killed
            done = (self._write if name == "write" else getattr(self.place, name))(*arguments)
            if self._happens("killed after", 0.015):
                raise Killed
            return done

        return step

    def _write(self, path, data):
        if self.late and self._happens("late", 0.3):
            self.place.write(*self.late.pop(self.rng.randrange(len(self.late))))
        if self._happens("kept", 0.3):
            self.late.append((path, data))
        if not self._happens("lost", 0.2):
            self.place.write(path, data[: len(data) // 2] if self._happens("cut", 0.1) else data)


def test_under_loss_repeats_reordering_and_kills_all_agree_in_the_end(
    store, screened, graders, stick, bucket, tmp_path
):
    rng, tally, (gil, hana, omar) = random.Random(1), Counter(), graders
    routes = {"Hill": str(stick), "Lake": bucket, "Town": bucket}
    clinics = {name: member_of(store, name, tmp_path) for name in routes}
    places = {address: Unreliable(address, rng, tally) for address in routes.values()}
    trips = [(clinics[name], address) for name, address in routes.items()]
    trips += [(store, address) for address in places]

    def work(own):
        clinic, grade = Clinic(own), rng.choice([Grade.MODERATE, Grade.PROLIFERATIVE])
        visits = list(clinic.visits(Query()))
        match rng.randrange(8) if visits else 0, visits and rng.choice(visits):
            case 0 | 1 | 2, _:
                seen_at(
                    own, screened, str(rng.randrange(12)), grade, visit_id=rng.randbytes(16).hex()
                )
            case 3, visit:
                clinic.move_visit(clinic.plan_move(visit.id, f"moved {rng.random()}"))
            case 4, visit:
                name = f"Name {rng.randrange(99)}"
                clinic.correct_patient(
                    visit.patient, visit.patient.model_copy(update={"name": name})
                )
            case 5, visit if visit.stage:
                clinic.referrals.follow_up(visit, Stage.SEEN, date.today(), name="Nurse")
            case 6, visit:
                clinic.sign(visit, graded(grade), "Why", name="Dr Local")
            case 7, visit if rng.random() < 0.5:
                clinic.erase_patient(visit.patient)
                tally["erased"] += 1

    def grade_some(most):
        for grader in (gil, hana) * most:
            if case := grader.grading.next_blind():
                grader.grading.sign_blind(case[0], graded(rng.choice([Grade.NONE, Grade.MODERATE])))
        for each in omar.grading.disputed().visits[:most]:
            omar.sign(omar.visit(each.visit_id), graded(Grade.MODERATE), "Settled")

    for _ in range(90):
        work(clinics[rng.choice([*clinics])])
        grade_some(rng.randrange(2))
        who, address = rng.choice(trips)
        with suppress(Killed):
            tally["held"] += len(owner(who).programme.sync(places[address]).held)
    assert min(tally.values()) > 0, tally
    for _ in range(10):
        grade_some(30)
        done = [owner(who).programme.sync(Place(address)) for who, address in trips]
        if quiet := not any(each.bytes_sent for each in done):
            break
    assert quiet

    def held_by(own, name=""):
        clinic = owner(own)
        assert (clinic.verify(), {link.waiting for link in clinic.programme.links()}) == ([], {0})
        return {
            visit.id: (
                *(visit.patient.clinic or name, visit.patient.own_id, visit.patient.name),
                *(visit.screening, visit.review, visit.steps, dict(clinic.files(visit.id))),
            )
            for visit in clinic.visits(Query())
        }

    theirs = {
        key: each for name, own in clinics.items() for key, each in held_by(own, name).items()
    }
    assert held_by(store) == theirs
    assert (len(theirs) > 15, gil.review_queue().total) == (True, 0)
    for own in clinics.values():
        for visit in owner(own).visits(Query()):
            signatures = [(each.signed_by, each.time, each.manner) for each in visit.reviews]
            from_centre = [each for each in signatures if each[0] != "Dr Local"]
            assert signatures
            assert all(a != b for a, b in itertools.pairwise(from_centre))
