"""A packet: a ZIP of a signed letter and its files, encrypted with age for one reader."""

import io
import zipfile
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from joserfc import jws
from joserfc.jwk import OKPKey
from pydantic import Field

from funduscope.clinic.programme.membership import Id, Identity, Peer
from funduscope.errors import DamagedError, RecordsError
from funduscope.locale import _
from funduscope.records.patient import Record
from funduscope.store.keys import encrypt_for
from funduscope.system.storage import sha256

MAX_BYTES = 400_000_000

Kind = Literal["visit", "counts", "grade", "settings"]
FileName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,80}$")]

_LETTER, _STATE = "letter.jws", "state.json"
_ALGORITHM = "Ed25519"


class PacketError(RecordsError):
    """A packet that is refused, and has changed nothing."""


class Stamp(Record):
    """One revision of one record."""

    kind: Kind
    key: Id | Literal[""]
    revision: Annotated[int, Field(ge=1, lt=2**62)]


class Letter(Record):
    format: Literal[1] = 1
    sender: Id
    reader: Id
    site: str  # tells apart two clinics that used one invitation
    stamp: Stamp | None = None  # of the record whose state it carries
    receipts: tuple[Stamp, ...] = ()
    checksums: dict[FileName, str] = Field(default_factory=dict)


def seal(own: Identity, peer: Peer, state: bytes, files: Mapping[str, bytes], **more: Any) -> bytes:
    files = {**files, _STATE: state}
    checksums = {name: sha256(data) for name, data in files.items()}
    letter = Letter(sender=own.id, reader=peer.id, checksums=checksums, **more).model_dump_json()
    signed = jws.serialize_compact({"alg": _ALGORITHM}, letter, own.signer, [_ALGORITHM])
    with zipfile.ZipFile(
        packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1
    ) as zipped:
        for name, data in {_LETTER: signed.encode(), **files}.items():
            zipped.writestr(name, data, zipfile.ZIP_STORED if name.endswith(".jpg") else None)
    return encrypt_for(peer.recipient, packed.getvalue())


def unseal(own: Identity, peer: Peer, packet: bytes) -> tuple[Letter, bytes, dict[str, bytes]]:
    """Its letter, the record's state and its files."""
    forged = _("it is not signed by {name}").format(name=peer.name)
    try:
        packed = own.decrypter.decrypt(packet)
    except DamagedError as error:
        raise PacketError(_("it is cut short or altered, or is somebody else's")) from error
    try:
        with zipfile.ZipFile(io.BytesIO(packed)) as zipped:
            if sum(each.file_size for each in zipped.infolist()) > MAX_BYTES:
                raise too_large()
            verifier = OKPKey.import_key(peer.verifier)
            signed = jws.deserialize_compact(zipped.read(_LETTER), verifier, [_ALGORITHM])
            letter = Letter.model_validate_json(signed.payload)
            files = {name: zipped.read(name) for name in letter.checksums}
    except PacketError:
        raise
    except Exception as error:  # made-up bytes raise nearly every type there is
        raise PacketError(forged) from error
    whole = {name: sha256(data) for name, data in files.items()} == letter.checksums
    if not whole or _STATE not in files or (letter.sender, letter.reader) != (peer.id, own.id):
        raise PacketError(forged)
    return letter, files.pop(_STATE), files


def too_large() -> PacketError:
    return PacketError(_("it is larger than {limit} MB").format(limit=MAX_BYTES // 10**6))
