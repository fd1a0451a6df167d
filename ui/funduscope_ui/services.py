"""The services that `funduscope serve` and the kiosk both run."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

from starlette.formparsers import MultiPartParser

from funduscope.clinic.models import Connections
from funduscope.clinic.service import Clinic
from funduscope.connect.services import Services
from funduscope.photo.files.source import MAX_BYTES
from funduscope.screener import Screener
from funduscope.store import Store
from funduscope.system.console import complain


def create_services(store: Store, screener: Screener, overrides: Mapping[str, Any]) -> Services:
    def http(connections: Connections) -> AbstractContextManager[None]:
        from funduscope_ui.api.server import listening  # most clinics never need FastAPI

        return listening(partial(Clinic, store, screener), connections)

    # Both the kiosk and the API would otherwise put an upload in the temporary folder.
    MultiPartParser.spool_max_size = 2 * MAX_BYTES
    for notice in Clinic.as_owner(store, screener).cameras.watch.lapsed():
        complain(f"warning: {notice}")
    return Services(store, screener, overrides, http)


def describe(services: Services) -> list[str]:
    """A line for each service that is running."""
    connections = services.connections
    address, title = connections.address, connections.ae_title
    dicom, http = map(services.open_port, ("dicom_port", "http_port"))
    lines = {
        f"Receiving DICOM as {title}@{address}:{{}}.": dicom,
        f"Serving http{'s' * bool(connections.tls_cert)}://{address}:{{}}.": http,
        "Asking the worklist at {}.": connections.worklist,
        "Sending to the PACS at {}.": connections.pacs,
        "Sending to the FHIR server at {}.": connections.fhir_server,
    }
    return [f"{line.removesuffix('{}.')}{value}." for line, value in lines.items() if value]
