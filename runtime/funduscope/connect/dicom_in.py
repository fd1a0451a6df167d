"""Answer C-ECHO and C-STORE."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from pydicom import uid
from pynetdicom import AE, AllStoragePresentationContexts, evt
from pynetdicom.events import Event

from funduscope.clinic.receiving import receive
from funduscope.connect.association import VERIFICATION
from funduscope.connect.tls import server_context
from funduscope.errors import FunduscopeError, RecordsError, one_line
from funduscope.photo.dicom_header import tags_in
from funduscope.photo.source import MAX_BYTES, printable
from funduscope.records.connections import Connections
from funduscope.records.store import Store

log = logging.getLogger("funduscope")

_SUCCESS, _OUT_OF_RESOURCES, _CANNOT_UNDERSTAND = 0x0000, 0xA700, 0xC000
_CALLER_UNKNOWN = (1, 1, 3)  # rejected for good, by the service user: calling AE title
_SYNTAXES = (  # lossless first, so that no sender is asked to lose detail
    uid.ExplicitVRLittleEndian,
    uid.ImplicitVRLittleEndian,
    uid.JPEGLosslessSV1,
    uid.JPEGLossless,
    uid.JPEGLSLossless,
    uid.JPEG2000Lossless,
    uid.RLELossless,
    uid.JPEGBaseline8Bit,
    uid.JPEGExtended12Bit,
    uid.JPEGLSNearLossless,
    uid.JPEG2000,
)


@contextmanager
def listening(store: Store, connections: Connections) -> Iterator[None]:
    assert connections.dicom_port
    entity = AE(connections.ae_title)
    entity.add_supported_context(VERIFICATION)
    # A study often holds scans too, and some cameras give up if any of its files is turned away.
    for context in AllStoragePresentationContexts:
        entity.add_supported_context(str(context.abstract_syntax), list(_SYNTAXES))
    entity.maximum_pdu_size = 2**20
    tls = None
    if connections.dicom_tls:
        assert connections.tls_cert
        assert connections.tls_key
        tls = server_context(connections.tls_cert, connections.tls_key, connections.tls_ca)
    try:
        entity.start_server(
            (connections.address, connections.dicom_port),
            block=False,
            ssl_context=tls,
            evt_handlers=[
                (evt.EVT_REQUESTED, _admit, [connections.senders]),
                (evt.EVT_C_STORE, _keep, [store]),
            ],
        )
    except OSError as error:
        where = f"{connections.address}, DICOM port {connections.dicom_port}"
        raise FunduscopeError(f"{where}: {one_line(error)}") from error
    try:
        yield
    finally:
        entity.shutdown()


def _sender(event: Event) -> str:
    caller = event.assoc.requestor
    title = getattr(caller.primitive, "calling_ae_title", "")
    return printable(f"{title.strip()}@{caller.address}")


def _admit(event: Event, senders: tuple[str, ...]) -> None:
    if senders and _sender(event) not in senders:
        log.warning("%s is not among the senders, and was turned away", _sender(event))
        event.assoc.acse.send_reject(*_CALLER_UNKNOWN)
        event.assoc.kill()


def _keep(event: Event, store: Store) -> int:
    sender, data = _sender(event), event.encoded_dataset()
    if len(data) > MAX_BYTES:
        log.warning("%s: a file above %d MB was refused", sender, MAX_BYTES // 1_000_000)
        return _OUT_OF_RESOURCES
    try:
        tags, pixels = tags_in(event.dataset), event.dataset.get("PixelData") or b""
    except Exception as error:  # damaged bytes raise nearly every type there is
        log.warning("%s: a damaged file was refused: %s", sender, type(error).__name__)
        return _CANNOT_UNDERSTAND
    try:
        instance = str(event.file_meta.MediaStorageSOPInstanceUID)
        receive(store, f"dicom:{sender}", tags, instance, pixels, data)
    except RecordsError as error:
        log.warning("%s: a file was refused: %s", sender, error)
        return _OUT_OF_RESOURCES
    return _SUCCESS
