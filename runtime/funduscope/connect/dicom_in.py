"""Listen for DICOM."""

import logging
import socketserver
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from pydicom import uid
from pynetdicom import AE, AllStoragePresentationContexts, evt
from pynetdicom.events import Event
from pynetdicom.transport import RequestHandler, ThreadedAssociationServer

from funduscope.clinic.settings.connections import Connections
from funduscope.connect import commitment
from funduscope.connect.association import PLAIN, VERIFICATION
from funduscope.connect.receiver import Receiver, sender_of
from funduscope.connect.tls import server_context
from funduscope.errors import FunduscopeError, one_line

log = logging.getLogger("funduscope")

_HANDSHAKE, _SILENCE = 10, 60  # seconds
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
def listening(receiver: Receiver, connections: Connections) -> Iterator[None]:
    assert connections.dicom_port
    entity = AE(connections.ae_title)
    entity.add_supported_context(VERIFICATION)
    # A study often holds scans too, and some cameras give up if any of its files is turned away.
    for context in AllStoragePresentationContexts:
        entity.add_supported_context(str(context.abstract_syntax), list(_SYNTAXES))
    for sop_class in (commitment.STORAGE_COMMITMENT, commitment.PERFORMED_STEP):
        entity.add_supported_context(sop_class, list(PLAIN))
    entity.maximum_pdu_size = 2**20
    tls = None
    if connections.dicom_tls:
        assert connections.tls_cert
        assert connections.tls_key
        tls = server_context(connections.tls_cert, connections.tls_key, connections.tls_ca)

    class Handler(RequestHandler):
        def handle(self) -> None:
            """On the caller's own thread. pynetdicom would shake hands on the one that accepts."""
            try:
                self.request.settimeout(_HANDSHAKE)
                self.request = (
                    tls.wrap_socket(self.request, server_side=True) if tls else self.request
                )
            except OSError as error:
                log.warning("%s: TLS failed: %s", self.client_address[0], one_line(error))
                self.request.close()
            else:
                self.request.settimeout(_SILENCE)
                super().handle()

    def opened(event: Event) -> None:
        receiver.attend(event.assoc)
        commitment.attend(event.assoc, receiver.store, connections)

    try:
        server = entity.make_server(
            (connections.address, connections.dicom_port),
            evt_handlers=[
                (evt.EVT_CONN_OPEN, opened),
                (evt.EVT_REQUESTED, _admit, [connections.senders]),
            ],
            server_class=ThreadedAssociationServer,
            request_handler=Handler,
        )
    except OSError as error:
        where = f"{connections.address}, DICOM port {connections.dicom_port}"
        raise FunduscopeError(f"{where}: {one_line(error)}") from error
    server.daemon_threads = True
    threading.Thread(None, server.serve_forever, "DICOM", (0.1,), daemon=True).start()
    try:
        yield
    finally:
        socketserver.BaseServer.shutdown(server)
        server.server_close()
        entity.shutdown()


def _admit(event: Event, senders: tuple[str, ...]) -> None:
    if senders and (sender := sender_of(event.assoc)) not in senders:
        log.warning("%s is not among the senders, and was turned away", sender)
        event.assoc.acse.send_reject(*_CALLER_UNKNOWN)
        event.assoc.kill()
