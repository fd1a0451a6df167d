"""Answer what cameras ask beside C-STORE: storage commitment, and performed procedure steps."""

import logging
import threading
import time
from contextlib import suppress

from pydicom import Dataset, uid
from pynetdicom import evt
from pynetdicom.association import Association
from pynetdicom.events import Event

from funduscope.clinic.arrivals import ledger
from funduscope.clinic.settings.addresses import peer
from funduscope.clinic.settings.connections import Connections
from funduscope.connect.association import PLAIN, associated
from funduscope.connect.receiver import sender_of
from funduscope.errors import FunduscopeError
from funduscope.store import Store

log = logging.getLogger("funduscope")

STORAGE_COMMITMENT, PERFORMED_STEP = "1.2.840.10008.1.20.1", "1.2.840.10008.3.1.2.3.3"
_COMMITMENT_INSTANCE = "1.2.840.10008.1.20.1.1"
_NO_SUCH_INSTANCE = 0x0112
_PAUSES = (0, 2, 10, 60)  # seconds before each call back; a camera may not be listening yet


def attend(association: Association, store: Store, connections: Connections) -> None:
    due: list[Dataset] = []

    def asked(event: Event) -> tuple[int, None]:
        due.append(_report(store, event.action_information))
        return 0, None

    def sent(event: Event) -> None:
        """The report must follow the answer to its request."""
        if due:
            arguments = (association, connections, due.pop())
            threading.Thread(None, _deliver, "Commitment", arguments, daemon=True).start()

    association.bind(evt.EVT_N_ACTION, asked)
    association.bind(evt.EVT_PDU_SENT, sent)
    association.bind(evt.EVT_N_CREATE, _step_begun)
    association.bind(evt.EVT_N_SET, lambda event: (0, None))


def _step_begun(event: Event) -> tuple[int, Dataset]:
    """A step is acknowledged, and neither kept nor passed on."""
    answer = Dataset()
    if not getattr(event.request, "AffectedSOPInstanceUID", None):
        answer.AffectedSOPInstanceUID = uid.generate_uid()
    return 0, answer


def _report(store: Store, request: Dataset) -> Dataset:
    """We commit only to what we keep, so never to a scan that was dropped."""
    report = Dataset()
    report.TransactionUID = request.TransactionUID
    with store.reading() as db:
        for asked in request.ReferencedSOPSequence:
            item, sequence = Dataset(), "ReferencedSOPSequence"
            item.ReferencedSOPClassUID = asked.ReferencedSOPClassUID
            item.ReferencedSOPInstanceUID = asked.ReferencedSOPInstanceUID
            if not ledger.has_instance(db, str(item.ReferencedSOPInstanceUID)):
                item.FailureReason, sequence = _NO_SUCH_INSTANCE, "FailedSOPSequence"
            report.setdefault(sequence, []).value.append(item)
    return report


def _deliver(association: Association, connections: Connections, report: Dataset) -> None:
    """On a new association if the clinic has given the camera's address, or else on its own."""
    title = sender_of(association).rpartition("@")[0]
    address = next((each for each in connections.call_back if peer(each).title == title), None)
    if address is None and _tell(association, report):
        return
    for pause in _PAUSES if address else ():
        assert address
        time.sleep(pause)
        context = [(STORAGE_COMMITMENT, PLAIN)]
        secured = connections.model_copy(update={"peer_tls": connections.dicom_tls})
        with (
            suppress(FunduscopeError),
            associated(address, secured, context, as_provider=True) as call,
        ):
            if _tell(call.association, report):
                return
    log.warning(
        "%s did not take its storage commitment; check its address under --call-back", title
    )


def _tell(association: Association, report: Dataset) -> bool:
    kind = 2 if "FailedSOPSequence" in report else 1
    with suppress(RuntimeError):  # it has hung up
        status, _reply = association.send_n_event_report(
            report, kind, STORAGE_COMMITMENT, _COMMITMENT_INSTANCE
        )
        return bool(status.get("Status") == 0)
    return False
