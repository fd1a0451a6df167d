"""Call a DICOM peer, and say why if it will not talk."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from pynetdicom import AE, evt
from pynetdicom.association import Association
from pynetdicom.pdu import A_ASSOCIATE_RJ

from funduscope.connect.tls import client_context
from funduscope.errors import RefusedError, UnreachableError, one_line
from funduscope.locale import _
from funduscope.records.addresses import peer
from funduscope.records.connections import Connections

VERIFICATION = "1.2.840.10008.1.1"
PLAIN = ("1.2.840.10008.1.2.1", "1.2.840.10008.1.2")  # explicit and implicit little endian

_CONNECTING, _ANSWERING = 10, 60  # seconds
_FOR_GOOD = 1  # a rejection's result


@contextmanager
def associated(
    address: str, connections: Connections, contexts: Sequence[tuple[str, Sequence[str]]]
) -> Iterator[Association]:
    """`contexts` pairs each SOP class with its transfer syntaxes."""
    title, host, port = peer(address)
    entity = AE(connections.ae_title)
    entity.connection_timeout = entity.acse_timeout = _CONNECTING
    entity.dimse_timeout = entity.network_timeout = _ANSWERING
    for sop_class, syntaxes in contexts:
        entity.add_requested_context(sop_class, list(syntaxes))
    tls = (client_context(connections), host) if connections.peer_tls else None
    # pynetdicom misses a rejection if the peer has hung up before it looks for the answer.
    rejections: list[A_ASSOCIATE_RJ] = []

    def note(event: evt.Event) -> None:
        if isinstance(event.pdu, A_ASSOCIATE_RJ):
            rejections.append(event.pdu)

    try:
        association = entity.associate(
            host, port, ae_title=title, tls_args=tls, evt_handlers=[(evt.EVT_PDU_RECV, note)]
        )
    except OSError as error:
        raise UnreachableError(f"{address}: {one_line(error)}") from error
    if not association.is_established:
        raise _explained(address, association, next(iter(rejections), None))
    try:
        yield association
    finally:
        association.release()


def _explained(
    address: str, association: Association, rejection: A_ASSOCIATE_RJ | None
) -> Exception:
    if rejection is not None:
        answer = rejection.to_primitive()
        kind = RefusedError if answer.result == _FOR_GOOD else UnreachableError
        cause = _("{address}: it rejected us: {reason}")
        return kind(cause.format(address=address, reason=answer.reason_str))
    if association.rejected_contexts:
        return RefusedError(_("{address}: it does not offer this service").format(address=address))
    return no_answer(address)


def no_answer(address: str) -> UnreachableError:
    return UnreachableError(_("{address}: it does not answer").format(address=address))


def echo(address: str, connections: Connections) -> None:
    with associated(address, connections, [(VERIFICATION, PLAIN)]) as association:
        if association.send_c_echo().get("Status") != 0:
            raise no_answer(address)
