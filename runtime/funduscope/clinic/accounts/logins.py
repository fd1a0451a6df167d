"""Staff accounts, and their passwords."""

import math
import sqlite3
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache

from argon2 import PasswordHasher
from argon2.exceptions import InvalidHashError, VerificationError

from funduscope.clinic import audit
from funduscope.clinic.accounts.roles import RIGHTS, Right, Role, require
from funduscope.clinic.audit import Action
from funduscope.errors import RecordsError, StaleError, UnwritableError
from funduscope.locale import _
from funduscope.records.patient import id_key, plain_line
from funduscope.records.visit import new_id
from funduscope.store import Store
from funduscope.system.storage import sha256

MIN_PASSWORD_LENGTH = 10
_FREE_TRIES = 3  # after these, each failure doubles the wait
_FIRST_WAIT, _LONGEST_WAIT, _FORGOTTEN_AFTER = 5, 900, 86_400  # seconds

# Hashes with shorter salts are also in backups from before encryption, where they would open the
# records' key. So a login replaces them.
_hasher = PasswordHasher(salt_len=24)


@dataclass(frozen=True)
class Account:
    id: str
    login: str
    name: str
    role: Role
    password_hash: str = field(repr=False)
    active: bool

    def may(self, right: Right) -> bool:
        return self.active and right in RIGHTS[self.role]


def list_accounts(store: Store) -> list[Account]:
    with store.reading() as db:
        return [_account(row) for row in db.execute("SELECT * FROM accounts ORDER BY key")]


def add_account(store: Store, login: str, name: str, role: Role, password: str, actor: str) -> None:
    login, name, opaque = plain_line(login), plain_line(name), new_id()
    if not 0 < len(login) <= 64 or len(name) > 100:
        raise RecordsError(_("a login needs 1 to 64 characters, and a name at most 100"))
    hashed = _hash(password)
    with store.writing() as db:
        require(db, actor, Right.ADMINISTER)
        if _find(db, login):
            raise RecordsError(_("{login}: this login is taken").format(login=login))
        row = (opaque, id_key(login), login, name or login, role, hashed)
        db.execute("INSERT INTO accounts VALUES (?, ?, ?, ?, ?, ?, 1)", row)
        _keep_an_admin(db, _("the first account must be an admin"))
        audit.append(db, actor, Action.CHANGED, f"account:{opaque} added as {role}")
    store.share_key()


def change_account(
    store: Store,
    login: str,
    actor: str,
    password: str | None = None,
    role: Role | None = None,
    active: bool | None = None,
    name: str | None = None,
    seen: Account | None = None,
) -> None:
    """Accounts are disabled and never deleted, so that the audit log keeps its names."""
    hashed = None if password is None else _hash(password)
    if name is not None and not 0 < len(name := plain_line(name)) <= 100:
        raise RecordsError(_("a name needs 1 to 100 characters"))
    with store.writing() as db:
        require(db, actor, Right.ADMINISTER)
        if (account := _find(db, login)) is None:
            raise RecordsError(_("{login}: no such account").format(login=login))
        if seen and seen != account:
            raise StaleError(_("someone else has just changed this account, so nothing was saved"))
        db.execute(
            """UPDATE accounts SET password_hash = coalesce(?, password_hash),
            role = coalesce(?, role), active = coalesce(?, active), name = coalesce(?, name)
            WHERE id = ?""",
            (hashed, role, active, name, account.id),
        )
        _keep_an_admin(
            db, _("{login}: this is the last admin; add another first").format(login=login)
        )
        if hashed:
            db.execute("DELETE FROM failed_logins WHERE key = ?", (_tried(login),))
        changes = {
            "password": hashed,
            f"role from {account.role} to {role}": role not in (None, account.role),
            "enabled" if active else "disabled": active not in (None, account.active),
            f"name from '{account.name}' to '{name}'": name not in (None, account.name),
        }
        said = "; ".join(what for what, changed in changes.items() if changed)
        audit.append(db, actor, Action.CHANGED, f"account:{account.id} {said}".strip())
    store.share_key()


def change_own_password(store: Store, login: str, old: str, new: str) -> Account:
    """A wrong `old` one counts as a failed login."""
    hashed, account = _hash(new), _authenticate(store, login, old)
    with store.writing() as db:
        db.execute("UPDATE accounts SET password_hash = ? WHERE id = ?", (hashed, account.id))
        audit.append(db, account.id, Action.CHANGED, f"account:{account.id} password")
    store.share_key()
    return replace(account, password_hash=hashed)


def log_in(store: Store, login: str, password: str) -> Account:
    account = store.even_if_full(lambda: _authenticate(store, login, password))
    store.even_if_full(
        lambda: audit.note(store, account.id, Action.LOGGED_IN, f"account:{account.id}")
    )
    if _hasher.check_needs_rehash(account.password_hash):
        with suppress(UnwritableError):
            return _hashed_afresh(store, account, password)
    return account


def _hashed_afresh(store: Store, account: Account, password: str) -> Account:
    hashed = _hasher.hash(password.encode(errors="replace"))
    with store.writing() as db:
        query = "UPDATE accounts SET password_hash = ? WHERE password_hash = ?"
        db.execute(query, (hashed, account.password_hash))
    store.share_key()
    return replace(account, password_hash=hashed)


def _authenticate(store: Store, login: str, password: str) -> Account:
    """An unknown login fails like a wrong password: with the same words, delay and slowing."""
    key = _tried(login)
    with store.writing() as db:
        moment = time.time()
        db.execute("DELETE FROM failed_logins WHERE latest < ?", (moment - _FORGOTTEN_AFTER,))
        row = db.execute("SELECT count, latest FROM failed_logins WHERE key = ?", (key,)).fetchone()
        count, latest = row or (0, 0)
        wait = min(_LONGEST_WAIT, _FIRST_WAIT * 2 ** (count - _FREE_TRIES))
        if count >= _FREE_TRIES and 0 <= moment - latest < wait:
            left = math.ceil(latest + wait - moment)
            raise RecordsError(
                _("too many failed attempts; try again in {left} seconds").format(left=left)
            )
        # Counted before the slow check, so that many tabs cannot guess at once.
        db.execute("REPLACE INTO failed_logins VALUES (?, ?, ?)", (key, count + 1, moment))
        account = _find(db, login)
    matches = _matches(account.password_hash if account else _decoy_hash(), password)
    with store.writing() as db:
        if account and account.active and matches:
            db.execute("DELETE FROM failed_logins WHERE key = ?", (key,))
            return account
        audit.append(
            db, audit.KIOSK, Action.LOGIN_FAILED, f"account:{account.id if account else 'unknown'}"
        )
    raise RecordsError(_("the login or the password is wrong"))


def _hash(password: str) -> str:
    if len(password) < MIN_PASSWORD_LENGTH:
        raise RecordsError(
            _("a password needs at least {limit} characters").format(limit=MIN_PASSWORD_LENGTH)
        )
    return _hasher.hash(password.encode(errors="replace"))


def _matches(password_hash: str, password: str) -> bool:
    try:
        return _hasher.verify(password_hash, password.encode(errors="replace"))
    except (VerificationError, InvalidHashError):
        return False


@cache
def _decoy_hash() -> str:
    return _hasher.hash(new_id())


def _tried(login: str) -> str:
    return sha256(id_key(login).encode())


def _find(db: sqlite3.Connection, login: str) -> Account | None:
    row = db.execute("SELECT * FROM accounts WHERE key = ?", (id_key(login),)).fetchone()
    return _account(row) if row else None


def _account(row: sqlite3.Row) -> Account:
    return Account(
        row["id"],
        row["login"],
        row["name"],
        Role(row["role"]),
        row["password_hash"],
        bool(row["active"]),
    )


def _keep_an_admin(db: sqlite3.Connection, complaint: str) -> None:
    if not db.execute("SELECT 1 FROM accounts WHERE active AND role = ?", (Role.ADMIN,)).fetchone():
        raise RecordsError(complaint)
