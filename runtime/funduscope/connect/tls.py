"""TLS for what we listen on and for the peers that we call."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from funduscope.clinic.settings.connections import Connections
from funduscope.errors import FunduscopeError, PeerError, RefusedError, UnreachableError, one_line
from funduscope.locale import _

_PASSING = (
    ssl.SSLEOFError,
    ssl.SSLZeroReturnError,
    ssl.SSLSyscallError,
    ssl.SSLWantReadError,
    ssl.SSLWantWriteError,
)


def server_context(cert: Path, key: Path, clients_ca: Path | None = None) -> ssl.SSLContext:
    """With `clients_ca`, a client must show a certificate that it has signed."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    _identify(context, cert, key)
    if clients_ca:
        context.verify_mode = ssl.CERT_REQUIRED
        _trust(context, clients_ca)
    return context


def client_context(connections: Connections) -> ssl.SSLContext:
    context = ssl.create_default_context()
    if connections.tls_ca:
        _trust(context, connections.tls_ca)
    if connections.tls_cert and connections.tls_key:
        _identify(context, connections.tls_cert, connections.tls_key)
    return context


def connection_error(address: str, error: BaseException) -> PeerError:
    """A fault of TLS stays until somebody mends it. Any other may pass."""
    cause: BaseException | None = error
    while cause and not isinstance(cause, ssl.SSLError):
        cause = cause.__cause__ or cause.__context__
    if isinstance(cause, ssl.SSLCertVerificationError):
        text = _("{address}: its certificate is not trusted: {cause}")
        return RefusedError(text.format(address=address, cause=cause.verify_message))
    if cause and not isinstance(cause, _PASSING):
        reason = (getattr(cause, "reason", None) or one_line(cause)).replace("_", " ").lower()
        return RefusedError(
            _("{address}: TLS failed: {cause}").format(address=address, cause=reason)
        )
    text = _("{address}: it does not answer: {cause}")
    return UnreachableError(text.format(address=address, cause=one_line(error)))


def _identify(context: ssl.SSLContext, cert: Path, key: Path) -> None:
    with _explained(f"{cert}, {key}", "not a certificate and its unencrypted key"):
        context.load_cert_chain(cert, key, password="")


def _trust(context: ssl.SSLContext, authorities: Path) -> None:
    with _explained(str(authorities), "it holds no certificate in PEM form"):
        context.load_verify_locations(authorities)


@contextmanager
def _explained(subject: str, if_malformed: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = if_malformed if isinstance(error, ssl.SSLError) else one_line(error)
        raise FunduscopeError(f"{subject}: {cause}") from error
