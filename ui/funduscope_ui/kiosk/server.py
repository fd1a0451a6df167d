"""Start Streamlit, by default for this computer alone, with nothing sent anywhere."""

import gc
import ipaddress
import secrets
import socket
import sys
import threading
import time
import webbrowser
from collections.abc import Mapping
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from streamlit.web import bootstrap

from funduscope.clinic.service import Clinic
from funduscope.connect.services import Services
from funduscope.connect.tls import server_context
from funduscope.errors import FunduscopeError, one_line
from funduscope.photo.files.source import MAX_BYTES
from funduscope.screener import Screener
from funduscope.store import Store
from funduscope.system.storage import cache_dir, write_atomically
from funduscope_ui.kiosk import streamlit_patches
from funduscope_ui.services import create_services, describe

ADDRESS = "127.0.0.1"

_screener: Screener | None = None
_store: Store | None = None
_services: Services | None = None
_set_up_code = secrets.token_hex(12)


def shared_screener() -> Screener:
    """The one screener that every browser tab uses."""
    if _screener is None:
        raise FunduscopeError("start the kiosk with: funduscope kiosk")
    return _screener


def shared_store() -> Store:
    if _store is None:
        raise FunduscopeError("start the kiosk with: funduscope kiosk")
    return _store


def shared_services() -> Services:
    """Outside `serve`, as in a test of the page alone, they are not running."""
    return _services or create_services(shared_store(), shared_screener(), {})


def new_clinic() -> Clinic:
    """For a browser tab, before any login."""
    return Clinic(shared_store(), shared_screener())


def is_set_up_code(typed: str) -> bool:
    """Only whoever started the kiosk has seen it."""
    return secrets.compare_digest(typed.strip().lower().encode(), _set_up_code.encode())


def serve(
    port: int,
    open_browser: bool,
    bundle: Path | None,
    backend: str,
    data_dir: Path | None = None,
    address: str = ADDRESS,
    tls: tuple[Path, Path] | None = None,
    precision: str = "auto",
    overrides: Mapping[str, Any] | None = None,
) -> None:
    """`tls` is a certificate and its key. `overrides` count before the stored connections."""
    global _screener, _store, _services
    _store = Store(data_dir)
    address = ADDRESS if address == "localhost" else address
    _check_access(_store, address, tls)
    _check_port(address, port)
    local = address == ADDRESS
    host = ADDRESS if address == "0.0.0.0" else address
    options: dict[str, object] = {
        "server.address": address,
        "server.port": port,
        # On a network it is reached by whatever name its certificate has.
        "server.allowedHosts": [ADDRESS, "localhost"] if local else [],
        "server.sslCertFile": str(tls[0]) if tls else "",
        "server.sslKeyFile": str(tls[1]) if tls else "",
        "server.headless": True,
        "server.showEmailPrompt": False,
        "server.fileWatcherType": "none",
        "server.maxUploadSize": MAX_BYTES // 1_000_000,
        "server.enableStaticServing": True,  # the folder static, which holds OpenSeadragon alone
        "global.minCachedMessageSize": 1e12,  # bytes; or the page would keep photographs a while
        "runner.fastReruns": False,  # or two quick taps would run the page twice at once
        "runner.magicEnabled": False,
        "runner.postScriptGC": False,  # it would hold up the next tap, and frees next to nothing
        "browser.serverAddress": host,
        "browser.gatherUsageStats": False,
        "client.toolbarMode": "minimal",
        "client.showErrorDetails": "none",
        "global.developmentMode": False,
        "logger.hideWelcomeMessage": True,
        "theme.base": "light",
        "theme.primaryColor": "#0b5c8a",
        "theme.textColor": "#16232e",
        "theme.secondaryBackgroundColor": "#eef2f5",
    }
    streamlit_patches.apply()
    with Screener(bundle, backend, precision) as _screener:
        url = f"http{'s' if tls else ''}://{host}:{port}"
        _services = create_services(_store, _screener, overrides or {})
        with _services:
            print(f"Funduscope is at {url} (backend: {_screener.backend}).")
            if not Clinic.as_owner(_store).accounts():
                url = f"{url}/?code={_set_up_code}"
                print(f"To make the first account, open {url}")
                print(f"The set-up code is {_set_up_code}.")
            if open_browser:
                threading.Thread(target=_open_page, args=(url, host, port), daemon=True).start()
            for line in describe(_services):
                print(line)
            print(f"Records are in {_store.folder}. Press Ctrl+C to stop it.", flush=True)
            bootstrap.load_config_options(options)
            import_module("pandas")  # or Streamlit would, while the first patient waits
            gc.freeze()  # or a full collection would search the libraries while somebody waits
            bootstrap.run(str(Path(__file__).with_name("page.py")), False, [], options)


def _open_page(url: str, host: str, port: int) -> None:
    """A code goes by way of a private file, since any user can read a command's arguments."""
    if _set_up_code in url:
        page = f'<meta http-equiv="refresh" content="0; url={url}">'
        write_atomically(
            file := cache_dir().absolute() / "set-up.html", page.encode(), private=True
        )
        url = file.as_uri()
    while True:
        with suppress(OSError), socket.create_connection((host, port)):
            break
        time.sleep(0.1)
    webbrowser.open(url)


def _check_access(store: Store, address: str, tls: tuple[Path, Path] | None) -> None:
    try:
        ipaddress.IPv4Address(address)
    except ValueError as error:
        raise FunduscopeError(
            f"--address {address}: give an IPv4 address of this computer"
        ) from error
    needs = {
        "accounts (funduscope accounts add)": Clinic.as_owner(store).accounts(),
        "TLS (--tls-cert and --tls-key)": tls,
    }
    if address != ADDRESS and (lacking := [need for need, met in needs.items() if not met]):
        raise FunduscopeError(f"--address {address}: this needs {' and '.join(lacking)}")
    if tls:
        server_context(*tls)


def _check_port(address: str, port: int) -> None:
    with socket.socket() as probe:
        if sys.platform != "win32":  # on Windows this would share a port that is in use
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((address, port))
        except OSError as error:
            raise FunduscopeError(
                f"{address}, port {port}: {one_line(error)}; choose another --port"
            ) from error
