"""Every error is JSON with a code."""

from collections.abc import Mapping
from http import HTTPStatus

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from funduscope.errors import (
    AccessError,
    BackendError,
    FunduscopeError,
    RecordsError,
    UnreadablePhotoError,
    UnwritableError,
)

_KINDS = (  # the narrowest first
    (AccessError, 403, "forbidden"),
    (UnwritableError, 507, "disk_full"),
    (UnreadablePhotoError, 422, "unreadable_photograph"),
    (BackendError, 500, "backend_failed"),
    (RecordsError, 409, "not_stored"),
    (FunduscopeError, 422, "invalid_request"),
)


class Error(BaseModel):
    code: str
    message: str


class Refusal(HTTPException):
    def __init__(
        self, status: int, code: str, message: str, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(status, message, headers)
        self.code = code


def _refusal(error: Exception) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, HTTPException):
        code = HTTPStatus(error.status_code).name.lower()
        return Refusal(error.status_code, code, error.detail, error.headers)
    if isinstance(error, RequestValidationError):
        faults = (f"{'.'.join(map(str, e['loc'][1:2]))}: {e['msg']}" for e in error.errors()[:5])
        return Refusal(422, "invalid_request", "; ".join(faults))
    for kind, status, code in _KINDS:
        if isinstance(error, kind):
            return Refusal(status, code, str(error))
    return Refusal(500, "internal_error", "a fault in Funduscope; its log has the details")


async def answer(request: Request | None, error: Exception) -> JSONResponse:
    refusal = _refusal(error)
    body = Error(code=refusal.code, message=refusal.detail)
    return JSONResponse(body.model_dump(), refusal.status_code, refusal.headers)
