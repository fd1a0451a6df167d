"""Erasure leaves nobody behind, and consent and retention are kept to."""

from datetime import date, timedelta

import pytest

from funduscope import Clinic, Eye, FunduscopeError, Patient, PhotoFile, Query, Store
from funduscope.clinic.audit.search import AuditQuery
from funduscope.clinic.patients.erasure import erase_expired
from funduscope.clinical import Consent
from tests.support.hospital import arrive, photograph, screened, unsettled
from tests.support.pictures import retina, saved
from tests.support.visits import readable_in, sign

ANA = Patient(id="A-4711", name="Anastasia Quill", birth_date=date(1961, 4, 23))
TODAY = date.today()


@pytest.fixture
def clinic(store, screener):
    return Clinic.as_owner(store, screener)


def ids(clinic):
    return sorted(visit.patient.id for visit in clinic.visits(Query()))


def test_mistyped_ids_go_with_the_patient_but_another_patient_stays(clinic, store, add_visit):
    add_visit(ANA), add_visit(bob := Patient(id="B-1", name="Bob Stone"))
    typo = add_visit(ANA.model_copy(update={"id": "A-7411", "name": "Anastazia Quil"}))
    for visit, to in ((typo, ANA.id), (add_visit(bob), ANA.id)):
        clinic.move_visit(clinic.plan_move(visit.id, to))
    assert [each.id for each in clinic.upkeep.patients_without_visits()] == ["A-7411"]
    assert clinic.erase_patient(ANA) == 3
    left = readable_in(store).lower()
    assert [text for text in (b"a-7411", b"a-4711", b"quil", b"1961-04") if text in left] == []
    assert (ids(clinic), clinic.verify()) == (["B-1"], [])


def test_somebody_who_is_only_in_the_inbox_is_erased_with_their_nameless_files(store, command):
    ana = {"PatientName": "Quill^Anastasia"}
    arrive(
        store,
        photograph("left", ANA.id, ImageLaterality="", **ana),
        photograph("left", "", **ana),
        photograph("right", "", PatientName="Quill^Boris", StudyInstanceUID="1.2.3"),
        photograph("right", "", PatientBirthDate="19900101", StudyInstanceUID="1.2.4", **ana),
    )
    done = command("funduscope", "records", "erase", ANA.id, "--yes", "--data-dir", store.folder)
    assert done.status == 0
    assert [each.study_uid for each in unsettled(store)] == ["1.2.3", "1.2.4"]
    assert b"a-4711" not in readable_in(store).lower()


def test_the_audit_log_finds_a_patients_files_and_unsaved_visits(clinic, store):
    arrive(store, photograph("left", "7", ImageLaterality=""), photograph("left", "8"))
    clinic.inbox.discard([unsettled(store)[0]])
    clinic.start_visit("7").discard()
    clinic.start_visit("8").discard()
    found = clinic.search_audit_log(AuditQuery(patient_id="7")).entries
    assert [(each.action, each.subject.split(":")[0]) for each in found] == [
        ("discarded", "unsaved"),
        ("discarded", "file"),
        ("received", "file"),
    ]


def test_a_restore_offers_to_erase_again(clinic, store, add_visit, command, tmp_path):
    add_visit(ANA), add_visit("stays")
    misfiled = add_visit("stays")
    arrive(store, photograph("left", "I-909", ImageLaterality=""))
    clinic.back_up(tmp_path / "b.zip")
    clinic.move_visit(clinic.plan_move(misfiled.id, ANA.id))
    for patient_id in (ANA.id, "I-909"):
        clinic.erase_patient(clinic.upkeep.to_erase(patient_id))

    where = ("--data-dir", tmp_path / "restored")
    done = command("funduscope", "records", "restore", tmp_path / "b.zip", *where)
    assert "Patients: A-4711. Other visits and files: 2." in done.out
    assert f'erase-again "{store.folder}"' in done.out
    restored = Store(tmp_path / "restored")
    assert len(ids(Clinic(restored))) == 3
    command("funduscope", "records", "erase-again", store.folder, "--yes", *where)
    assert (ids(Clinic(restored)), Clinic(restored).verify()) == (["stays"], [])
    left = readable_in(restored).lower()
    assert [text for text in (b"quill", b"a-4711", b"i-909") if text in left] == []


def test_retention_is_off_at_first_and_spares_anyone_seen_since(clinic, store, add_visit):
    for patient, days_ago in (
        ("old", 800),
        ("back", 800),
        ("back", 9),
        ("here", 800),
        ("new", 700),
    ):
        add_visit(patient, days_ago)
    clinic.start_visit("here")
    assert erase_expired(store, TODAY) == 0
    clinic.change_settings(retention_years=2)
    assert erase_expired(store, TODAY) == 1
    assert ids(clinic) == ["back", "back", "here", "new"]
    assert erase_expired(store, TODAY + timedelta(days=9000)) == 0  # a clock that has jumped


def test_the_training_set_holds_nobody_who_declined(clinic, store, add_visit, command, tmp_path):
    def exported():
        return clinic.training_set_zip(Query())[0].images

    for patient in ("1", "2", "3"):
        sign(store, add_visit(patient))
    assert exported() == 6
    add_visit(Patient(id="1", training_consent=Consent.DECLINED))
    add_visit("1")  # not asked again
    assert exported() == 4
    typo = add_visit(Patient(id="typo", training_consent=Consent.DECLINED))
    clinic.move_visit(clinic.plan_move(typo.id, "2"))
    assert exported() == 2
    where = ("--data-dir", store.folder)
    done = command("funduscope", "records", "consent", "1", "--training=given", *where)
    assert ("training consent: given" in done.out, exported()) == (True, 4)


def test_a_patient_who_declines_screening_is_not_stored(clinic):
    draft = clinic.start_visit("1")
    draft.add(Eye.LEFT, PhotoFile("left.jpg", saved(retina())))
    draft.patient = Patient(id="1", screening_consent=Consent.DECLINED)
    with pytest.raises(FunduscopeError, match="declined screening"):
        draft.save()
    draft.patient = Patient(id="1", screening_consent=Consent.GIVEN)
    assert draft.save().patient.screening_consent == "given"


def test_a_file_that_was_stored_after_the_backup_is_erased_again(
    clinic, store, screener, command, tmp_path
):
    arrive(store, *(photograph(eye, ANA.id) for eye in Eye))
    clinic.back_up(tmp_path / "b.zip")
    screened(screener, store)
    assert clinic.erase_patient(clinic.patient(ANA.id)) == 1

    where = ("--data-dir", tmp_path / "restored")
    command("funduscope", "records", "restore", tmp_path / "b.zip", *where)
    assert len(unsettled(restored := Store(tmp_path / "restored"))) == 2
    command("funduscope", "records", "erase-again", store.folder, "--yes", *where)
    assert b"a-4711" not in readable_in(restored).lower()


def test_an_imported_file_in_their_name_is_erased_with_them(clinic, store, add_visit, tmp_path):
    add_visit(ANA)
    (folder := tmp_path / "card").mkdir()
    for name, eye in (("Anastasia Quill", "left"), ("Boris Quill", "right")):
        (folder / f"{name}.jpg").write_bytes(saved(retina(eye)))
    list(clinic.backlog(folder))
    clinic.erase_patient(ANA)
    assert [each.name for each in unsettled(store)] == ["Boris Quill.jpg"]
    assert b"anastasia" not in readable_in(store).lower()
