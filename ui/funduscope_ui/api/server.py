"""Run the HTTP front end on a thread of its own."""

import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import uvicorn
from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from funduscope.clinic.models import Connections
from funduscope.clinic.service import Clinic
from funduscope.clinic.settings.addresses import is_loopback
from funduscope.connect.tls import server_context
from funduscope.errors import FunduscopeError, one_line
from funduscope_ui.api.errors import answer
from funduscope_ui.api.guard import Guard
from funduscope_ui.api.routes import router


def create_app(new_clinic: Callable[[], Clinic], local: bool) -> Guard:
    app = FastAPI(
        title="Funduscope",
        version="1",
        docs_url=None,  # both pages would load their scripts from the internet
        redoc_url=None,
        redirect_slashes=False,
        telemetry={"auto_configure": False, "tracing": False, "metrics": False, "logs": False},
    )
    app.include_router(router)
    for kind in (HTTPException, RequestValidationError, FunduscopeError, Exception):
        app.add_exception_handler(kind, answer)
    return Guard(app, new_clinic, local)


@contextmanager
def listening(new_clinic: Callable[[], Clinic], connections: Connections) -> Iterator[None]:
    address, port, local = (
        connections.address,
        connections.http_port,
        is_loopback(connections.address),
    )
    if not local and new_clinic().is_open():
        raise FunduscopeError(
            f"{address}: HTTP beyond this computer needs an account and its token; "
            "see funduscope accounts"
        )
    cert, key = connections.tls_cert, connections.tls_key
    if cert and key:
        server_context(cert, key)  # for its plain words, if they are no pair
    config = uvicorn.Config(
        create_app(new_clinic, local),
        ssl_certfile=cert,
        ssl_keyfile=key,
        loop="asyncio",
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,  # a query holds a patient's ID
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=5,
    )
    try:
        opened = socket.create_server((address, port))
    except OSError as error:
        raise FunduscopeError(f"{address}, HTTP port {port}: {one_line(error)}") from error
    opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    server = uvicorn.Server(config)
    thread = threading.Thread(None, server.run, "HTTP", ([opened],), daemon=True)
    with opened:
        thread.start()
        try:
            yield
        finally:
            server.should_exit = True
            thread.join()
