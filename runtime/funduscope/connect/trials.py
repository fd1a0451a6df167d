"""Try a connection before it is relied on. Each says what it found, or raises."""

import socket
from collections.abc import Callable

from funduscope.clinic.settings.connections import LABELS, Connections
from funduscope.connect.association import echo
from funduscope.connect.fhir_out import FhirServer
from funduscope.connect.tls import server_context
from funduscope.connect.worklist import todays_appointments
from funduscope.errors import FunduscopeError, one_line
from funduscope.locale import _


def try_connection(name: str, wanted: Connections, open_port: int | None = None) -> str:
    """`name` is the setting that switches the service on, which now listens on `open_port`."""
    if not getattr(wanted, name):
        raise FunduscopeError(_("{field}: fill it in first").format(field=_(LABELS[name])))
    if name in _PEERS:
        return _PEERS[name](wanted)
    port = getattr(wanted, name)
    if wanted.tls_cert and wanted.tls_key:
        server_context(wanted.tls_cert, wanted.tls_key, wanted.tls_ca)
    if port == open_port:
        return _("Port {port} is the one in use now.").format(port=port)
    try:
        socket.create_server((wanted.address, port)).close()
    except OSError as error:
        raise FunduscopeError(f"{wanted.address}, port {port}: {one_line(error)}") from error
    return _("Port {port} is free. Save to listen on it.").format(port=port)


def _pacs(wanted: Connections) -> str:
    echo(wanted.pacs, wanted)
    return _("The PACS answers.")


def _worklist(wanted: Connections) -> str:
    count = len(todays_appointments(wanted))
    return _("The worklist answers. Patients today: {count}.").format(count=count)


def _fhir(wanted: Connections) -> str:
    FhirServer(wanted).check()
    return _("The FHIR server answers, and lets us in.")


_PEERS: dict[str, Callable[[Connections], str]] = {
    "pacs": _pacs,
    "worklist": _worklist,
    "fhir_server": _fhir,
}
