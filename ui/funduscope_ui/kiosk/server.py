"""Start Streamlit for this computer alone, with nothing sent anywhere."""

import socket
import sys
from pathlib import Path

from streamlit import net_util
from streamlit.web import bootstrap

from funduscope.errors import FunduscopeError, one_line
from funduscope.photo.source import MAX_BYTES
from funduscope.screener import Screener

ADDRESS = "127.0.0.1"

_screener: Screener | None = None


def shared_screener() -> Screener:
    """The one screener that every browser tab uses."""
    if _screener is None:
        raise FunduscopeError("start the kiosk with: funduscope kiosk")
    return _screener


def serve(port: int, open_browser: bool, bundle: Path | None, backend: str) -> None:
    global _screener
    _check_port(port)
    options = {
        "server.address": ADDRESS,
        "server.port": port,
        "server.allowedHosts": [ADDRESS, "localhost"],
        "server.headless": not open_browser,
        "server.showEmailPrompt": False,
        "server.fileWatcherType": "none",
        "server.maxUploadSize": MAX_BYTES // 1_000_000,
        "browser.serverAddress": ADDRESS,
        "browser.gatherUsageStats": False,
        "client.toolbarMode": "minimal",
        "client.showErrorDetails": "none",
        "global.developmentMode": False,
        "logger.hideWelcomeMessage": True,
        "theme.base": "light",
        "theme.primaryColor": "#0b5c8a",
    }
    # Streamlit looks up this machine's addresses over the network when another site's page tries
    # to connect. No setting turns that off.
    for lookup in ("get_external_ip", "get_internal_ip"):
        setattr(net_util, lookup, lambda: None)
    with Screener(bundle, backend) as _screener:
        print(f"Funduscope is at http://{ADDRESS}:{port} (backend: {_screener.backend}).")
        print("Press Ctrl+C to stop it.", flush=True)
        bootstrap.load_config_options(options)
        bootstrap.run(str(Path(__file__).with_name("page.py")), False, [], options)


def _check_port(port: int) -> None:
    with socket.socket() as probe:
        if sys.platform != "win32":  # on Windows this would share a port that is in use
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((ADDRESS, port))
        except OSError as error:
            raise FunduscopeError(
                f"port {port}: {one_line(error)}; choose another --port"
            ) from error
