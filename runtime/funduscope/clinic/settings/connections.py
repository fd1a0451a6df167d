"""Which other systems the clinic is joined to. They hold secrets, so only an admin reads them."""

import json
import sqlite3
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import ConfigDict, Field, SecretStr, ValidationError

from funduscope.clinic import audit
from funduscope.clinic.accounts.roles import Right, require
from funduscope.clinic.settings import addresses
from funduscope.clinic.settings.addresses import LOOPBACK, is_loopback
from funduscope.errors import RecordsError, StaleError
from funduscope.locale import N_, _
from funduscope.records.patient import Record
from funduscope.store import Store

Port = Annotated[int, Field(ge=1, le=65535)]

_SECRETS = {"fhir_token": "fhir_server", "client_secret": "token_url"}  # and where each is sent


class Connections(Record):
    """Each service is off until it has a port or an address."""

    model_config = ConfigDict(str_strip_whitespace=True, hide_input_in_errors=True)

    address: addresses.Address = LOOPBACK  # on which both ports listen
    http_port: Port | None = None
    dicom_port: Port | None = None
    ae_title: addresses.Title = "FUNDUSCOPE"
    senders: tuple[addresses.Sender, ...] = ()
    call_back: tuple[addresses.PeerAddress, ...] = ()  # where cameras await storage commitment
    quiet_seconds: Annotated[float, Field(gt=0, le=3600)] = 30
    dicom_tls: bool = False
    tls_cert: Path | None = None
    tls_key: Path | None = None
    tls_ca: Path | None = None
    pacs: addresses.PeerAddress = ""
    worklist: addresses.PeerAddress = ""
    modalities: tuple[str, ...] = ("OP", "XC", "OPT", "OT")  # of the worklist; none means all
    worklist_charset: addresses.CharacterSet = ""  # for answers that name none
    peer_tls: bool = False
    fhir_server: addresses.Url = ""
    identifier_system: addresses.Uri = ""
    fhir_token: SecretStr = SecretStr("")
    token_url: addresses.Url = ""
    client_id: str = ""
    client_secret: SecretStr = SecretStr("")
    client_key: Path | None = None  # in place of the secret, as SMART Backend Services has it
    key_id: str = ""
    scope: str = ""
    send_unsigned: bool = True

    @property
    def any_on(self) -> bool:
        return any((self.http_port, self.dicom_port, self.pacs, self.worklist, self.fhir_server))

    def changed(self, **changes: Any) -> "Connections":
        """Checked as a whole. A secret stays behind when the host that it is sent to changes."""
        for secret, url in _SECRETS.items():
            if url in changes and _origin(changes[url]) != _origin(getattr(self, url)):
                changes.setdefault(secret, "")
        try:
            wanted = Connections.model_validate(dict(self) | changes)
        except ValidationError as error:
            fault = error.errors()[0]
            cause = fault["msg"].removeprefix("Value error, ")
            raise _refusal(str(fault["loc"][0]), cause[:1].lower() + cause[1:]) from None
        wanted._check()
        return wanted

    def _check(self) -> None:
        beyond = not is_loopback(self.address)
        if beyond and self.dicom_port and not self.senders:
            raise _refusal("senders", _("beyond this computer, list who may send"))
        secured = (beyond and self.http_port) or self.dicom_tls or self.tls_cert or self.tls_key
        if secured and not (self.tls_cert and self.tls_key):
            cause = _("DICOM over TLS, and HTTP beyond this computer, need one and its key")
            raise _refusal("tls_cert", cause)
        if self.http_port and self.http_port == self.dicom_port:
            raise _refusal("http_port", _("it must differ from the DICOM port"))
        if self.token_url and not (self.client_id and (self.client_secret or self.client_key)):
            raise _refusal("token_url", _("it needs a client ID, and a secret or a key"))
        if not all(" " < letter <= "~" for letter in self.fhir_token.get_secret_value()):
            raise _refusal("fhir_token", _("it has a space, or a sign that no token has"))
        for url in _SECRETS.values() if self.fhir_token or self.token_url else ():
            scheme, host, _port = _origin(getattr(self, url))
            if scheme == "http" and not is_loopback(host):
                raise _refusal(url, _("a secret is sent beyond this computer only over https"))


LABELS = {
    "address": N_("Address to listen on"),
    "http_port": N_("HTTP port"),
    "dicom_port": N_("DICOM port"),
    "ae_title": N_("Our DICOM name"),
    "senders": N_("Senders"),
    "quiet_seconds": N_("Seconds to wait for more of a study"),
    "dicom_tls": N_("Receive DICOM over TLS"),
    "tls_cert": N_("TLS certificate"),
    "tls_key": N_("TLS key"),
    "tls_ca": N_("Trusted certificates"),
    "pacs": N_("PACS"),
    "worklist": N_("Worklist"),
    "modalities": N_("Worklist modalities"),
    "worklist_charset": N_("Character set, if the worklist names none"),
    "call_back": N_("Cameras that await storage commitment"),
    "client_key": N_("OAuth private key"),
    "key_id": N_("OAuth key ID"),
    "peer_tls": N_("Reach the PACS and the worklist over TLS"),
    "fhir_server": N_("FHIR server"),
    "identifier_system": N_("Identifier system of patient IDs"),
    "fhir_token": N_("Bearer token"),
    "token_url": N_("OAuth token address"),
    "client_id": N_("OAuth client ID"),
    "client_secret": N_("OAuth client secret"),
    "scope": N_("OAuth scope"),
    "send_unsigned": N_("Send unsigned results, marked preliminary"),
}


def _refusal(name: str, cause: str) -> RecordsError:
    return RecordsError(f"{_(LABELS[name])}: {cause}")


def _origin(url: str) -> tuple[str, str, str]:
    try:
        parts = urlsplit(url.strip())
    except ValueError:  # checking the field says what is wrong
        return "", "", ""
    return parts.scheme, parts.hostname or "", parts.netloc


def load(store: Store) -> Connections:
    with store.reading() as db:
        return read(db)


def read(db: sqlite3.Connection) -> Connections:
    return Connections.model_validate_json(db.execute("SELECT record FROM site").fetchone()[0])


def identifier_system(store: Store, connections: Connections | None = None) -> str:
    """The clinic's, or else one that no other clinic's records have."""
    with store.reading() as db:
        own = db.execute("SELECT urn FROM site").fetchone()[0]
        return (connections or read(db)).identifier_system or str(own)


def change(
    store: Store, actor: str, seen: Connections | None = None, **changes: Any
) -> Connections:
    with store.writing() as db:
        require(db, actor, Right.ADMINISTER)
        before = read(db)
        if seen and seen != before:
            raise StaleError(
                _("someone else has just changed these settings, so yours were not saved")
            )
        after = before.changed(**changes)
        secrets = {name: getattr(after, name).get_secret_value() for name in _SECRETS}
        db.execute(
            "UPDATE site SET record = ?", (json.dumps(after.model_dump(mode="json") | secrets),)
        )
        # What was refused may pass now.
        db.execute(
            "UPDATE outbox SET refused = 0, tries = 0, faults = 0, next_try = 0 WHERE waiting"
        )
        said = (
            name.replace("_", " ") + ("" if name in _SECRETS else f" to '{_text(value)}'")
            for name, value in after
            if value != getattr(before, name)
        )
        audit.append(db, actor, audit.Action.CHANGED, f"connections {'; '.join(said)}".strip())
    return after


def _text(value: object) -> str:
    return ", ".join(value) if isinstance(value, tuple) else "" if value is None else str(value)
