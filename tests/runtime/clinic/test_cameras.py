"""Knowing the clinic's cameras, and their calibrations on every path that screens."""

from dataclasses import replace
from datetime import date

import pytest

from funduscope import AccessError, Clinic, Eye, Grade, Patient, Query, Role, StaleError, Store
from funduscope.bundle.manifest import RiskCalibration
from funduscope.clinic.migrations import camera_tables
from funduscope.errors import RecordsError
from funduscope.photo.files.source import PhotoFile
from tests.support.cameras import REFERS_ALL
from tests.support.hospital import photograph
from tests.support.hospital import screened as received
from tests.support.pictures import retina, saved
from tests.support.visits import readable_in, sign


@pytest.fixture
def clinic(store, screener):
    return Clinic(store, screener)


@pytest.fixture
def written(tmp_path):
    """Blank pictures of these sizes."""

    def write(*sizes):
        paths = [tmp_path / f"{size}.jpg" for size in sizes]
        for path, size in zip(paths, sizes, strict=True):
            path.write_bytes(saved(retina(size=100).resize((size, size))))
        return paths

    return write


@pytest.fixture
def room(clinic, tmp_path):
    """The camera of `photograph`, with a calibration in service that refers every eye."""
    (example := tmp_path / "example.dcm").write_bytes(photograph("left"))
    camera = clinic.cameras.enrol("Room 2", [example])
    return clinic.cameras.put_in_service(
        camera, clinic.cameras.save_calibration(camera, REFERS_ALL).number
    )


def mixed():
    """The left eye's is from the calibrated camera, and the right eye's from its twin."""
    files = {Eye.LEFT: photograph("left"), Eye.RIGHT: photograph("right", DeviceSerialNumber="2")}
    return {eye: [PhotoFile(f"{eye}.dcm", data)] for eye, data in files.items()}


def at_the_desk(clinic, store, screener, folder, resumed=False):
    draft = clinic.start_visit("1")
    for eye, (file,) in mixed().items():
        draft.add(eye, file)
    return (clinic.resume_visit(draft.id) if resumed else draft).save()


def imported(clinic, store, screener, folder):
    folder.mkdir()
    for (file,) in mixed().values():
        (folder / file.name).write_bytes(file.data)
    return list(clinic.backlog(folder))[-1][0].visit


PATHS = {
    "kiosk": at_the_desk,
    "resumed": lambda *given: at_the_desk(*given, resumed=True),
    "received": lambda c, store, screener, f: received(
        screener, store, *(file.data for (file,) in mixed().values())
    )[0],
    "imported": imported,
    "handed in": lambda clinic, *rest: clinic.store_visit(Patient(id="1"), mixed())[0],
}


@pytest.mark.parametrize("path", PATHS)
def test_a_calibration_follows_each_photograph_on_every_path(path, room, store, screener, tmp_path):
    clinic = Clinic(Store(store.folder), screener)  # as after a restart, with no flag
    visit = PATHS[path](clinic, store, screener, tmp_path / "folder")
    assert [reason.tag for reason in visit.screening.reasons] == ["dr:left"]
    assert visit.screening.camera_lines == [
        "Camera: Lumen F45 #2.",
        f"Camera: Room 2, with calibration 1 of {date.today()}.",
    ]
    assert sorted(clinic.cameras.by_visit()[visit.id]) == ["Lumen F45 #2", "Room 2"]


def test_screening_without_storing_uses_it_until_it_is_withdrawn(clinic, room, screener):
    left = {Eye.LEFT: mixed()[Eye.LEFT]}
    result = clinic.screen(left).to_dict()
    assert result["outcome"] == "refer"
    camera = result["eyes"]["left"]["photos"][0]["camera"]
    assert camera == {"name": "Room 2", "turned": False, "calibration": 1}
    assert not screener.screen(left[Eye.LEFT]).eyes[Eye.LEFT].dr.referable  # it is shared
    clinic.change_settings(switched_off={"dr"})
    assert clinic.screen(left).photos[0].camera.calibration is None  # it had no part
    clinic.change_settings(switched_off=set())
    clinic.cameras.withdraw(room)
    (photo,) = clinic.screen(left).photos
    assert (photo.dr.referable, photo.camera.text) == (False, "Camera: Room 2.")


def upgraded(screener, task):
    view, manifest = screener.with_cameras(screener._examiner.setups), screener.bundle.manifest
    other = manifest.tasks[task].model_copy(update={"sha256": "0" * 64})
    models = manifest.models.model_copy(update={task: other})
    view.bundle = replace(view.bundle, manifest=manifest.model_copy(update={"models": models}))
    return view


@pytest.mark.parametrize(("task", "applies"), [("dr", False), ("gate", False), ("glaucoma", True)])
def test_an_upgrade_says_when_a_calibration_no_longer_applies(task, applies, room, store, screener):
    clinic = Clinic(store, upgraded(screener, task))
    (photo,) = clinic.screen({Eye.LEFT: mixed()[Eye.LEFT]}).photos
    assert (photo.dr.referable, photo.camera.calibration == 1) == (applies, applies)
    notices = clinic.cameras.watch.notices()
    assert notices.pressing is not applies
    if not applies:
        assert notices.lines[0].startswith("Room 2: calibration 1 no longer applies")
        with pytest.raises(RecordsError, match="fitted for other networks"):
            clinic.cameras.put_in_service(clinic.cameras.withdraw(room), 1)


def test_a_new_calibration_keeps_the_other_conditions_and_waits_for_an_admin(clinic, room):
    cameras, risk = clinic.cameras, RiskCalibration(threshold=0.9)
    new = cameras.save_calibration(room, {"glaucoma": risk}, meets_targets=False)
    assert new.calibrations == REFERS_ALL | {"glaucoma": risk}
    assert cameras.calibrations_in_force(cameras.named("room 2"))["glaucoma"] != risk
    with pytest.raises(RecordsError, match="missed its targets"):
        cameras.put_in_service(room, new.number)
    serving = cameras.put_in_service(room, new.number, anyway=True)
    assert cameras.calibrations_in_force(serving)["glaucoma"] == risk
    assert [entry.subject for entry in clinic.audit_log(2)] == [
        "camera:1 calibration 2 saved",
        "camera:1 calibration in service from '1' to '2'; whatever its targets",
    ]
    for wrong in ({}, {"dr": risk}, {"cataract": risk}):
        with pytest.raises(RecordsError, match="not for its conditions"):
            cameras.save_calibration(serving, wrong)


def test_a_camera_cannot_take_anothers_calibration_or_name(clinic, room, written):
    other = clinic.cameras.enrol("Van", written(64))
    with pytest.raises(RecordsError, match="Van: no calibration 1; it has none"):
        clinic.cameras.put_in_service(other, 1)
    for name, cause in [("ROOM 2", "another"), ("lumen f45", "another"), (" ", "1 to 60")]:
        with pytest.raises(RecordsError, match=cause):
            clinic.cameras.change(other, name)
    with pytest.raises(RecordsError, match="belong to the camera Van"):
        clinic.cameras.enrol("Room 2", written(32, 64))
    with pytest.raises(RecordsError, match="withdraw its calibration first"):
        clinic.cameras.merge(room, other)
    assert clinic.cameras.all() == [room, other]


CHANGES = {
    "change": lambda cameras, seen: cameras.change(seen, upside_down=True),
    "merge": lambda cameras, seen: cameras.merge(seen, seen),
    "forget": lambda cameras, seen: cameras.forget(seen, "Lumen F45"),
    "save": lambda cameras, seen: cameras.save_calibration(seen, REFERS_ALL),
    "use": lambda cameras, seen: cameras.put_in_service(seen, 1),
    "withdraw": lambda cameras, seen: cameras.withdraw(seen),
    "note": lambda cameras, seen: cameras.watch.note_drift(seen, "referred"),
    "restart": lambda cameras, seen: cameras.watch.restart_chart(seen, "referred"),
}


def test_only_an_admin_changes_a_camera_and_only_as_they_saw_it(room, staff):
    renamed = staff[Role.ADMIN].cameras.change(room, "Room 3")
    for change in CHANGES.values():
        for role in (Role.OPERATOR, Role.CLINICIAN):
            with pytest.raises(AccessError, match="only an admin"):
                change(staff[role].cameras, renamed)
        with pytest.raises(StaleError):
            change(staff[Role.ADMIN].cameras, room)
    with pytest.raises(AccessError):
        staff[Role.CLINICIAN].cameras.enrol("Van", [], any_size=True)
    assert staff[Role.OPERATOR].cameras.all() == [renamed]
    last = staff[Role.ADMIN].audit_log(1)[0]
    assert (last.actor, last.subject) == ("admin", "camera:1 name from 'Room 2' to 'Room 3'")


def test_a_camera_that_turns_its_image_raises_no_doubt_unless_the_eyes_are_exchanged(
    clinic, written
):
    photos = {eye: [PhotoFile("a.jpg", saved(retina(eye).rotate(180)))] for eye in Eye}
    before = clinic.screen(photos)
    clinic.cameras.change(clinic.cameras.enrol("Van", written(700)), upside_down=True)
    after, exchanged = clinic.screen(photos), clinic.screen({e: photos[e.fellow] for e in Eye})
    doubts = [[p.warnings for p in result.photos] for result in (before, after, exchanged)]
    assert doubts == [[("wrong_eye",)] * 2, [()] * 2, [("wrong_eye",)] * 2]
    assert [p.findings for p in after.photos] == [p.findings for p in before.photos]


def test_enrolling_takes_in_the_unnamed_camera_with_its_visits(clinic, add_visit, written):
    visit, cameras = add_visit(), clinic.cameras
    assert cameras.watch.notices().lines[0].startswith("New camera: 700x700.")
    assert not cameras.watch.notices().pressing  # it is the only one
    trial = cameras.enrol("Van", written(64, 700), dry_run=True)
    assert (cameras.find("Van"), clinic.audit_log(1)[0].action) == (None, "screened")
    assert set(cameras.enrol("Van", written(64, 700)).signatures) == {*trial.signatures}
    assert (cameras.by_visit(), cameras.watch.notices().lines) == ({visit.id: ["Van"]}, [])
    assert cameras.forget(cameras.named("Van"), "64x64").signatures == ("700x700",)
    with pytest.raises(RecordsError, match="leave it one"):
        cameras.forget(cameras.named("Van"), "700x700")


def test_a_camera_that_crops_each_picture_differently(clinic, add_visit, written):
    cameras, visit = clinic.cameras, add_visit()
    with pytest.raises(RecordsError, match=r"9 different sizes or tags.*--any-size"):
        cameras.enrol("Phone", written(*range(20, 29)))
    cameras.enrol("Phone", [], any_size=True)
    assert cameras.enrol("Phone", written(*range(20, 29))).signatures == ("700x700", "any size")
    cameras.enrol("Van", written(400))
    files = [PhotoFile("a.jpg", saved(retina(size=size))) for size in (400, 401)]
    photos = clinic.screen({Eye.LEFT: [*files, *mixed()[Eye.LEFT]]}).photos
    assert [photo.camera.label for photo in photos] == ["Van", "Phone", "Lumen F45"]
    assert cameras.by_visit() == {visit.id: ["Phone"]}


def test_merging_joins_a_visit_that_both_took(clinic, room, store):
    visit, cameras = clinic.store_visit(Patient(id="1"), mixed())[0], clinic.cameras
    twin = cameras.named("Lumen F45 #2")
    assert cameras.watch.notices().pressing
    merged = cameras.merge(cameras.withdraw(room), twin)
    assert (cameras.all(), cameras.usage(merged).visits) == ([merged], 1)
    assert [each.number for each in cameras.calibrations(merged)] == [1]
    with store.reading() as db:
        row = tuple(db.execute("SELECT visit, photos, referred FROM camera_visits").fetchone())
    assert row == (visit.id, '[["right", 0], ["left", 0]]', 1)


def test_a_picture_that_is_no_fundus_makes_no_camera(clinic):
    grey = PhotoFile("scan.png", saved(retina(size=300).convert("L"), "PNG"))
    visit, _new = clinic.store_visit(Patient(id="1"), {Eye.LEFT: [grey]})
    assert visit.screening.eyes[Eye.LEFT].photos[0].problems == ("not_fundus",)
    assert clinic.cameras.all() == []


def test_a_backup_has_everything_and_erasure_leaves_nothing(clinic, room, store, tmp_path):
    visit = clinic.store_visit(Patient(id="1"), mixed())[0]
    checksum = visit.screening.checksums[0]
    fitted = clinic.cameras.save_calibration(room, REFERS_ALL, fitted_on=[checksum, "another"])
    clinic.back_up(tmp_path / "backup.zip")
    assert Clinic.restore(tmp_path / "backup.zip", tmp_path / "restored") == []
    restored = Clinic(Store(tmp_path / "restored")).cameras
    assert (restored.all(), restored.by_visit()) == (
        clinic.cameras.all(),
        clinic.cameras.by_visit(),
    )
    assert restored.fitted_on(fitted) == {checksum, "another"}
    clinic.erase_patient(visit.patient)
    assert (clinic.cameras.all(), clinic.cameras.by_visit(), clinic.verify()) == ([room], {}, [])
    assert clinic.cameras.fitted_on(fitted) == {"another"}
    left = readable_in(store)
    assert checksum.encode() not in left
    assert b"F45 #2" not in left


def test_visits_from_before_cameras_get_theirs_from_their_files(clinic, store):
    both = clinic.store_visit(Patient(id="1"), mixed())[0]
    sign(store, both, "Bleeding", left=replace(both.answer(Eye.LEFT), grade=Grade.SEVERE))
    left = {name: data for name, data in clinic.files(both.id).items() if name != "left-1.dcm"}
    with store.writing() as db:
        paths = ", ".join(f"'$.eyes.{eye}.photos[0].taken_with'" for eye in Eye)
        db.execute(f"UPDATE screenings SET record = json_remove(record, {paths})")
        for table in ("camera_visits", "signatures", "cameras"):
            db.execute(f"DELETE FROM {table}")
    with store.writing() as db:
        db.create_function("plain_file", 1, lambda path: left.get(path.rpartition("/")[2]))
        camera_tables.recognise_earlier_visits(db)
        rows = db.execute(
            "SELECT signature, overruled FROM camera_visits JOIN signatures USING (camera)"
        )
        assert dict(map(tuple, rows)) == {"Lumen F45": 1, "Lumen F45 #2": 0}
    assert next(clinic.visits(Query())).screening.camera_lines == []


def test_a_damaged_calibration_stops_its_camera_rather_than_being_passed_over(clinic, room, store):
    with store.writing() as db:
        db.execute("UPDATE calibrations SET record = '{}'")
    with pytest.raises(RecordsError, match="calibration 1: its record is damaged"):
        clinic.screen(mixed())
    assert [fault.partition(":")[0] for fault in clinic.verify()] == ["calibration 1"]
