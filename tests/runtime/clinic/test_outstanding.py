"""Nobody is cleared with a photograph missing, whichever way each file came."""

import io
import shutil
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import date, timedelta

import pytest
from PIL import Image

from funduscope import Clinic, Query, Role
from funduscope.clinic.arrivals import backlog
from funduscope.clinic.upkeep import restoring
from funduscope.clinic.visits import drafts, saving
from funduscope.clinical import Eye
from funduscope.errors import RecordsError, StaleError, UnreadablePhotoError
from funduscope.pairing import read_folder
from funduscope.photo.files.source import PhotoFile
from funduscope.records.order import Appointment, Order
from funduscope.records.patient import Patient
from funduscope.records.visit import new_id
from funduscope.store import Store
from tests.support import hospital
from tests.support.hospital import arrive, photograph
from tests.support.pictures import retina, saved, with_spots
from tests.support.visits import copied, sign

WELL = {eye: saved(retina(eye)) for eye in Eye}
ILL = saved(with_spots(retina("left"), 90))


@pytest.fixture
def clinic(store, screener):
    return Clinic(store, screener)


def outcomes(clinic):
    return [visit.standing.outcome for visit in clinic.visits(Query())]


def folder_of(tmp_path, *patients, **more):
    (folder := tmp_path / "backlog").mkdir(exist_ok=True)
    for patient in patients:
        for eye, data in WELL.items():
            (folder / f"{patient}_{eye}.jpg").write_bytes(data + patient.encode())
    for name, data in more.items():
        (folder / name).write_bytes(data)
    return folder


def with_both_eyes(draft):
    for eye, data in WELL.items():
        draft.add(eye, PhotoFile(f"{eye}.jpg", data + draft.id.encode()))
    return draft


@pytest.mark.parametrize("day", ["", "20130329"], ids=["undated", "a wrong clock"])
def test_a_received_file_with_no_eye_stops_an_import_from_clearing(clinic, store, tmp_path, day):
    arrive(store, photograph("left", ill=True, ImageLaterality="", StudyDate=day))
    list(clinic.backlog(folder_of(tmp_path, "1")))
    assert outcomes(clinic) == ["inconclusive"]
    clinic.inbox.discard(*clinic.inbox.entries())
    assert outcomes(clinic) == ["no_referral"]


def test_what_an_import_left_out_stops_the_desk_from_clearing(clinic, tmp_path):
    folder = folder_of(tmp_path, "2", **{"17.jpg": ILL})
    list(clinic.backlog(folder))
    assert "17.jpg" in with_both_eyes(clinic.start_visit("17")).save().standing.worded
    clinic.inbox.discard(*clinic.inbox.entries())
    assert outcomes(clinic) == ["no_referral"] * 2


@pytest.mark.parametrize(
    ("removed", "outcome"), [("17.jpg", "no_referral"), ("17*", "inconclusive")]
)
def test_removing_a_file_settles_it_but_wiping_the_card_does_not(
    clinic, tmp_path, removed, outcome
):
    folder = folder_of(tmp_path, "17", **{"17.jpg": ILL})
    list(clinic.backlog(folder))
    assert outcomes(clinic) == ["inconclusive"]
    for file in folder.glob(removed):
        file.unlink()
    list(clinic.backlog(folder_of(tmp_path, "18")))
    assert sorted(outcomes(clinic)) == [outcome, "no_referral"]


@pytest.mark.parametrize("moved", [False, True], ids=["corrected", "moved"])
def test_a_file_follows_its_patient_from_a_mistyped_id(clinic, store, moved):
    arrive(store, photograph("left", "1243", ill=True, ImageLaterality=""))
    visit = with_both_eyes(clinic.start_visit("1243")).save()
    if moved:
        clinic.move_visit(clinic.plan_move(visit.id, "1234"))
    else:
        clinic.correct_patient(visit.patient, Patient(id="1234"))
    assert outcomes(clinic) == ["inconclusive"]
    clinic.erase_patient(clinic.patient("1234"))
    assert clinic.inbox.entries() == []


def test_a_file_may_be_misfiled_with_its_visit(clinic, store, add_visit):
    add_visit("1", days_ago=400)
    arrive(store, photograph("left", "1", ill=True, ImageLaterality=""))
    visit = with_both_eyes(clinic.start_visit("1")).save()
    clinic.move_visit(clinic.plan_move(visit.id, "2"))
    assert clinic.visit(visit.id).standing.outcome == "inconclusive"


def test_a_signature_neither_clears_past_a_file_nor_outlasts_one(clinic, store, screener):
    visit = sign(store, *hospital.screened(screener, store, *(photograph(eye) for eye in Eye)))
    arrive(store, photograph("left", ill=True, ImageLaterality=""))
    visit = clinic.visit(visit.id)
    assert (visit.review.outcome, clinic.must_be_told(visit.id)) == ("inconclusive", True)
    assert sign(store, visit).standing.outcome == "inconclusive"
    clinic.inbox.discard(*clinic.inbox.entries())
    assert (outcomes(clinic), clinic.must_be_told(visit.id)) == (["no_referral"], False)


def test_an_upload_is_missed_until_it_comes_whole(clinic):
    draft = with_both_eyes(clinic.start_visit("1"))
    draft.announce(Eye.LEFT, "third.jpg")
    draft = clinic.resume_visit(draft.id)
    assert "third.jpg" in draft.gaps()[0]
    with pytest.raises(UnreadablePhotoError):
        draft.add(Eye.LEFT, PhotoFile("third.jpg", ILL[:9000]))
    with pytest.raises(UnreadablePhotoError):
        draft.add(Eye.LEFT, PhotoFile("notes.txt", b"no photograph"))
    assert (draft.result().outcome, len(draft.outstanding())) == ("inconclusive", 1)
    draft.add(Eye.LEFT, PhotoFile("third.jpg", WELL[Eye.LEFT]))
    assert draft.save().standing.outcome == "no_referral"


def test_a_refused_request_is_not_mended_by_leaving_the_bad_file_out(clinic):
    def post(*more):
        photos = {eye: [PhotoFile(eye, data)] for eye, data in WELL.items()}
        photos[Eye.LEFT] += more
        return clinic.store_visit(Patient(id="1"), photos)[0].standing.outcome

    with pytest.raises(UnreadablePhotoError):
        post(PhotoFile("third.jpg", ILL[:9000]))
    assert post() == "inconclusive"
    assert [[each.name for each in entry] for entry in clinic.inbox.entries()] == [["third.jpg"]]


def test_an_expired_visits_photograph_goes_to_the_inbox_if_a_saved_one_waits(
    clinic, tmp_path, monkeypatch
):
    clinic.start_visit("1").add(Eye.LEFT, PhotoFile("ill.jpg", ILL))
    list(clinic.backlog(folder_of(tmp_path, "1")))
    monkeypatch.setattr(drafts, "KEPT_FOR", timedelta(seconds=-1))
    assert (clinic.visits_under_way(), outcomes(clinic)) == ([], ["inconclusive"])
    ((held,),) = clinic.inbox.entries()
    assert clinic.inbox.assign({held: Eye.LEFT}, "1").standing.refers


def zipped(name, data):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr(name, data)
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "counts"),
    [
        ("10_left_2.pdf", lambda: saved(Image.open(io.BytesIO(ILL)), "PDF"), True),
        ("10.zip", lambda: zipped("a.jpg", ILL), True),
        ("10_scan.fda", lambda: b"FOCT\0\0" + ILL, True),
        ("10.zip", lambda: zipped("a.txt", "notes " * 9000), False),
        ("10.txt", lambda: b"notes " * 9000, False),
        ("manual.pdf", lambda: saved(Image.open(io.BytesIO(ILL)), "PDF"), False),
    ],
)
def test_a_container_in_a_patients_name_may_hold_a_photograph(tmp_path, name, content, counts):
    (visit,) = read_folder(folder_of(tmp_path, "10", **{name: content()})).visits
    assert [path.name for path in visit.left_out] == [name] * counts


def test_our_own_report_is_no_such_container(clinic, add_visit, tmp_path):
    folder = folder_of(tmp_path, "10", **{"10.pdf": clinic.pdf(add_visit().id)})
    assert read_folder(folder).visits[0].left_out == []


@pytest.mark.parametrize("joint", ["@", "#", " at ", "~"])
def test_any_sign_may_stand_before_the_time(tmp_path, joint):
    names = [
        f"AB471{n}-20260105{joint}{8 + n:02}1{m}30-{eye}{m}.jpg"
        for n in (1, 2)
        for m, eye in ((1, "R"), (2, "L"))
    ]
    visits = read_folder(folder_of(tmp_path, **dict.fromkeys(names, ILL))).visits
    assert [(v.owner.id, all(v.photos.values()), v.left_out) for v in visits] == [
        (f"AB471{n}", True, []) for n in (1, 2)
    ]


def test_a_birth_date_in_a_name_is_not_the_day_of_the_photograph(tmp_path):
    names = [f"Roe_Ann_2003-04-05_{eye}.jpg" for eye in ("OD", "OS")]
    (visit,) = read_folder(folder_of(tmp_path, **dict.fromkeys(names, ILL))).visits
    assert (visit.day, all(visit.photos.values())) == (None, True)


def test_a_worklist_entry_has_one_visit_whatever_else_the_patient_has(
    staff, store, screener, add_visit
):
    nurse, doctor = staff[Role.OPERATOR], staff[Role.CLINICIAN]
    entry = Appointment(patient=Patient(id="1"), order=Order(patient_id="1", accession="W1"))
    add_visit("1")
    assert nurse.still_to_see([entry]) == [entry]
    draft = nurse.start_appointment(entry)
    with pytest.raises(StaleError, match="somebody else has started"):
        doctor.start_appointment(entry)
    yesterday = f"{date.today() - timedelta(1):%Y%m%d}"
    draft.add(
        Eye.LEFT, PhotoFile("a", photograph("left", StudyDate=yesterday, AccessionNumber="X"))
    )
    draft.save()
    assert (nurse.still_to_see([entry]), doctor.visits_under_way()) == ([], [])
    with pytest.raises(StaleError, match="saved already"):
        doctor.start_appointment(entry)


def test_what_cannot_be_seen_makes_no_other_patient(clinic, add_visit):
    spellings = ("Z-123", "\u200fZ-123", "Z-1\u200b23", "\ufeffz\u2011\u0661\u0662\u0663")
    assert {add_visit(each).patient.id for each in spellings} == {"Z-123"}
    with pytest.raises(RecordsError, match="patient ID needs"):
        clinic.start_visit("\u200b")


def test_two_imports_at_once_store_each_patient_once(store, screener, tmp_path, monkeypatch):
    folder, both, store_study = folder_of(tmp_path, "1"), threading.Barrier(2), backlog.store_study

    def together(*arguments):
        both.wait(60)
        return store_study(*arguments)

    def run(_number):
        return {file.fate for files in Clinic(store, screener).backlog(folder) for file in files}

    monkeypatch.setattr(backlog, "store_study", together)
    with ThreadPoolExecutor(2) as pool:
        assert sorted(map(min, pool.map(run, range(2)))) == ["already_stored", "stored"]
    assert (len(outcomes(Clinic(store))), Clinic(store).verify()) == (1, [])


def test_verify_sees_what_was_stored_twice_before(clinic, store, screened):
    visit, files = copied(screened)
    for visit_id in (new_id(), new_id()):
        saving.save(store, visit.model_copy(update={"id": visit_id}), files, "test", heard=False)
    assert ["stored twice" in fault for fault in clinic.verify()] == [True]


@pytest.mark.parametrize("moved", [False, True])
def test_a_killed_restore_says_so_and_can_be_run_again(
    clinic, store, add_visit, tmp_path, monkeypatch, moved
):
    visit, target, unpack = add_visit(), tmp_path / "new", restoring._unpack
    clinic.back_up(tmp_path / "out.zip")

    def killed(file, scratch, key):
        unpack(file, scratch, key)
        if moved:
            (scratch / "visits").rename(target / "visits")
        shutil.copytree(target, tmp_path / "left")
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, suppress(KeyboardInterrupt):
        patch.setattr(restoring, "_unpack", killed)
        Clinic.restore(tmp_path / "out.zip", target)
    with pytest.raises(RecordsError, match="restore is unfinished"):
        Store(tmp_path / "left")
    assert Clinic.restore(tmp_path / "out.zip", tmp_path / "left") == []
    assert Clinic(Store(tmp_path / "left")).visit(visit.id) == visit
