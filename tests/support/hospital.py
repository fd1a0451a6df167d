"""A hospital's systems, all real: Orthanc, DCMTK and Medplum's FHIR router."""

import io
import json
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

import httpx2
import pydicom
import pytest
from pydicom import Dataset, uid

from funduscope.clinic.arrivals import ledger
from funduscope.clinic.arrivals.arrival import Incoming, State, Way
from funduscope.clinic.arrivals.receiving import receive, screen_quiet
from funduscope.photo.files.source import PhotoFile
from tests.support.pictures import dicom, retina, with_spots
from tests.support.programs import free_port, program, running

TODAY = f"{date.today():%Y%m%d}"
_WORKLIST_PLUGIN = Path("/usr/share/orthanc/plugins/libModalityWorklists.so")


def photograph(eye, patient="1", ill=False, syntax=uid.ExplicitVRLittleEndian, **tags):
    """As a camera sends it. One patient's share a study."""
    usual = {
        "PatientID": patient,
        "PatientName": "de la Cruz^Ana^Maria",
        "PatientBirthDate": "19610423",
        "PatientSex": "F",
        "ImageLaterality": eye[0].upper(),
        "StudyInstanceUID": uid.generate_uid(entropy_srcs=[patient]),
        "SeriesInstanceUID": uid.generate_uid(),
        "SOPInstanceUID": uid.generate_uid(),
        "StudyDate": TODAY,
        "AccessionNumber": f"A{patient}",
        "Manufacturer": "Lumen",
        "ManufacturerModelName": "F45",
    }
    return dicom(with_spots(retina(eye), 90 * ill), syntax, **usual | tags)


def arrive(store, *files):
    """As if they had been sent, without the network."""
    for data in files:
        receive(store, "dicom:CAMERA", Incoming.of(Way.DICOM, PhotoFile("", data)), data)


def unsettled(store):
    with store.reading() as db:
        return ledger.in_state(db, State.WAITING, State.HELD)


def screened(screener, store, *files):
    arrive(store, *files)
    return list(screen_quiet(screener, store, 0))


def storescu(folder, port, files, *options):
    paths = [folder / f"sent-{number}.dcm" for number in range(len(files))]
    for path, data in zip(paths, files, strict=True):
        path.write_bytes(data)
    command = [program("storescu"), "-R", "-aec", "FUNDUSCOPE", *options, "127.0.0.1", port, *paths]
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)


def faults_in(folder, data):
    """What dciodvfy calls an error."""
    (path := folder / "checked.dcm").write_bytes(data)
    said = subprocess.run([program("dciodvfy"), path], capture_output=True, text=True, check=False)
    assert "Image" in said.stderr or "EncapsulatedPDF" in said.stderr  # it knew what this is
    return [line for line in said.stderr.splitlines() if "Error" in line]


@dataclass
class Orthanc:
    folder: Path
    port: int = field(default_factory=free_port)
    http: int = field(default_factory=free_port)

    @property
    def address(self):
        return f"ORTHANC@127.0.0.1:{self.port}"

    @contextmanager
    def running(self, **settings):
        """It keeps its files between runs, and serves only this computer."""
        executable, config = program("Orthanc"), self.folder / "orthanc.json"
        (self.folder / "worklist").mkdir(parents=True, exist_ok=True)
        usual = {
            "StorageDirectory": str(self.folder),
            "IndexDirectory": str(self.folder),
            "DicomPort": self.port,
            "HttpPort": self.http,
            "RemoteAccessAllowed": False,
            "DicomCheckCalledAet": True,
            "DicomCheckModalityHost": True,
            "DicomAlwaysAllowEcho": False,
            "DicomAlwaysAllowStore": False,
            "DicomModalities": {"clinic": ["FUNDUSCOPE", "127.0.0.1", 1]},
            "DefaultEncoding": "Utf8",
            "Plugins": [str(_WORKLIST_PLUGIN)] * _WORKLIST_PLUGIN.exists(),
            "Worklists": {"Enable": True, "Database": str(self.folder / "worklist")},
        }
        config.write_text(json.dumps(usual | settings))
        with running([executable, config], self.http, self.folder / "log"):
            yield self

    def _get(self, path):
        return httpx2.get(f"http://127.0.0.1:{self.http}/{path}", trust_env=False)

    def files(self, patient):
        found = (self._get(f"instances/{i}/file").content for i in self._get("instances").json())
        return [data for data in found if pydicom.dcmread(io.BytesIO(data)).PatientID == patient]

    def instances(self, patient):
        found = (pydicom.dcmread(io.BytesIO(data)) for data in self.files(patient))
        return sorted(found, key=lambda each: (each.Modality, each.InstanceNumber))

    def book(self, patient, day=TODAY, modality="OP", time="0930"):
        if not _WORKLIST_PLUGIN.exists():
            pytest.skip("needs Orthanc's worklist plugin")
        entry, step = Dataset(), Dataset()
        entry.SpecificCharacterSet = "ISO_IR 192"
        entry.PatientID, entry.PatientName = patient, "Müller^Jörg"
        entry.PatientBirthDate, entry.PatientSex = "19500102", "M"
        entry.AccessionNumber = f"W{patient}"
        entry.StudyInstanceUID = uid.generate_uid(entropy_srcs=["booked", patient])
        step.Modality, step.ScheduledProcedureStepStartDate = modality, day
        step.ScheduledProcedureStepStartTime = time
        entry.ScheduledProcedureStepSequence = [step]
        entry.save_as(self.folder / "worklist" / f"{patient}.wl", implicit_vr=True)
        return entry


@dataclass
class FhirRouter:
    folder: Path
    port: int = field(default_factory=free_port)

    def url(self, door="open"):
        return f"http://127.0.0.1:{self.port}/{door}"

    @contextmanager
    def running(self):
        home = Path(__file__).with_name("fhir_router")
        if not (home / "node_modules").is_dir():
            pytest.skip("needs npm install --prefix tests/support/fhir_router")
        command = [program("node"), home / "server.mjs", self.port]
        with running(command, self.port, self.folder / "fhir.log"):
            yield self

    def all(self, kind):
        found = httpx2.get(f"{self.url()}/{kind}?_count=1000", trust_env=False).json()
        return [entry["resource"] for entry in found.get("entry", [])]

    def register(self, system, patient_id, **details):
        patient = {
            "resourceType": "Patient",
            "identifier": [{"system": system, "value": patient_id}],
        }
        httpx2.post(
            f"{self.url()}/Patient", json=patient | details, trust_env=False
        ).raise_for_status()

    def patient(self, patient_id):
        found = [p for p in self.all("Patient") if p["identifier"][0]["value"] == patient_id]
        assert len(found) <= 1
        return next(iter(found), None)

    def about(self, patient_id, kind="DiagnosticReport"):
        subject = f"Patient/{(self.patient(patient_id) or {}).get('id')}"
        return [each for each in self.all(kind) if each["subject"]["reference"] == subject]
