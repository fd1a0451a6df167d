"""Call a DICOM peer, and say why if it will not talk."""

import socket
import ssl
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from pynetdicom import AE, build_role, evt
from pynetdicom.association import Association
from pynetdicom.pdu import A_ASSOCIATE_RJ

from funduscope.clinic.settings.addresses import peer
from funduscope.clinic.settings.connections import Connections
from funduscope.connect.tls import client_context, connection_error
from funduscope.errors import PeerError, RefusedError, UnreachableError
from funduscope.locale import _

VERIFICATION = "1.2.840.10008.1.1"
PLAIN = ("1.2.840.10008.1.2.1", "1.2.840.10008.1.2")  # explicit and implicit little endian

_CONNECTING, _ANSWERING = 10, 60  # seconds; the second also for an upload that makes no progress
_FOR_GOOD = 1  # a rejection's result
_IN_FLIGHT = 2**18  # bytes that may still be on their way when the wait for an answer begins


class Call:
    """An association on which the time for an answer starts once the request has gone."""

    def __init__(self, association: Association, address: str) -> None:
        self.association, self._address, self._sent_at = association, address, time.monotonic()
        link, dul = association.dul.socket, association.dul
        assert link
        assert link.socket
        link.socket.settimeout(_ANSWERING)
        link.socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _IN_FLIGHT)
        send, queue, sending = link.send, association.dimse.send_msg, threading.Lock()

        def send_noted(data: bytes) -> None:
            with sending:
                send(data)

        def send_whole(*message: Any) -> None:
            queue(*message)
            while dul.is_alive():
                time.sleep(0.002)
                if dul.to_provider_queue.empty() and not sending.locked():
                    break
            self._sent_at = time.monotonic()

        vars(link)["send"], vars(association.dimse)["send_msg"] = send_noted, send_whole

    def no_answer(self) -> PeerError:
        if time.monotonic() - self._sent_at >= _ANSWERING:
            return UnreachableError(
                _("{address}: it does not answer").format(address=self._address)
            )
        return PeerError(_("{address}: it broke the connection off").format(address=self._address))


@contextmanager
def associated(
    address: str,
    connections: Connections,
    contexts: Sequence[tuple[str, Sequence[str]]],
    as_provider: bool = False,
) -> Iterator[Call]:
    """`contexts` pairs each SOP class with its transfer syntaxes."""
    title, host, port = peer(address)
    entity = AE(connections.ae_title)
    entity.connection_timeout = entity.acse_timeout = _CONNECTING
    entity.dimse_timeout, entity.network_timeout = _ANSWERING, None
    for sop_class, syntaxes in contexts:
        entity.add_requested_context(sop_class, list(syntaxes))
    roles: list[Any] = [
        build_role(each, scp_role=True) for each, _syntaxes in contexts if as_provider
    ]
    tls = (client_context(connections), host) if connections.peer_tls else None
    # pynetdicom misses a rejection if the peer has hung up before it looks for the answer.
    rejections: list[A_ASSOCIATE_RJ] = []

    def note(event: evt.Event) -> None:
        if isinstance(event.pdu, A_ASSOCIATE_RJ):
            rejections.append(event.pdu)

    try:
        association = entity.associate(
            host,
            port,
            ae_title=title,
            ext_neg=roles,
            tls_args=tls,
            evt_handlers=[(evt.EVT_PDU_RECV, note)],
        )
    except (OSError, UnicodeError) as error:  # the second is of a host such as 10.0..5
        raise connection_error(address, error) from error
    if not association.is_established:
        raise _explained(address, association, rejections) or _probed(address, tls and tls[0])
    try:
        yield Call(association, address)
    finally:
        association.release()


def _explained(
    address: str, association: Association, rejections: Sequence[A_ASSOCIATE_RJ]
) -> PeerError | None:
    if rejections:
        answer = rejections[0].to_primitive()
        kind = RefusedError if answer.result == _FOR_GOOD else UnreachableError
        cause = _("{address}: it rejected us: {reason}")
        return kind(cause.format(address=address, reason=answer.reason_str))
    if association.rejected_contexts:
        return RefusedError(_("{address}: it does not offer this service").format(address=address))
    return None


def _probed(address: str, tls: ssl.SSLContext | None) -> PeerError:
    """pynetdicom keeps the cause to itself, so call once more to hear it."""
    _title, host, port = peer(address)
    try:
        with socket.create_connection((host, port), _CONNECTING) as plain:
            if tls:
                with (
                    tls.wrap_socket(plain, server_hostname=host) as secured,
                    suppress(TimeoutError),
                ):
                    secured.settimeout(1)
                    secured.recv(1)  # in TLS 1.3, a refusal of our certificate comes only now
    except OSError as error:
        return connection_error(address, error)
    cause = _("{address}: it takes our call but does not answer in DICOM; check its port and TLS")
    return UnreachableError(cause.format(address=address))


def echo(address: str, connections: Connections) -> None:
    with associated(address, connections, [(VERIFICATION, PLAIN)]) as call:
        if call.association.send_c_echo().get("Status") != 0:
            raise call.no_answer()
