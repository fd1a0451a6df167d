"""Ask a modality worklist for today's patients."""

from datetime import date

from pydicom import Dataset
from pydicom.charset import convert_encodings
from pynetdicom import _config

from funduscope.clinic.settings.connections import Connections
from funduscope.connect.association import PLAIN, associated
from funduscope.errors import RefusedError
from funduscope.locale import _
from funduscope.photo.files.dicom_header import tags_in
from funduscope.records.identity import named_patient
from funduscope.records.order import Appointment, order_in

_config.LOG_RESPONSE_IDENTIFIERS = False  # it would decode the names before we can say how

_FIND = "1.2.840.10008.5.1.4.31"
_PENDING = (0xFF00, 0xFF01)
_WANTED = (
    *("PatientID", "IssuerOfPatientID", "PatientName", "PatientBirthDate", "PatientSex"),
    *("AccessionNumber", "StudyInstanceUID", "ReferringPhysicianName"),
    *("RequestedProcedureDescription", "SpecificCharacterSet"),
)


def todays_appointments(connections: Connections) -> list[Appointment]:
    """By their time."""
    address, found = connections.worklist, []
    with associated(address, connections, [(_FIND, PLAIN)]) as call:
        for status, entry in call.association.send_c_find(_query(connections.modalities), _FIND):
            if "Status" not in status:
                raise call.no_answer()
            if status.Status not in (0, *_PENDING):
                cause = _("{address}: it refused the query, with status {status:04X}")
                raise RefusedError(cause.format(address=address, status=status.Status))
            if entry and not entry.get("SpecificCharacterSet") and connections.worklist_charset:
                terms = convert_encodings(connections.worklist_charset.split("\\"))
                implicit, little = entry.original_encoding
                entry.set_original_encoding(implicit, little, terms)
            if entry and (each := _appointment(entry, connections.modalities)):
                found.append(each)
    return sorted(dict.fromkeys(found), key=lambda each: (each.time, each.patient.id))


def _query(modalities: tuple[str, ...]) -> Dataset:
    query, step = Dataset(), Dataset()
    for keyword in _WANTED:
        setattr(query, keyword, "")
    step.Modality = modalities[0] if len(modalities) == 1 else ""  # a query takes only one
    step.ScheduledProcedureStepStartDate = f"{date.today():%Y%m%d}"
    step.ScheduledProcedureStepStartTime = step.ScheduledProcedureStepDescription = ""
    query.ScheduledProcedureStepSequence = [step]
    return query


def _appointment(entry: Dataset, modalities: tuple[str, ...]) -> Appointment | None:
    tags, step = tags_in(entry), (entry.get("ScheduledProcedureStepSequence") or [Dataset()])[0]
    if not tags.patient_id or (
        modalities and (step.get("Modality") or "") not in ("", *modalities)
    ):
        return None
    time = str(step.get("ScheduledProcedureStepStartTime") or "").replace(":", "")
    what = step.get("ScheduledProcedureStepDescription") or entry.get(
        "RequestedProcedureDescription"
    )
    return Appointment(
        patient=named_patient(tags),
        order=order_in(tags),
        time=time and f"{time[:2]}:{time[2:4] or '00'}",
        description=str(what or ""),
    )
