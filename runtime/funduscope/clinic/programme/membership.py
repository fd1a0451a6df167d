"""Who belongs to the programme, and the keys by which they know each other."""

import sqlite3
from dataclasses import dataclass
from typing import Annotated, Literal

from joserfc.errors import JoseError
from joserfc.jwk import OKPKey
from pydantic import Field

from funduscope.clinic import audit
from funduscope.clinic.settings import read_settings
from funduscope.errors import RecordsError
from funduscope.locale import _
from funduscope.records.patient import Line, Record, id_key, plain_line
from funduscope.records.visit import new_id
from funduscope.store.keys import Key, is_recipient

Id = Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]
_LONGEST_NAME = 60


@dataclass(frozen=True)
class Identity:
    id: str
    decrypter: Key
    signer: OKPKey


@dataclass(frozen=True)
class Peer:
    id: str
    name: str
    is_centre: bool
    recipient: str
    verifier: str
    revoked: bool
    heard: float | None


class Invitation(Record):
    """The clinic's own private keys, and the centre's public ones."""

    funduscope_invitation: Literal[1] = 1
    clinic: Id
    clinic_name: Line
    decrypter: str
    signer: str
    centre: Id
    centre_name: Line
    recipient: str
    verifier: str


def identity(db: sqlite3.Connection) -> Identity | None:
    row = db.execute("SELECT id, decrypter, signer FROM identity").fetchone()
    return Identity(row[0], Key(row[1]), OKPKey.import_key(row[2])) if row else None


def peers(db: sqlite3.Connection) -> list[Peer]:
    query = (
        "SELECT id, name, is_centre, recipient, verifier, revoked, heard FROM peers ORDER BY name"
    )
    return [Peer(*row) for row in db.execute(query)]


def invite(db: sqlite3.Connection, name: str, actor: str) -> Invitation:
    """A clinic that was revoked may be invited again. It gets new keys, and keeps its visits."""
    if not 0 < len(name := plain_line(name)) <= _LONGEST_NAME or "/" in id_key(name):
        line = _("a clinic's name needs 1 to {limit} characters, and no slash")
        raise RecordsError(line.format(limit=_LONGEST_NAME))
    if any(each.is_centre for each in peers(db)):
        raise RecordsError(_("this clinic has joined a centre, so it cannot be one"))
    if (known := _named(db, name)) and not known.revoked:
        raise RecordsError(_("{name}: it is invited already; revoke it first").format(name=name))
    if (own := identity(db)) is None:
        own = _new_identity(new_id())
        _become(db, own)
    theirs = _new_identity(known.id if known else new_id())
    _add_peer(db, theirs.id, known.name if known else name, False, *_public(theirs))
    audit.append(db, actor, audit.Action.CHANGED, f"clinic:{theirs.id} invited")
    recipient, verifier = _public(own)
    return Invitation(
        clinic=theirs.id,
        clinic_name=name,
        decrypter=theirs.decrypter.text,
        signer=theirs.signer.as_pem(private=True).decode(),
        centre=own.id,
        centre_name=read_settings(db).clinic_name or _("The centre"),
        recipient=recipient,
        verifier=verifier,
    )


def join(db: sqlite3.Connection, name: str, data: bytes, actor: str) -> Invitation:
    """Every visit is then sent, the earlier ones too."""
    try:
        given = Invitation.model_validate_json(data.decode("utf-8-sig"))
        OKPKey.import_key(given.verifier)
        own = Identity(given.clinic, Key(given.decrypter), OKPKey.import_key(given.signer))
        if Key.typed(given.decrypter) is None or not is_recipient(given.recipient):
            raise ValueError(name)
    except (ValueError, JoseError) as error:
        raise RecordsError(
            _("{name}: it is no invitation, or is damaged").format(name=name)
        ) from error
    if any(not each.is_centre for each in peers(db)):
        raise RecordsError(_("this is a centre, so it cannot join one"))
    if (before := identity(db)) and before.id != own.id:
        db.execute("DELETE FROM peers")
    _become(db, own)
    _add_peer(db, given.centre, given.centre_name, True, given.recipient, given.verifier)
    db.execute(
        "INSERT OR IGNORE INTO outgoing (peer, kind, key) SELECT ?, 'visit', id FROM visits",
        (given.centre,),
    )
    audit.append(db, actor, audit.Action.CHANGED, f"centre:{given.centre} joined")
    return given


def revoke(db: sqlite3.Connection, name: str, actor: str) -> None:
    """Nothing more is taken from it or sent to it. Its visits stay."""
    if (peer := _named(db, name)) is None:
        raise RecordsError(_("{name}: no clinic has this name").format(name=name))
    db.execute("UPDATE peers SET revoked = 1 WHERE id = ?", (peer.id,))
    audit.append(db, actor, audit.Action.CHANGED, f"clinic:{peer.id} revoked")


def _named(db: sqlite3.Connection, name: str) -> Peer | None:
    clinics = (each for each in peers(db) if not each.is_centre)
    return next((each for each in clinics if id_key(each.name) == id_key(name)), None)


def _new_identity(own_id: str) -> Identity:
    return Identity(own_id, Key.new(), OKPKey.generate_key("Ed25519"))


def _public(own: Identity) -> tuple[str, str]:
    return own.decrypter.name, own.signer.as_pem(private=False).decode()


def _become(db: sqlite3.Connection, own: Identity) -> None:
    db.execute(
        "REPLACE INTO identity (rowid, id, decrypter, signer, revision) "
        "SELECT 1, ?, ?, ?, coalesce(max(revision), 0) FROM identity",
        (own.id, own.decrypter.text, own.signer.as_pem(private=True).decode()),
    )


def _add_peer(
    db: sqlite3.Connection, peer_id: str, name: str, is_centre: bool, recipient: str, verifier: str
) -> None:
    db.execute(
        """INSERT INTO peers (id, name, is_centre, recipient, verifier) VALUES (?, ?, ?, ?, ?)
        ON CONFLICT DO UPDATE SET name = excluded.name, recipient = excluded.recipient,
        verifier = excluded.verifier, site = NULL, revoked = 0""",
        (peer_id, name, is_centre, recipient, verifier),
    )
