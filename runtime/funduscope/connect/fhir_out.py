"""Post a visit to a FHIR server."""

import json
import re
import ssl
import time
from contextlib import suppress
from http import HTTPStatus
from typing import Any
from urllib.parse import quote_plus

import httpx

from funduscope.clinic.exports import report_of
from funduscope.connect.tls import client_context
from funduscope.errors import PeerError, RefusedError, UnreachableError, one_line
from funduscope.locale import _
from funduscope.records import archive
from funduscope.records.connections import Connections, identifier_system
from funduscope.records.patient import plain_line
from funduscope.records.store import Store
from funduscope.records.visit import Visit
from funduscope.reports.fhir import Json, fhir_transaction

_FHIR_JSON = "application/fhir+json"
_TIMEOUT = httpx.Timeout(60, connect=10)
_MARGIN = 30  # seconds before its end at which an access token is renewed
_FEW = 8  # entries; Medplum takes no more in a transaction that has conditions


class _RejectedError(RefusedError):
    """For what was sent, which may only be too much at once."""


_KINDS = {
    **dict.fromkeys((408, 409, 425, 500, 507), PeerError),
    **dict.fromkeys((429, 502, 503, 504), UnreachableError),
    **dict.fromkeys((400, 413), _RejectedError),
}


class FhirServer:
    """It follows no redirect and uses no proxy: it talks only to the addresses given to it."""

    def __init__(self, connections: Connections) -> None:
        self._settings, self._base = connections, connections.fhir_server.rstrip("/")
        self._token, self._expires = connections.fhir_token.get_secret_value(), 0.0

    def send(self, store: Store, visit: Visit) -> None:
        clinic, system = (
            archive.clinic_of(store, visit.id),
            identifier_system(store, self._settings),
        )
        bundle = fhir_transaction(visit, clinic, report_of(store, visit), system)
        try:
            self._post(bundle, bundle["entry"])
        except _RejectedError:
            self._post_in_parts(bundle)

    def _post_in_parts(self, bundle: Json) -> None:
        """Each part refers to what the earlier ones made. The report is last, so never partial."""
        known: dict[str, str] = {}

        def resolved(part: Json) -> Json:
            return part | (
                {"reference": known[to]} if (to := part.get("reference")) in known else {}
            )

        entries = bundle["entry"]
        for start in range(0, len(entries), _FEW):
            part = json.loads(json.dumps(entries[start : start + _FEW]), object_hook=resolved)
            for entry, location in zip(part, self._post(bundle, part), strict=True):
                if not (made := re.search(r"([A-Z]\w+/[\w.-]+)(/_history/.*)?$", location)):
                    raise self._no_fhir()
                known[entry["fullUrl"]] = made[1]

    def _post(self, bundle: Json, entries: list[Json]) -> list[str]:
        """Where the server has put each."""
        answer = self._call("POST", self._base, json.dumps(bundle | {"entry": entries}).encode())
        responses = [entry.get("response") or {} for entry in answer.get("entry") or []]
        if answer.get("resourceType") != "Bundle":
            raise self._no_fhir()
        # A server that treats it as a batch answers 200 even if a part has failed.
        for response in responses:
            if not (status := str(response.get("status", "200"))[:3]).startswith("2"):
                raise self._failure(self._base, int(status), response.get("outcome"))
        return [str(response.get("location", "")) for response in responses]

    def check(self) -> None:
        """That it is a FHIR server, and that it accepts our credentials."""
        answer = self._call("GET", f"{self._base}/Patient?identifier=funduscope-test&_count=1")
        if answer.get("resourceType") != "Bundle":
            raise self._no_fhir()

    def _call(self, method: str, url: str, body: bytes | None = None) -> Json:
        def attempt() -> httpx.Response:
            headers = {"Accept": _FHIR_JSON, "Content-Type": _FHIR_JSON}
            headers |= {"Authorization": f"Bearer {self._token}"} if self._token else {}
            return self._request(method, url, content=body, headers=headers)

        oauth = bool(self._settings.token_url)
        if fresh := oauth and time.monotonic() >= self._expires:
            self._log_in()
        response = attempt()
        if response.status_code == HTTPStatus.UNAUTHORIZED and oauth and not fresh:
            self._log_in()
            response = attempt()
        if not response.is_success:
            raise self._failure(self._base, response.status_code, _json(response))
        return _json(response)

    def _log_in(self) -> None:
        settings = self._settings
        form = {"grant_type": "client_credentials"}
        form |= {"scope": settings.scope} if settings.scope else {}
        client = (settings.client_id, settings.client_secret.get_secret_value())
        auth = (quote_plus(client[0]), quote_plus(client[1]))  # as RFC 6749 has it
        response = self._request("POST", settings.token_url, data=form, auth=auth)
        if response.status_code in (400, 401):  # some servers read them only from the form
            form |= {"client_id": client[0], "client_secret": client[1]}
            response = self._request("POST", settings.token_url, data=form)
        answer = _json(response)
        if not (response.is_success and isinstance(answer.get("access_token"), str)):
            raise self._failure(settings.token_url, response.status_code, answer)
        self._token = answer["access_token"]
        self._expires = time.monotonic() + float(answer.get("expires_in") or 300) - _MARGIN

    def _request(self, method: str, url: str, **options: Any) -> httpx.Response:
        verify = client_context(self._settings) if url.lower().startswith("https") else False
        try:
            with httpx.Client(verify=verify, timeout=_TIMEOUT, trust_env=False) as client:
                return client.request(method, url, **options)
        except (httpx.HTTPError, ssl.SSLError) as error:
            cause = f"{url.partition('?')[0]}: {one_line(error)}"
            raise UnreachableError(self._without_secrets(cause)) from None

    def _failure(self, url: str, status: int, answer: Json | None) -> PeerError:
        said = [str((answer or {}).get(key) or "") for key in ("error", "error_description")]
        with suppress(AttributeError, TypeError):
            for issue in (answer or {}).get("issue", [])[:3]:
                said.append(str(issue.get("details", {}).get("text") or issue.get("diagnostics")))
        detail = self._without_secrets(plain_line("; ".join(filter(None, said))))[:300]
        cause = _("{url}: it answered {status}").format(url=url.partition("?")[0], status=status)
        return _KINDS.get(status, RefusedError)(f"{cause}: {detail}".rstrip(": "))

    def _no_fhir(self) -> RefusedError:
        return RefusedError(_("{url}: its answer is not a FHIR server's").format(url=self._base))

    def _without_secrets(self, text: str) -> str:
        """A server's complaint may quote what we sent."""
        for secret in filter(None, (self._token, self._settings.client_secret.get_secret_value())):
            text = text.replace(secret, "***").replace(quote_plus(secret), "***")
        return text


def _json(response: httpx.Response) -> Json:
    with suppress(ValueError):
        if isinstance(answer := response.json(), dict):
            return answer
    return {}
