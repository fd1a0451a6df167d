"""Send a visit to the PACS."""

from itertools import chain

from pydicom import Dataset, uid
from pynetdicom.status import STORAGE_SERVICE_CLASS_STATUS, code_to_category

from funduscope.clinic.outbox import copies
from funduscope.clinic.settings.connections import Connections
from funduscope.clinic.visits import archive
from funduscope.clinic.visits.exports import report_of
from funduscope.connect.association import PLAIN, Call, associated
from funduscope.errors import PeerError, RefusedError
from funduscope.locale import _
from funduscope.photo.files.source import printable
from funduscope.records.visit import Visit
from funduscope.reports import dicom
from funduscope.store import Store

_PHOTOGRAPH = uid.OphthalmicPhotography8BitImageStorage
_CONTEXTS = (
    (uid.EncapsulatedPDFStorage, PLAIN),
    (_PHOTOGRAPH, (uid.JPEGBaseline8Bit,)),
    (_PHOTOGRAPH, PLAIN),
)
_OUT_OF_RESOURCES, _PROCESSING_FAILED, _DUPLICATE = 0xA7, 0x0110, 0x0111


def send(store: Store, connections: Connections, visit: Visit) -> None:
    """The report goes first, so that a PACS which refuses a photograph still has it."""
    clinic, files = archive.clinic_of(store, visit.id), archive.StoredFiles(store, visit.id)
    report = dicom.report(visit, report_of(store, visit), clinic)
    with associated(connections.pacs, connections, _CONTEXTS) as call:
        as_jpeg = any(
            context.transfer_syntax[0] == uid.JPEGBaseline8Bit
            for context in call.association.accepted_contexts
        )
        for data in chain([report], dicom.photographs(visit, files, clinic, as_jpeg)):
            copies.note_instances(store, visit.id, visit.patient.id, [data.SOPInstanceUID])
            _store(call, connections.pacs, data)


def _store(call: Call, address: str, data: Dataset) -> None:
    kind = data.SOPClassUID.name
    try:
        answer = call.association.send_c_store(data)
    except RuntimeError as error:  # it has hung up
        raise call.no_answer() from error
    except ValueError as error:
        cause = _("{address}: it does not take {kind}")
        raise RefusedError(cause.format(address=address, kind=kind)) from error
    if (status := answer.get("Status")) is None:
        raise call.no_answer()
    if status != _DUPLICATE and code_to_category(status) not in ("Success", "Warning"):
        meaning = (
            answer.get("ErrorComment") or STORAGE_SERVICE_CLASS_STATUS.get(status, ("", ""))[1]
        )
        may_pass = status >> 8 == _OUT_OF_RESOURCES or status == _PROCESSING_FAILED
        cause = _("{address}: it refused {kind}, with status {status:04X}: {meaning}")
        raise (PeerError if may_pass else RefusedError)(
            cause.format(address=address, kind=kind, status=status, meaning=printable(meaning))
        )
