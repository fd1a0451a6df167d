"""What a request must pass before any of its body is read."""

import asyncio
from collections.abc import Callable

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from funduscope.clinic.service import Clinic
from funduscope.clinic.settings.addresses import is_loopback
from funduscope.errors import AccessError, FunduscopeError
from funduscope.photo.files.source import MAX_BYTES
from funduscope_ui.api.errors import Refusal, answer

MOST_AT_ONCE = 16
_SILENCE = 30  # seconds, after which a stalled upload gives up its place


class Guard:
    """It leaves the caller's `Clinic` in the request's state."""

    def __init__(self, app: ASGIApp, new_clinic: Callable[[], Clinic], local: bool) -> None:
        self._app, self._new_clinic, self._local = app, new_clinic, local
        self._under_way = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_private(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(
                    {"Cache-Control": "no-store", "Cross-Origin-Resource-Policy": "same-origin"}
                )
            await send(message)

        self._under_way += 1
        try:
            headers = Headers(scope=scope)
            self._check(headers)
            if scope["path"] != "/openapi.json" or not self._local:
                scope["state"] = {
                    "clinic": await run_in_threadpool(self._admit, headers, scope["path"])
                }
        except (Refusal, FunduscopeError) as error:
            await (await answer(None, error))(scope, receive, send_private)
        else:
            await self._app(scope, _limited(receive), send_private)
        finally:
            self._under_way -= 1

    def _check(self, headers: Headers) -> None:
        # A page whose name was pointed at 127.0.0.1 is its own origin, but its name shows in Host.
        foreign = self._local and not is_loopback(headers.get("host", "").partition(":")[0].lower())
        if foreign or "origin" in headers or headers.get("sec-fetch-site", "none") != "none":
            raise Refusal(403, "from_a_browser", "a web page may not call this service")
        if int(headers.get("content-length", 0)) > MAX_BYTES:
            raise _too_large()
        if self._under_way > MOST_AT_ONCE:
            message = f"it takes {MOST_AT_ONCE} requests at once; try again"
            raise Refusal(503, "busy", message, {"Retry-After": "1"})

    def _admit(self, headers: Headers, path: str) -> Clinic:
        clinic, (scheme, _, token) = (
            self._new_clinic(),
            headers.get("authorization", "").partition(" "),
        )
        message = "send an account's token, as Authorization: Bearer TOKEN"
        try:
            if scheme.lower() == "bearer":
                return clinic.with_token(token.strip())
            if self._local and path == "/v1/screen" and clinic.is_open():  # it stores nothing
                return clinic
        except AccessError as error:
            message = str(error)
        raise Refusal(401, "unauthorized", message, {"WWW-Authenticate": "Bearer"})


def _limited(receive: Receive) -> Receive:
    """A body that comes in chunks does not declare its length."""
    total = 0

    async def counted() -> Message:
        nonlocal total
        try:
            message = await asyncio.wait_for(receive(), _SILENCE)
        except TimeoutError:
            raise Refusal(408, "timeout", f"nothing came for {_SILENCE} seconds") from None
        total += len(message.get("body", b""))
        if total > MAX_BYTES:
            raise _too_large()
        return message

    return counted


def _too_large() -> Refusal:
    return Refusal(413, "too_large", f"a request takes at most {MAX_BYTES // 1_000_000} MB")
