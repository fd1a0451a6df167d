"""The addresses of other systems, checked as they are entered."""

import ipaddress
import re
from typing import Annotated, NamedTuple
from urllib.parse import urlsplit

from pydantic import AfterValidator

from funduscope.locale import _

LOOPBACK = "127.0.0.1"
_TITLE = r"[ -\[\]-~]{1,16}"  # DICOM's: printable ASCII without a backslash


class Peer(NamedTuple):
    title: str
    host: str
    port: int


def is_loopback(host: str) -> bool:
    return host == "localhost" or re.fullmatch(r"127(\.\d{1,3}){3}|::1", host) is not None


def peer(text: str) -> Peer:
    found = re.fullmatch(rf"({_TITLE})@([\w.-]+):(\d{{1,5}})", text, re.ASCII)
    if not found or not found[1].strip() or not 0 < int(found[3]) < 2**16:
        raise ValueError(_("write it as AET@HOST:PORT, as in PACS@10.0.0.5:104"))
    return Peer(found[1].strip(), found[2], int(found[3]))


def _peer(text: str) -> str:
    return text if not text or peer(text) else ""


def _title(text: str) -> str:
    if not re.fullmatch(_TITLE, text):
        raise ValueError(_("give 1 to 16 plain letters or digits"))
    return text


def _address(text: str) -> str:
    try:
        return str(ipaddress.IPv4Address(LOOPBACK if text == "localhost" else text))
    except ValueError as error:
        raise ValueError(_("give an IPv4 address, as in 10.0.0.7")) from error


def _sender(text: str) -> str:
    title, at, host = text.rpartition("@")
    if not at:
        raise ValueError(_("write each as AET@ADDRESS, as in CAMERA@10.0.0.7"))
    return f"{_title(title.strip())}@{_address(host)}"


def _url(text: str) -> str:
    parts = urlsplit(text)
    whole = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    if text and (not whole or "@" in parts.netloc or parts.fragment or re.search(r"\s", text)):
        raise ValueError(_("give an http or https address with no password in it"))
    return text


def _uri(text: str) -> str:
    if text and not re.fullmatch(r"[a-z][a-z\d+.-]*:\S+", text, re.IGNORECASE):
        raise ValueError(_("give a URI, as in https://hospital.example/mrn or urn:oid:1.2.3"))
    return text


def _character_set(text: str) -> str:
    if text:
        from pydicom.charset import python_encoding  # pydicom is slow to import

        if not set(text.split("\\")) <= python_encoding.keys():
            raise ValueError(_("give DICOM's name for it, as in ISO_IR 192 for UTF-8"))
    return text


CharacterSet = Annotated[str, AfterValidator(_character_set)]
Title = Annotated[str, AfterValidator(_title)]
Address = Annotated[str, AfterValidator(_address)]
Sender = Annotated[str, AfterValidator(_sender)]
PeerAddress = Annotated[str, AfterValidator(_peer)]  # this and the next two may be empty
Url = Annotated[str, AfterValidator(_url)]
Uri = Annotated[str, AfterValidator(_uri)]
