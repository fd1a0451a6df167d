"""Refusals, slow links and silent callers, and what cameras ask beside C-STORE."""

import io
import queue as queues
import re
import socket
import struct
import sys
from collections import deque
from contextlib import contextmanager, suppress
from datetime import date
from functools import partial
from types import SimpleNamespace

import httpx2
import psutil
import pydicom
import pytest
from pydicom import Dataset, uid
from pynetdicom import AE, evt
from pynetdicom.dimse_messages import C_STORE_RQ
from pynetdicom.dimse_primitives import C_STORE
from pynetdicom.dsutils import encode
from pynetdicom.pdu import P_DATA_TF

from funduscope import Clinic, Query, Role
from funduscope.clinic.outbox.queue import Target
from funduscope.clinic.settings.connections import Connections
from funduscope.clinical import Eye
from funduscope.connect import association, dicom_in, dicom_out
from funduscope.connect.commitment import PERFORMED_STEP, STORAGE_COMMITMENT
from funduscope.connect.delivery import deliver_next
from funduscope.connect.fhir_out import FhirServer
from funduscope.connect.receiver import Receiver
from funduscope.connect.services import Services
from funduscope.connect.trials import try_connection
from funduscope.connect.worklist import todays_appointments
from funduscope.errors import FunduscopeError
from funduscope.photo.files.source import PhotoFile
from funduscope.records.patient import Patient
from funduscope.store import database
from funduscope_ui.services import describe
from tests.support.hospital import Orthanc, arrive, photograph, screened, storescu
from tests.support.peers import throttled
from tests.support.pictures import retina, saved
from tests.support.programs import FUNDUSCOPE, certificate, eventually, free_port, program, running

PHOTOGRAPH = uid.OphthalmicPhotography8BitImageStorage


@contextmanager
def listening(store, **settings):
    connections = Connections().changed(dicom_port=free_port(), **settings)
    with dicom_in.listening(Receiver(store), connections):
        yield connections.dicom_port


def camera(port, *classes, handlers=()):
    entity = AE("CAMERA")
    for each in classes or [PHOTOGRAPH]:
        entity.add_requested_context(each, uid.ExplicitVRLittleEndian)
    return entity.associate("127.0.0.1", port, evt_handlers=list(handlers))


def sent(store, target, send):
    while deliver_next(store, target, True, partial(send, store)):
        pass
    return Clinic(store).outbox.state()


def to_pacs(store):
    connections = Clinic(store).connections()
    return sent(store, Target.PACS, lambda store, visit: dicom_out.send(store, connections, visit))


def assert_refusal_counts(store, screener, cause):
    screened(screener, store)
    clinic = Clinic(store)
    (visit,), ((held,),) = clinic.visits(Query()), clinic.inbox.entries()
    assert (visit.standing.outcome, held.patient_id, cause in held.held) == (
        "inconclusive",
        "1",
        True,
    )
    assert "refused" in [entry.action for entry in clinic.audit_log()]


@pytest.mark.parametrize("late", [False, True])
def test_a_damaged_file_stops_its_study_from_clearing_until_it_comes_again(
    store, screener, tmp_path, late
):
    tags = {"ill": True, "SOPInstanceUID": "1.2.3"}
    with listening(store) as port:
        storescu(tmp_path, port, [photograph(eye) for eye in Eye])
        if late:
            screened(screener, store)
        done = storescu(
            tmp_path, port, [photograph("left", HorizontalFieldOfView=[45, 45], **tags)], "-v"
        )
        assert "CannotUnderstand" in done.stdout + done.stderr
        assert_refusal_counts(store, screener, "it is damaged")
        storescu(tmp_path, port, [photograph("left", **tags)])
    (visit,) = screened(screener, store)
    assert (visit.standing.refers, Clinic(store).inbox.entries()) == (True, [])


@pytest.fixture
def disk(store, monkeypatch):
    """Once it is `full`, the database can grow only by what the reserve has given up."""
    state, connect = SimpleNamespace(full=False), database.connect

    def on_a_small_disk(*arguments, **options):
        db = connect(*arguments, **options)
        if state.full:
            spare = 0 if (store.folder / "reserve").exists() else 2**20
            db.execute(
                "CREATE TEMP TRIGGER grow AFTER INSERT ON audit BEGIN INSERT INTO pauses "
                "VALUES (random(), zeroblob(99999)); END"
            )
            db.execute(f"PRAGMA max_page_count = {(store.database.stat().st_size + spare) // 4096}")
        return db

    monkeypatch.setattr(database, "connect", on_a_small_disk)
    monkeypatch.setattr(store, "_spare", deque(maxlen=0))
    return state


def test_a_full_disk_still_takes_a_refusal_and_a_login(store, screener, tmp_path, disk):
    with listening(store) as port:
        storescu(tmp_path, port, [photograph(eye) for eye in Eye])
        disk.full = True
        done = storescu(tmp_path, port, [photograph("left", ill=True)], "-v")
        disk.full = False
    assert "OutOfResources" in done.stdout + done.stderr
    assert_refusal_counts(store, screener, "the disk was full")
    Clinic(store).add_account("ada", "Ada", Role.ADMIN, "correct horse")
    with store.connection() as db:
        db.execute("VACUUM")
    disk.full = True
    assert Clinic(store).log_in("ada", "correct horse").is_open()


def begin_storing(port):
    """A socket on which a photograph's first tags have gone, and its last part never will."""
    call, request, message = camera(port), C_STORE(), C_STORE_RQ()
    data = pydicom.dcmread(io.BytesIO(photograph("left", ill=True)))
    request.MessageID, request.Priority, request.DataSet = (
        1,
        0,
        io.BytesIO(encode(data, False, True)),
    )
    request.AffectedSOPClassUID, request.AffectedSOPInstanceUID = PHOTOGRAPH, data.SOPInstanceUID
    message.primitive_to_message(request)
    link = call.dul.socket.socket.dup()
    for part in list(message.encode_msg(1, 16_384))[:3]:
        link.sendall(P_DATA_TF(part).encode())
    return call, link


def test_a_transfer_that_is_broken_off_counts_too(store, screener):
    arrive(store, *(photograph(eye) for eye in Eye))
    with listening(store) as port:
        call, link = begin_storing(port)
        call.abort(), link.close()
        eventually(Clinic(store).inbox.entries)
    assert_refusal_counts(store, screener, "broken off")


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits on memory")
def test_an_endless_file_is_refused_within_bounded_memory(store, screener, tmp_path):
    port, size = free_port(), 2**19
    arrive(store, *(photograph(eye) for eye in Eye))
    serve = [
        FUNDUSCOPE,
        "serve",
        "--dicom-port",
        port,
        "--data-dir",
        store.folder,
        "--quiet-seconds",
        3600,
    ]
    with running(serve, port, tmp_path / "log") as service:
        assert storescu(tmp_path, port, [photograph("left", "2")]).returncode == 0
        process = psutil.Process(service.pid)
        process.rlimit(psutil.RLIMIT_DATA, (process.memory_info().data + 500_000_000,) * 2)
        (call, link), count = begin_storing(port), 0
        with link, suppress(OSError):
            for count in range(4000):  # noqa: B007
                link.sendall(struct.pack(">BBLLBB", 4, 0, size + 6, size + 2, 1, 0) + bytes(size))
        call.abort()
        assert 195e6 < count * size < 230e6
        assert storescu(tmp_path, port, [photograph("right", "2")]).returncode == 0
    ((held,),) = Clinic(store).inbox.entries()
    assert (held.patient_id, "200 MB" in held.held) == ("1", True)
    assert "Traceback" not in (tmp_path / "log").read_text()


def test_a_silent_caller_holds_up_no_other_over_tls(store, tmp_path, monkeypatch):
    monkeypatch.setattr(dicom_in, "_HANDSHAKE", 3600)
    cert, key = certificate(tmp_path)
    with (
        listening(store, dicom_tls=True, tls_cert=cert, tls_key=key) as port,
        socket.create_connection(("127.0.0.1", port)),
    ):
        assert storescu(tmp_path, port, [photograph("left")], "+tla", "+cf", cert).returncode == 0


def test_an_upload_may_take_longer_than_an_answer_may(store, screener, pacs, monkeypatch):
    monkeypatch.setattr(association, "_ANSWERING", 3)
    clinic, photo = Clinic(store, screener), PhotoFile("large.png", saved(retina(size=1400), "PNG"))
    with throttled(pacs.port, 1400 * 1400 * 3 / 6) as port:
        clinic.change_connections(pacs=f"ORTHANC@127.0.0.1:{port}")
        clinic.store_visit(Patient(id="51"), {Eye.LEFT: [photo]})
        assert to_pacs(store).unsent == []
    assert len(pacs.instances("51")) == 2


@pytest.mark.parametrize(
    ("option", "cause"),
    [("--abort-during", "broke the connection off"), ("+tls", "certificate is not trusted")],
)
def test_a_lasting_fault_is_named(store, add_visit, tmp_path, option, cause):
    port, (cert, key), tls = free_port(), certificate(tmp_path), option == "+tls"
    options = [option, *[key, cert, "-ic"] * tls, "-od", tmp_path]
    with running([program("storescp"), *options, port], port, tmp_path / "log"):
        Clinic(store).change_connections(pacs=f"PACS@127.0.0.1:{port}", peer_tls=tls)
        add_visit()
        assert cause in to_pacs(store).unsent[0].cause


def test_a_port_that_could_not_be_opened_is_not_said_to_be(store, screener):
    with (
        socket.create_server(("127.0.0.1", 0)) as taken,
        Services(store, screener, {"dicom_port": taken.getsockname()[1]}, None) as services,
    ):
        eventually(lambda: "DICOM in" in services.faults)
        assert describe(services) == []
        with pytest.raises(FunduscopeError, match="already in use"):
            try_connection("dicom_port", services.connections, services.open_port("dicom_port"))


def test_the_clinic_names_the_character_set_that_a_worklist_omits(tmp_path):
    entry, step, port = Dataset(), Dataset(), free_port()
    step.Modality, step.ScheduledProcedureStepStartDate = "OP", f"{date.today():%Y%m%d}"
    entry.PatientID, entry.PatientName, entry.ScheduledProcedureStepSequence = (
        "1",
        "Иванова^Анна".encode(),
        [step],
    )
    (tmp_path / "RIS").mkdir(), (tmp_path / "RIS/lockfile").touch()
    entry.save_as(tmp_path / "RIS/1.wl", implicit_vr=True)
    with running([program("wlmscpfs"), "-dfr", "-dfp", tmp_path, port], port, tmp_path / "log"):
        given = Connections().changed(worklist=f"RIS@127.0.0.1:{port}")
        names = [
            todays_appointments(given.changed(worklist_charset=c))[0].patient.name
            for c in ("", "ISO_IR 192")
        ]
    assert names[0] != names[1] == "Анна Иванова"


@pytest.mark.parametrize("called_back", [False, True])
def test_a_camera_gets_its_step_and_a_commitment_to_what_we_keep(store, called_back):
    reports, listener, request, step = queues.Queue(), AE("CAMERA"), Dataset(), Dataset()
    heard = [
        (evt.EVT_N_EVENT_REPORT, lambda event: reports.put(event.event_information) or (0, None))
    ]
    listener.add_supported_context(STORAGE_COMMITMENT, scu_role=False, scp_role=True)
    back = listener.start_server(("127.0.0.1", 0), block=False, evt_handlers=heard).server_address[
        1
    ]
    scan = photograph(
        "left", SOPClassUID=uid.OphthalmicTomographyImageStorage, SOPInstanceUID="1.2"
    )
    arrive(store, photograph("left", SOPInstanceUID="1.1"), scan)
    request.TransactionUID, request.ReferencedSOPSequence = "1.9", [Dataset() for _ in range(3)]
    for number, item in enumerate(request.ReferencedSOPSequence, start=1):
        item.ReferencedSOPClassUID, item.ReferencedSOPInstanceUID = PHOTOGRAPH, f"1.{number}"
    with listening(store, call_back=[f"CAMERA@127.0.0.1:{back}"] * called_back) as port:
        call = camera(port, STORAGE_COMMITMENT, PERFORMED_STEP, handlers=heard * (not called_back))
        step.PerformedProcedureStepStatus = "IN PROGRESS"
        assert call.send_n_create(step, PERFORMED_STEP, "1.8")[0].Status == 0
        step.PerformedProcedureStepStatus = "COMPLETED"
        assert call.send_n_set(step, PERFORMED_STEP, "1.8")[0].Status == 0
        assert (
            call.send_n_action(request, 1, STORAGE_COMMITMENT, "1.2.840.10008.1.20.1.1")[0].Status
            == 0
        )
        report = reports.get(timeout=60)
        call.abort()
    listener.shutdown()
    parts = (report.ReferencedSOPSequence, report.FailedSOPSequence)
    assert [[item.ReferencedSOPInstanceUID for item in part] for part in parts] == [
        ["1.1"],
        ["1.2", "1.3"],
    ]


def test_orthanc_takes_our_commitment(store, tmp_path):
    pacs, file = Orthanc(tmp_path / "pacs"), photograph("left")
    with (
        listening(store, call_back=[pacs.address]) as port,
        pacs.running(DicomModalities={"us": ["FUNDUSCOPE", "127.0.0.1", port]}),
        httpx2.Client(
            base_url=f"http://127.0.0.1:{pacs.http}", trust_env=False, timeout=60
        ) as client,
    ):
        instance = client.post("/instances", content=file).json()["ID"]
        job = client.post(
            "/modalities/us/store", json={"Resources": [instance], "StorageCommitment": True}
        ).json()
        report = f"/storage-commitment/{job['StorageCommitmentTransactionUID']}"
        assert (
            eventually(lambda: client.get(report).json()["Status"].replace("Pending", ""))
            == "Success"
        )


def test_after_a_move_and_an_erasure_the_admin_is_told_all_that_the_peers_hold(
    store, screener, pacs, ehr, command
):
    clinic, where = Clinic(store, screener), ("--data-dir", store.folder)
    clinic.change_connections(pacs=pacs.address, fhir_server=ehr.url())
    (visit,) = screened(screener, store, *(photograph(eye, "61") for eye in Eye))
    for whose in ("61", "62"):
        clinic.move_visit(clinic.plan_move(visit.id, whose))
        to_pacs(store), sent(store, Target.FHIR, FhirServer(clinic.connections()).send)
    said = command("funduscope", "records", "erase", "62", "--yes", *where).out
    assert re.findall(r"The (.*) still has their results, under patient (\d+)", said) == [
        ("FHIR server", "62"),
        ("PACS", "61"),
        ("PACS", "62"),
    ]
    (report,), held = ehr.about("62"), [*pacs.instances("61"), *pacs.instances("62")]
    assert (ehr.about("61"), len(held)) == ([], 2)
    listed = [(each.target, each.identifiers) for each in clinic.outbox.state().removals]
    assert listed == [
        ("pacs", ", ".join(each.SOPInstanceUID for each in held)),
        ("fhir", f"DiagnosticReport {report['identifier'][0]['value']}"),
    ]
    assert command("funduscope", "records", "outbox", "--removed", 1, *where).status == 1
    assert command("funduscope", "records", "outbox", "--removed", 2, *where).status == 0


def test_macos_is_asked_to_empty_the_drives_cache(store, monkeypatch):
    fcntl, asked = pytest.importorskip("fcntl"), []
    with store.connection() as db:
        assert db.execute("PRAGMA fullfsync").fetchone()[0] == 1
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda descriptor, request: asked.append(request))
    with store.writing():
        store.write_files("0" * 32, {"a.jpg": b"a"})
    assert set(asked) == {51}
