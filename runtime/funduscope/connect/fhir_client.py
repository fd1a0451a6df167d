"""Call a FHIR server, with a token or through OAuth, and say what it answered."""

import email.utils
import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from pathlib import Path
from typing import Any
from urllib.parse import quote, quote_plus

import httpx2
from authlib.integrations.httpx_client import OAuth2Client, OAuthError
from authlib.oauth2.rfc7523 import PrivateKeyJWT
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from joserfc.jwk import import_key

from funduscope.clinic.settings.connections import Connections
from funduscope.connect.tls import client_context, connection_error
from funduscope.errors import PeerError, RefusedError, UnreachableError, one_line
from funduscope.locale import _
from funduscope.records.patient import plain_line
from funduscope.reports.fhir import Json

_FHIR_JSON = "application/fhir+json"
_TIMEOUT = httpx2.Timeout(60, connect=10)  # for each step, so that a slow upload may take longer
_MARGIN = 30  # seconds before its end at which an access token is renewed
_ASSERTION_LASTS = 240  # seconds; SMART allows five minutes
_SEVERITIES = ("fatal", "error", "warning", "information")


class RejectedError(RefusedError):
    """For what was sent, which may only be too much at once."""


_KINDS = {
    **dict.fromkeys((408, 409, 425, 500, 507), PeerError),
    **dict.fromkeys((429, 502, 503, 504), UnreachableError),
}


class FhirClient:
    """It follows no redirect and uses no proxy: it talks only to the addresses given to it."""

    def __init__(self, connections: Connections) -> None:
        self._settings, self.base = connections, connections.fhir_server.rstrip("/")
        self._token, self._expires = connections.fhir_token.get_secret_value(), 0.0

    def bundle(self, path: str = "", posted: Json | None = None) -> Json:
        """The answer to a search, or to what is posted."""
        url = f"{self.base}/{path}" if path else self.base

        def attempt() -> httpx2.Response:
            headers = {"Accept": _FHIR_JSON, "Content-Type": _FHIR_JSON}
            headers |= {"Authorization": f"Bearer {self._token}"} if self._token else {}
            with self._reaching(url) as options, httpx2.Client(**options) as client:
                return client.request(
                    "POST" if posted else "GET", url, json=posted, headers=headers
                )

        oauth = bool(self._settings.token_url)
        if fresh := oauth and time.monotonic() >= self._expires:
            self._log_in()
        response = attempt()
        if response.status_code == HTTPStatus.UNAUTHORIZED and oauth and not fresh:
            self._log_in()
            response = attempt()
        if not response.is_success:
            error = self._refusal(self.base, response)
            raise RejectedError(str(error)) if response.status_code in (400, 413) else error
        if (answer := _json(response)).get("resourceType") != "Bundle":
            raise self.no_fhir()
        return answer

    def _log_in(self) -> None:
        settings = self._settings
        secret: object = settings.client_secret.get_secret_value()
        # Some servers read a secret only from the form.
        methods: list[Any] = ["client_secret_basic", "client_secret_post"]
        if settings.client_key:
            secret, method = _signer(settings.client_key, settings.key_id, settings.token_url)
            methods = [method]
        answers: list[httpx2.Response] = []
        for method in methods:
            with (
                self._reaching(settings.token_url) as options,
                OAuth2Client(
                    settings.client_id,
                    secret,
                    method,
                    scope=settings.scope or None,
                    event_hooks={"response": [answers.append]},
                    **options,
                ) as client,
                suppress(OAuthError, ValueError, TypeError, httpx2.HTTPStatusError),  # said below
            ):
                token = client.fetch_token(settings.token_url, grant_type="client_credentials")
                if answers[-1].is_success and isinstance(token.get("access_token"), str):
                    lasts = float(token.get("expires_in") or 300)
                    self._token, self._expires = (
                        token["access_token"],
                        time.monotonic() + lasts - _MARGIN,
                    )
                    return
            if answers[-1].status_code not in (400, 401):
                break
        raise self._refusal(settings.token_url, answers[-1])

    @contextmanager
    def _reaching(self, url: str) -> Iterator[dict[str, Any]]:
        verify = client_context(self._settings) if url.lower().startswith("https") else False
        try:
            yield {"verify": verify, "timeout": _TIMEOUT, "trust_env": False}
        except (httpx2.HTTPError, httpx2.InvalidURL, ssl.SSLError, UnicodeError) as error:
            explained = connection_error(url.partition("?")[0], error)
            raise type(explained)(self._without_secrets(str(explained))) from None

    def _refusal(self, url: str, response: httpx2.Response) -> PeerError:
        error = self.failure(url, response.status_code, _json(response))
        error.retry_after = _seconds(response.headers.get("Retry-After", ""))
        return error

    def failure(self, url: str, status: int, answer: Json | None) -> PeerError:
        said = [str((answer or {}).get(key) or "") for key in ("error", "error_description")]
        with suppress(AttributeError, TypeError, LookupError):
            said += map(_issue_text, sorted((answer or {}).get("issue", []), key=_gravity)[:3])
        detail = self._without_secrets(plain_line("; ".join(filter(None, said))))[:300]
        cause = _("{url}: it answered {status}").format(url=url.partition("?")[0], status=status)
        return _KINDS.get(status, RefusedError)(f"{cause}: {detail}".rstrip(": "))

    def no_fhir(self) -> RefusedError:
        return RefusedError(_("{url}: its answer is not a FHIR server's").format(url=self.base))

    def _without_secrets(self, text: str) -> str:
        """A server's complaint may quote what we sent."""
        for secret in filter(None, (self._token, self._settings.client_secret.get_secret_value())):
            for form in (secret, quote_plus(secret), quote(secret, safe="")):
                text = text.replace(form, "***")
        return text


def _signer(file: Path, key_id: str, token_url: str) -> tuple[object, PrivateKeyJWT]:
    """SMART Backend Services signs with RS384 or ES384. The default ID is the thumbprint."""
    try:
        key = load_pem_private_key(data := file.read_bytes(), None)
    except OSError as error:
        raise RefusedError(f"{file}: {one_line(error)}") from error
    except (ValueError, TypeError):
        key = None
    curved = isinstance(key, ec.EllipticCurvePrivateKey) and isinstance(key.curve, ec.SECP384R1)
    if not (curved or isinstance(key, rsa.RSAPrivateKey)):
        cause = _("{file}: give an unencrypted RSA or P-384 private key in PEM form")
        raise RefusedError(cause.format(file=file))
    jwk = import_key(data, "EC") if curved else import_key(data, "RSA")
    headers, algorithm = {"kid": key_id or jwk.thumbprint()}, "ES384" if curved else "RS384"
    return jwk, PrivateKeyJWT(token_url, None, headers, algorithm, _ASSERTION_LASTS)


def _gravity(issue: Json) -> int:
    return _SEVERITIES.index(given) if (given := issue.get("severity")) in _SEVERITIES else 1


def _issue_text(issue: Json) -> str:
    details = issue.get("details") or {}
    coded = (each.get("display") or each.get("code") for each in details.get("coding") or ())
    return str(
        details.get("text")
        or issue.get("diagnostics")
        or next(coded, "")
        or issue.get("code")
        or ""
    )


def _seconds(retry_after: str) -> float:
    """It is a number of them, or a time."""
    if retry_after.strip().isdecimal():
        return float(retry_after)
    moment = email.utils.parsedate_tz(retry_after)
    return email.utils.mktime_tz(moment) - time.time() if moment else 0


def _json(response: httpx2.Response) -> Json:
    with suppress(ValueError):
        if isinstance(answer := response.json(), dict):
            return answer
    return {}
