"""Against Medplum's router, and the outbox's rules."""

import base64
import time
from datetime import date
from email.utils import formatdate
from functools import partial

import httpx2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as some

from funduscope import AccessError, Answer, Clinic, Eye, FunduscopeError, Grade, Patient, Role
from funduscope.clinic.accounts import logins
from funduscope.clinic.outbox import queue
from funduscope.clinic.outbox.queue import Target
from funduscope.clinic.settings.connections import Connections
from funduscope.clinic.visits import archive
from funduscope.connect.delivery import deliver_next
from funduscope.connect.fhir_out import FhirServer
from funduscope.connect.services import Services
from funduscope.connect.tls import server_context
from funduscope.connect.trials import try_connection
from funduscope.errors import PeerError, UnreachableError
from tests.support import hospital
from tests.support.peers import answering
from tests.support.programs import certificate, free_port
from tests.support.visits import copied, sign


def deliver(clinic, store):
    connections = clinic.connections()
    send = partial(FhirServer(connections).send, store)
    while deliver_next(store, Target.FHIR, connections.send_unsigned, send):
        pass
    return clinic.outbox.state()


@pytest.fixture
def clinic(store, screener, ehr):
    opened = Clinic(store, screener)
    opened.change_settings(clinic_name="Hillside")
    opened.change_connections(fhir_server=ehr.url())
    return opened


def test_a_visit_is_one_report_however_often_sent_and_signing_amends_it(
    clinic, store, screener, ehr
):
    files = (hospital.photograph(eye, "31", StudyDate="20240506") for eye in Eye)
    (visit,) = hospital.screened(screener, store, *files)
    assert deliver(clinic, store).unsent == []
    FhirServer(clinic.connections()).send(store, visit)
    (report,), patient = ehr.about("31"), ehr.patient("31")
    assert patient["identifier"][0]["system"].startswith("urn:uuid:")
    assert patient["name"][0].items() >= {"family": "de la Cruz", "given": ["Ana", "Maria"]}.items()
    assert (report["status"], report["effectiveDateTime"]) == ("preliminary", "2024-05-06")
    assert report["basedOn"][0]["identifier"]["value"] == "A31"
    assert report["category"][0]["coding"][0]["code"] == "IMG"
    assert base64.b64decode(report["presentedForm"][0]["data"]).startswith(b"%PDF")

    sign(store, visit, "Seen", left=Answer(Grade.SEVERE, False))
    deliver(clinic, store)
    (signed,), results = ehr.about("31"), ehr.about("31", "Observation")
    assert (signed["id"], signed["status"]) == (report["id"], "final")
    assert signed["conclusionCode"][0]["coding"][0]["code"] == "refer_urgent"
    assert {r["reference"] for r in signed["result"]} == {f"Observation/{r['id']}" for r in results}
    assert [each["status"] for each in results] == ["final"] * 8
    assert [len(ehr.all(kind)) for kind in ("Organization", "Device", "Practitioner")] == [1] * 3


@pytest.mark.parametrize("patient", ["32", "a b&c=d/é#?+"])
def test_a_patient_is_made_once(clinic, store, add_visit, ehr, patient):
    add_visit(patient), add_visit(patient)
    assert deliver(clinic, store).unsent == []
    assert len(ehr.about(patient)) == 2


def test_a_moved_or_renumbered_visit_is_corrected(clinic, store, add_visit, ehr):
    visit = add_visit("33")
    deliver(clinic, store)
    clinic.move_visit(clinic.plan_move(visit.id, "34"))
    deliver(clinic, store)
    assert [len(ehr.about(each)) for each in ("33", "34")] == [0, 1]
    clinic.correct_patient(clinic.patient("34"), Patient(id="35"))
    deliver(clinic, store)
    assert [len(ehr.about(each, "Observation")) for each in ("33", "34", "35")] == [0, 0, 8]


def test_a_clinic_may_hold_unsigned_results(clinic, store, add_visit, ehr):
    clinic.change_connections(send_unsigned=False)
    visit = add_visit("36")
    assert (deliver(clinic, store).awaiting_signature, ehr.about("36")) == (1, [])
    sign(store, visit)
    assert (deliver(clinic, store).awaiting_signature, len(ehr.about("36"))) == (0, 1)


def test_credentials_are_used_and_never_shown(clinic, store, add_visit, ehr, caplog):
    clinic.change_connections(fhir_server=ehr.url("closed"), fhir_token="wrong-secret")
    add_visit("37")
    (unsent,) = deliver(clinic, store).unsent
    assert (unsent.refused, unsent.cause[-30:]) == (True, "d 401: Bearer *** is not known")
    assert "lets us in" in try_connection(
        "fhir_server", clinic.connections().changed(fhir_token="granted")
    )
    oauth = {"token_url": ehr.url("token"), "client_id": "clinic", "fhir_token": ""}
    clinic.change_connections(**oauth, client_secret="wrong-secret")
    assert "invalid_client" in deliver(clinic, store).unsent[0].cause
    clinic.change_connections(client_secret="open sesame")
    assert (deliver(clinic, store).unsent, len(ehr.about("37"))) == ([], 1)
    shown = f"{clinic.audit_log()} {clinic.settings()} {clinic.connections()!r} {caplog.text}"
    assert "sesame" not in shown
    assert "wrong-secret" not in shown


def test_waits_grow_and_a_start_ends_them(store, add_visit):
    clinic = Clinic(store)
    clinic.change_connections(fhir_server=f"http://127.0.0.1:{free_port()}")
    add_visit("1"), add_visit("2")
    waits = []
    for tries in range(1, 11):
        before = time.time()
        first, second = deliver(clinic, store).unsent
        assert (first.refused, first.tries, second.next_try) == (False, tries, first.next_try)
        waits.append(first.next_try.timestamp() - before)
        queue.wake(store)
    assert all(wait >= min(300, 2**tries) - 0.01 for tries, wait in enumerate(waits, start=1))
    assert waits[-1] < 512


def test_one_failing_visit_holds_up_no_other_and_is_given_up_in_the_end(store, add_visit):
    Clinic(store).change_connections(fhir_server="http://127.0.0.1:1")
    bad, good, sent = add_visit("1"), add_visit("2"), []

    def send(visit):
        if visit.id == bad.id:
            raise PeerError("it answered 500")
        sent.append(visit.id)

    with store.writing() as db:
        db.execute("UPDATE outbox SET faults = 300")
    while deliver_next(store, Target.FHIR, True, send):
        pass
    (unsent,) = queue.state(store).unsent
    assert (sent, unsent.visit_id, unsent.refused) == ([good.id], bad.id, True)
    queue.wake(store)
    assert queue.claim(store, Target.FHIR, True).visit_id == bad.id


def test_a_visit_that_hangs_the_peer_holds_up_no_other_and_an_outage_is_no_fault(store, add_visit):
    Clinic(store).change_connections(fhir_server="http://127.0.0.1:1")
    visits, tried = [add_visit("1").id, add_visit("2").id], []
    errors = [UnreachableError("no answer")] * 2 + [PeerError("it answered 500")]

    def send(visit):
        tried.append(visit.id)
        raise errors[len(tried) - 1]

    with store.writing() as db:
        db.execute("UPDATE outbox SET tries = 400")
    for _ in errors:
        queue.wake(store)
        deliver_next(store, Target.FHIR, True, send)
    assert tried == [*visits, visits[0]]
    assert [each.refused for each in queue.state(store).unsent] == [False, False]


def test_a_flagged_peer_is_waited_for_until_it_is_forgotten(store, screener, add_visit, command):
    with Services(store, screener, {"fhir_server": f"http://127.0.0.1:{free_port()}"}, None):
        pass
    add_visit("1")
    listed = command("funduscope", "records", "outbox", "--data-dir", store.folder)
    assert "no service has tried it yet" in listed.out
    assert (listed.status, "Unsent: 1" in listed.out) == (0, True)
    command("funduscope", "records", "outbox", "--forget", "fhir", "--data-dir", store.folder)
    add_visit("2")
    assert queue.state(store).unsent == []


def test_a_signature_during_sending_is_sent_too(store, add_visit):
    Clinic(store).change_connections(fhir_server="http://127.0.0.1:1")
    add_visit()
    seen = []

    def send(visit):
        seen.append(len(visit.reviews))
        assert queue.claim(store, Target.FHIR, True) is None  # no other process takes it
        if not visit.reviews:
            sign(store, visit)

    while deliver_next(store, Target.FHIR, True, send):
        pass
    assert seen == [0, 1]


def test_nothing_is_queued_without_a_peer_or_without_the_visit(store, screened, add_visit):
    add_visit()
    Clinic(store).change_connections(fhir_server="http://127.0.0.1:1")
    with store.connection() as db:
        db.execute("BEGIN")
        archive.insert(db, copied(screened)[0], {}, "test")
        assert db.execute("SELECT count(*) FROM outbox").fetchone()[0] == 1
    assert queue.state(store).unsent == []


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"pacs": "pacs.local"}, "PACS: write it as AET@HOST:PORT"),
        ({"worklist": "RIS@host:70000"}, "Worklist: write it"),
        ({"fhir_server": "ftp://x"}, "FHIR server: give an http"),
        ({"fhir_server": "https://me:secret@x"}, "no password in it"),
        ({"fhir_server": "http://ehr.example", "fhir_token": "t"}, "only over https"),
        ({"address": "192.0.2.1", "dicom_port": 104}, "list who may send"),
        ({"address": "192.0.2.1", "http_port": 443}, "TLS certificate"),
        ({"dicom_port": "x"}, "DICOM port"),
        ({"senders": ["CAMERA"]}, "AET@ADDRESS"),
        ({"token_url": "https://x"}, "client ID"),
    ],
)
def test_a_bad_setting_is_named(changes, cause):
    with pytest.raises(FunduscopeError, match=cause):
        Connections().changed(**changes)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(
    some.sampled_from(["pacs", "fhir_server", "token_url", "address", "ae_title", "http_port"]),
    some.lists(some.sampled_from([*"A@:/[]\\ \n.é1", "http://", "104"])).map("".join),
)
def test_any_text_is_kept_as_it_can_be_read_back_or_refused_in_a_line(name, text):
    try:
        kept = Connections().changed(**{name: text})
    except FunduscopeError as error:
        said = str(error)
    else:
        said = ""
        assert kept.changed(**{name: getattr(kept, name)}) == kept
    assert "\n" not in said


def test_a_secret_does_not_follow_to_another_host_and_only_an_admin_reads_it(store, monkeypatch):
    given = Connections().changed(fhir_server="https://a.example/r4", fhir_token="t")
    assert given.changed(fhir_server="https://a.example/fhir").fhir_token
    assert not given.changed(fhir_server="https://b.example/r4").fhir_token
    monkeypatch.setattr(logins, "_hasher", logins.PasswordHasher(1, 8, 1))  # for speed
    for role in (Role.ADMIN, Role.CLINICIAN):
        Clinic.as_owner(store).add_account(role, "", role, "correct horse")
    with pytest.raises(AccessError):
        Clinic(store).log_in("clinician", "correct horse").connections()


SYSTEM = "https://hospital.example/mrn"
ANA = Patient(id="1234", name="Ana Quill", birth_date=date(1961, 4, 23), sex="female")


def test_another_persons_chart_is_held_until_somebody_settles_it(
    clinic, store, add_visit, ehr, command
):
    clinic.change_connections(identifier_system=SYSTEM)
    ehr.register(
        SYSTEM,
        "1234",
        name=[{"family": "Okoro", "given": ["Ben"]}],
        birthDate="1990-01-02",
        gender="male",
    )
    visit, where = add_visit(ANA), ("--data-dir", store.folder)
    (held,) = deliver(clinic, store).unsent
    assert (ehr.about("1234"), "Ben Okoro, born 1990-01-02" in held.cause) == ([], True)
    assert command("funduscope", "records", "outbox", *where).status == 1
    assert (
        command("funduscope", "records", "outbox", "--same-patient", visit.id, *where).status == 0
    )
    assert (deliver(clinic, store).unsent, len(ehr.about("1234"))) == ([], 1)
    assert ehr.patient("1234")["birthDate"] == "1990-01-02"
    clinic.correct_patient(ANA, ANA.model_copy(update={"name": "Eve Other"}))
    assert deliver(clinic, store).unsent[0].doubt


def test_no_patient_is_made_in_a_hospitals_system(clinic, store, add_visit, ehr):
    clinic.change_connections(identifier_system=SYSTEM)
    add_visit(ANA.model_copy(update={"id": "41"}))
    assert "has no patient with this ID" in deliver(clinic, store).unsent[0].cause
    assert ehr.patient("41") is None
    ehr.register(SYSTEM, "41", name=[{"family": "Smith"}, {"text": "QUILL, Ana"}], birthDate="1961")
    clinic.outbox.try_again()
    assert (deliver(clinic, store).unsent, len(ehr.about("41"))) == ([], 1)


def test_our_own_patient_follows_a_correction_but_not_a_reused_id(clinic, store, add_visit, ehr):
    first = add_visit(ANA.model_copy(update={"id": "42"})).patient
    deliver(clinic, store)
    clinic.correct_patient(first, first.model_copy(update={"birth_date": date(1962, 4, 23)}))
    assert (deliver(clinic, store).unsent, ehr.patient("42")["birthDate"]) == ([], "1962-04-23")
    clinic.erase_patient(clinic.patient("42"))
    add_visit(Patient(id="42", name="Ben Okoro"))
    assert deliver(clinic, store).unsent[0].doubt


@pytest.mark.parametrize("kind", ["RSA", "EC"])
def test_a_signed_assertion_logs_in(clinic, store, add_visit, ehr, tmp_path, kind):
    from joserfc.jwk import generate_key

    key = generate_key(kind, 2048 if kind == "RSA" else "P-384")
    (tmp_path / "key.pem").write_bytes(key.as_pem(private=True))
    httpx2.post(ehr.url("key"), content=key.as_pem(private=False), trust_env=False)
    smart = {
        "token_url": ehr.url("token"),
        "client_id": "clinic",
        "client_key": tmp_path / "key.pem",
    }
    clinic.change_connections(fhir_server=ehr.url("closed"), **smart, key_id="another")
    add_visit(kind)
    assert "invalid_client" in deliver(clinic, store).unsent[0].cause
    clinic.change_connections(key_id="k1")
    assert (deliver(clinic, store).unsent, len(ehr.about(kind))) == ([], 1)


def answered(store, add_visit, *answer, **settings):
    with answering(*answer) as (url, requests):
        clinic = Clinic(store)
        clinic.change_connections(
            fhir_server=url, **{k: v.format(url) for k, v in settings.items()}
        )
        add_visit()
        deliver(clinic, store)
        add_visit("2")
        return deliver(clinic, store).unsent[0], requests


@pytest.mark.parametrize("form", [str, lambda s: formatdate(time.time() + s, usegmt=True)])
def test_a_server_that_asks_for_a_pause_gets_it(store, add_visit, form):
    started = time.time()
    unsent, requests = answered(store, add_visit, 429, {}, {"Retry-After": form(1200)})
    assert (len(requests), unsent.next_try.timestamp() - started > 1190) == (1, True)


def test_a_token_endpoints_refusal_is_its_own(store, add_visit):
    oauth = {"token_url": "{}/token", "client_id": "a", "client_secret": "s3cret"}
    unsent, requests = answered(store, add_visit, 400, {"error": "invalid_scope"}, **oauth)
    assert unsent.cause.endswith("/token: it answered 400: invalid_scope")
    assert len(requests) == 4  # in the header and in the form, for each visit


def test_an_outcomes_error_comes_before_its_warnings(store, add_visit):
    issues = [{"severity": "warning", "diagnostics": "Mind"}] * 3 + [
        {"severity": "error", "code": "forbidden"}
    ]
    assert answered(store, add_visit, 403, {"issue": issues})[0].cause.endswith(
        "403: forbidden; Mind; Mind"
    )


def test_an_untrusted_certificate_is_named_and_needs_attention(store, add_visit, tmp_path):
    unsent, _requests = answered(
        store, add_visit, 200, {}, {}, server_context(*certificate(tmp_path))
    )
    assert "its certificate is not trusted" in unsent.cause
    assert Clinic(store).outbox.count_problems() == 2


def test_whatever_has_waited_an_hour_needs_attention(store, add_visit, monkeypatch):
    clinic = Clinic(store)
    clinic.change_connections(fhir_server=f"http://127.0.0.1:{free_port()}")
    visit = add_visit()
    assert (deliver(clinic, store).unsent[0].overdue, clinic.outbox.count_problems()) == (False, 0)
    later = time.time() + 3601
    monkeypatch.setattr(time, "time", lambda: later)
    sign(store, visit)
    assert (clinic.outbox.state().unsent[0].overdue, clinic.outbox.count_problems()) == (True, 1)
