"""Tokens for programs. Each acts as one account, and only its hash is kept."""

import secrets
from dataclasses import dataclass

from funduscope.clinic import audit
from funduscope.clinic.accounts.logins import Account, list_accounts
from funduscope.clinic.accounts.roles import Right, require
from funduscope.errors import AccessError, RecordsError
from funduscope.locale import _
from funduscope.records.patient import id_key, plain_line
from funduscope.records.visit import now
from funduscope.store import Store
from funduscope.system.storage import sha256


@dataclass(frozen=True)
class Token:
    id: str
    login: str
    name: str  # what it is for
    issued: str


def issue(store: Store, login: str, name: str, actor: str) -> str:
    secret, token_id = f"fsc_{secrets.token_urlsafe(32)}", secrets.token_hex(4)
    with store.writing() as db:
        require(db, actor, Right.ADMINISTER)
        query = "SELECT id FROM accounts WHERE key = ?"
        if (account := db.execute(query, (id_key(login),)).fetchone()) is None:
            raise RecordsError(_("{login}: no such account").format(login=login))
        row = (token_id, account[0], plain_line(name), now().isoformat(), _hashed(secret))
        db.execute("INSERT INTO tokens VALUES (?, ?, ?, ?, ?)", row)
        audit.append(db, actor, audit.Action.CHANGED, f"account:{account[0]} got token {token_id}")
    return secret


def revoke(store: Store, token_id: str, actor: str) -> None:
    with store.writing() as db:
        require(db, actor, Right.ADMINISTER)
        query = "SELECT account FROM tokens WHERE id = ?"
        if (account := db.execute(query, (token_id,)).fetchone()) is None:
            raise RecordsError(_("{id}: no such token").format(id=token_id))
        db.execute("DELETE FROM tokens WHERE id = ?", (token_id,))
        audit.append(db, actor, audit.Action.CHANGED, f"account:{account[0]} lost token {token_id}")


def list_tokens(store: Store) -> list[Token]:
    with store.reading() as db:
        rows = db.execute(
            """SELECT tokens.id, login, tokens.name, issued FROM tokens
            JOIN accounts ON accounts.id = account ORDER BY tokens.rowid"""
        )
        return [Token(*row) for row in rows]


def holder(store: Store, secret: str) -> Account:
    with store.reading() as db:
        row = db.execute("SELECT account FROM tokens WHERE hash = ?", (_hashed(secret),)).fetchone()
    for account in list_accounts(store) if row else ():
        if account.id == row[0] and account.active:
            return account
    raise AccessError(_("this token is unknown or revoked, or its account is disabled"))


def _hashed(secret: str) -> str:
    """It has 256 random bits, so a fast hash is enough."""
    return sha256(secret.encode(errors="replace"))
