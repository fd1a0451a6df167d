"""`funduscope serve`."""

import os
import signal
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from funduscope.errors import FunduscopeError
from funduscope.system.compute import Backend, Precision
from funduscope.system.console import BackendOption, BundleOption, DataDirOption, PrecisionOption

_PEER = "AET@HOST:PORT"
_FROM_ENVIRONMENT = {  # an option could be seen by the machine's other users
    "fhir_token": "FUNDUSCOPE_FHIR_TOKEN",
    "client_secret": "FUNDUSCOPE_CLIENT_SECRET",
}

HttpPort = Annotated[int | None, typer.Option(min=1, max=65535, help="Serve the HTTP API.")]
DicomPort = Annotated[int | None, typer.Option(min=1, max=65535, help="Receive DICOM.")]
Pacs = Annotated[str | None, typer.Option(metavar=_PEER, help="Send reports to this PACS.")]
Worklist = Annotated[str | None, typer.Option(metavar=_PEER, help="Ask for today's patients.")]
FhirServer = Annotated[str | None, typer.Option(metavar="URL", help="Post reports to it.")]
PemFile = Annotated[Path | None, typer.Option(metavar="FILE", help="In PEM form.")]


def overrides_from(**flags: Any) -> dict[str, Any]:
    secrets = {name: os.environ.get(variable) for name, variable in _FROM_ENVIRONMENT.items()}
    return {name: value for name, value in (flags | secrets).items() if value is not None}


def serve(
    port: HttpPort = None,
    dicom_port: DicomPort = None,
    pacs: Pacs = None,
    worklist: Worklist = None,
    fhir_server: FhirServer = None,
    data_dir: DataDirOption = None,
    address: Annotated[str | None, typer.Option(help="To listen on. Default: 127.0.0.1.")] = None,
    ae_title: Annotated[str | None, typer.Option(help="Default: FUNDUSCOPE.")] = None,
    sender: Annotated[
        list[str] | None, typer.Option(metavar="AET@ADDRESS", help="May send; may be repeated.")
    ] = None,
    quiet_seconds: Annotated[float | None, typer.Option(help="Before a study is screened.")] = None,
    tls_cert: PemFile = None,
    tls_key: PemFile = None,
    tls_ca: PemFile = None,
    dicom_tls: Annotated[bool | None, typer.Option(help="Receive over TLS.")] = None,
    peer_tls: Annotated[bool | None, typer.Option(help="Call DICOM peers over TLS.")] = None,
    identifier_system: Annotated[str | None, typer.Option(metavar="URI")] = None,
    token_url: Annotated[str | None, typer.Option(metavar="URL", help="For OAuth.")] = None,
    client_id: str | None = None,
    scope: str | None = None,
    send_unsigned: bool | None = None,
    bundle: BundleOption = None,
    backend: BackendOption = Backend.AUTO,
    precision: PrecisionOption = Precision.AUTO,
    client_key: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Sign in to OAuth with this private key.")
    ] = None,
    key_id: Annotated[str | None, typer.Option(help="By which the server knows that key.")] = None,
    worklist_charset: Annotated[
        str | None, typer.Option(help='If its server names none, as in "ISO_IR 192".')
    ] = None,
    call_back: Annotated[
        list[str] | None,
        typer.Option(metavar=_PEER, help="Where a camera awaits storage commitment."),
    ] = None,
) -> None:
    """Run DICOM, FHIR and HTTP without the page. A flag overrides what Settings holds."""
    from funduscope import Clinic, Screener, Store
    from funduscope_ui.services import create_services, describe

    overrides = overrides_from(
        http_port=port,
        dicom_port=dicom_port,
        pacs=pacs,
        worklist=worklist,
        fhir_server=fhir_server,
        address=address,
        ae_title=ae_title,
        senders=sender or None,
        quiet_seconds=quiet_seconds,
        tls_cert=tls_cert,
        tls_key=tls_key,
        tls_ca=tls_ca,
        dicom_tls=dicom_tls,
        peer_tls=peer_tls,
        identifier_system=identifier_system,
        token_url=token_url,
        client_id=client_id,
        scope=scope,
        send_unsigned=send_unsigned,
        client_key=client_key,
        key_id=key_id,
        worklist_charset=worklist_charset,
        call_back=call_back or None,
    )
    store = Store(data_dir)
    if not Clinic.as_owner(store).connections().changed(**overrides).any_on:
        raise FunduscopeError(
            "nothing to serve: give --port, --dicom-port, --pacs or --fhir-server, "
            "or fill in Connections in the kiosk's Settings"
        )
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), Screener(bundle, backend, precision) as screener:
        services = create_services(store, screener, overrides)
        services.open_ports()
        with services:
            print(*describe(services), sep="\n")
            print(f"Records are in {store.folder}. Press Ctrl+C to stop it.", flush=True)
            while True:
                time.sleep(1)
