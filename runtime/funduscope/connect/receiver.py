"""Take the files that come by C-STORE, and record each one that cannot be taken."""

import logging
import socket
import threading
import uuid
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple, cast

from pynetdicom import evt
from pynetdicom.association import Association
from pynetdicom.dimse_messages import C_STORE_RQ
from pynetdicom.dimse_primitives import C_STORE
from pynetdicom.events import Event

from funduscope.clinic.arrivals import receiving
from funduscope.clinic.arrivals.arrival import Incoming, Way, Whose
from funduscope.errors import RecordsError, UnwritableError
from funduscope.locale import _
from funduscope.photo.files.dicom_header import DicomTags, salvaged_tags
from funduscope.photo.files.source import MAX_BYTES, PhotoFile, printable
from funduscope.store import Store

log = logging.getLogger("funduscope")

_SUCCESS, _OUT_OF_RESOURCES, _CANNOT_UNDERSTAND = 0x0000, 0xA700, 0xC000
_LARGEST_PDU = 2**25  # far above what we ask for, which not every sender heeds
_ABORT = b"\x07\0\0\0\0\x04\0\0\0\0"
_HEADER = 2**20  # bytes, within which a file says whose it is


class Refusal(NamedTuple):
    sender: str
    file: Incoming
    cause: str
    owners: Sequence[Whose]


class Receiver:
    def __init__(self, store: Store) -> None:
        self.store, self._lock = store, threading.Lock()
        self._unrecorded: list[Refusal] = []

    def attend(self, association: Association) -> None:
        _Transfer(self, association)

    def refuse(self, refusal: Refusal) -> None:
        log.warning("%s: a file was refused: %s", refusal.sender, refusal.cause)
        with self._lock:
            self._unrecorded.append(refusal)
        with suppress(RecordsError):
            self.record_refusals()

    def record_refusals(self) -> None:
        """It raises while the records cannot take one. Nothing may be screened till then."""
        with self._lock:
            while self._unrecorded:
                receiving.note_refusal(self.store, *self._unrecorded[0])
                del self._unrecorded[0]


class _Transfer:
    """What comes over one association."""

    def __init__(self, receiver: Receiver, association: Association) -> None:
        self._receiver, self._association = receiver, association
        self._patients: dict[Whose, None] = {}
        self._nameless: list[Refusal] = []  # they may be any of those patients'
        self._cut = _("its transfer was broken off")
        link = association.dul.socket
        assert link
        self._recv = link.recv
        vars(link)["recv"] = self._recv_within_limit
        association.bind(evt.EVT_C_STORE, self._keep)
        association.bind(evt.EVT_CONN_CLOSE, self._closed)

    @property
    def _sender(self) -> str:
        return f"dicom:{sender_of(self._association)}"

    def _recv_within_limit(self, length: int) -> bytearray:
        """pynetdicom would gather a message whole, however long it is."""
        message, link = self._association.dimse.message, self._association.dul.socket
        parts = (message.encoded_command_set, message.data_set) if message else ()
        if length <= _LARGEST_PDU and length + sum(p.tell() for p in parts if p) <= MAX_BYTES:
            return self._recv(length)
        self._cut = _("it is above the limit of {limit} MB").format(limit=MAX_BYTES // 1_000_000)
        self._closed(None)
        assert link
        assert link.socket
        link.send(_ABORT)
        link.socket.shutdown(socket.SHUT_RDWR)
        return bytearray()

    def _closed(self, event: Event | None) -> None:
        message, self._association.dimse.message = self._association.dimse.message, None
        if isinstance(message, C_STORE_RQ) and message.data_set:
            command, data = message.command_set, message.data_set
            data.seek(0)
            names = (command.get(f"AffectedSOP{part}UID", "") for part in ("Class", "Instance"))
            self._refuse_damaged(data.read(_HEADER), self._cut, *names)
            data.close()

    def _keep(self, event: Event) -> int:
        request, data = cast(C_STORE, event.request), event.encoded_dataset()
        sop_class, instance = str(request.AffectedSOPClassUID), str(request.AffectedSOPInstanceUID)
        file = Incoming.of(Way.DICOM, PhotoFile("", data), f"uid:{instance}")
        if file.tags is None:
            head = event.encoded_dataset(include_meta=False)[:_HEADER]
            self._refuse_damaged(head, _("it is damaged"), sop_class, instance)
            return _CANNOT_UNDERSTAND
        self._meet(file.tags)
        try:
            receiving.receive(self._receiver.store, self._sender, file, data)
        except RecordsError as error:
            cause = _("the disk was full") if isinstance(error, UnwritableError) else str(error)
            self._refuse(replace(file, source=""), cause)  # its content will tell it again
            return _OUT_OF_RESOURCES
        return _SUCCESS

    def _refuse_damaged(self, head: bytes, cause: str, sop_class: str, instance: str) -> None:
        tags = salvaged_tags(head, sop_class)
        self._refuse(
            Incoming(Way.DICOM, source=f"uid:{instance or uuid.uuid4()}", tags=tags, uid=instance),
            cause,
        )

    def _refuse(self, file: Incoming, cause: str) -> None:
        assert file.tags
        if receiving.hides_nothing(file.tags):
            log.warning(
                "%s: a file that is no fundus photograph was refused: %s", self._sender, cause
            )
            return
        cause = _("it was refused, as {cause}; send it again").format(cause=cause)
        refusal = Refusal(self._sender, file, cause, [Whose.by_tags(file.tags)])
        if not (file.tags.patient_id or file.tags.study_uid):
            refusal = refusal._replace(owners=list(self._patients))
            self._nameless.append(refusal)
        self._receiver.refuse(refusal)

    def _meet(self, tags: DicomTags) -> None:
        if (whose := Whose.by_tags(tags)) not in self._patients:
            self._patients[whose] = None
            for refusal in self._nameless:
                self._receiver.refuse(refusal._replace(owners=[whose]))


def sender_of(association: Association) -> str:
    caller = association.requestor
    title = getattr(caller.primitive, "calling_ae_title", "")
    return printable(f"{title.strip()}@{caller.address}")
