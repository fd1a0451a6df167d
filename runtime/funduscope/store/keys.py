"""The records' key, and the three ways to it: this login's key store, a password, or paper.

The key is an age identity, and printed, it is the recovery key. `keys.json` names it, and holds a
copy for each admin, encrypted under the Argon2id hash of their password. The hashes themselves are
kept only in the encrypted database.
"""

import base64
import hmac
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal, Self

import platformdirs
import pyrage
from argon2 import PasswordHasher, extract_parameters
from argon2.exceptions import Argon2Error
from cryptography.fernet import Fernet, InvalidToken
from pydantic import BaseModel

from funduscope.errors import DamagedError, KeyNeededError, RecordsError
from funduscope.store.disk import make_private_folder, sync_folder
from funduscope.system.storage import write_atomically

KEYS = "keys.json"
VARIABLE = "FUNDUSCOPE_RECOVERY_KEY"
_SERVICE = "Funduscope records"
_PREFIX = "AGE-SECRET-KEY-1"
_MISREAD = str.maketrans("OI1B", "0LL8")  # the first four are never in a key


@dataclass(frozen=True)
class Key:
    text: str = field(repr=False)

    @classmethod
    def new(cls) -> Self:
        return cls(str(pyrage.x25519.Identity.generate()))

    @classmethod
    def typed(cls, text: str) -> Self | None:
        """As it is copied from paper. None if its checksum fails."""
        signs = re.sub(r"[^0-9A-Z]", "", text.upper())
        with suppress(pyrage.IdentityError):
            whole = _PREFIX + signs[-58:].translate(_MISREAD)
            return cls(str(pyrage.x25519.Identity.from_str(whole)))
        return None

    @cached_property
    def _identity(self) -> "pyrage.x25519.Identity":
        return pyrage.x25519.Identity.from_str(self.text)

    @property
    def name(self) -> str:
        """Its public half."""
        return str(self._identity.to_public())

    @property
    def for_database(self) -> str:
        return f"x'{_derived(self.text, 'database').hex()}'"

    def encrypt(self, data: bytes) -> bytes:
        return encrypt_for(self.name, data)

    def decrypt(self, data: bytes) -> bytes:
        try:
            return bytes(pyrage.decrypt(data, [self._identity]))
        except (pyrage.DecryptError, OSError) as error:
            raise DamagedError(str(error)) from error


def encrypt_for(recipient: str, data: bytes) -> bytes:
    """The recipient is a key's `name`."""
    return bytes(pyrage.encrypt(data, [pyrage.x25519.Recipient.from_str(recipient)]))


def is_recipient(text: str) -> bool:
    with suppress(pyrage.RecipientError):
        return bool(pyrage.x25519.Recipient.from_str(text))
    return False


class KeyFile(BaseModel):
    format: Literal[1] = 1
    name: str
    copies: dict[str, str] = {}  # a Fernet token, by a password hash with its result blanked

    @classmethod
    def parse(cls, data: bytes) -> Self | None:
        with suppress(ValueError):
            return cls.model_validate_json(data)
        return None

    @classmethod
    def of(cls, folder: Path) -> Self | None:
        """None if it is lost or damaged, which the recovery key mends."""
        with suppress(FileNotFoundError):
            return cls.parse((folder / KEYS).read_bytes())
        return None

    def opened_by(self, password: str) -> Key | None:
        for blanked, token in self.copies.items():
            with suppress(InvalidToken, Argon2Error, ValueError):
                hasher = PasswordHasher.from_parameters(extract_parameters(blanked))
                salt = base64.b64decode(blanked.split("$")[-2] + "==")
                hashed = hasher.hash(password.encode(errors="replace"), salt=salt)
                return Key(_wrapper(hashed).decrypt(token).decode())
        return None


def write_key_file(folder: Path, key: Key, password_hashes: Iterable[str] = ()) -> None:
    """So that these passwords, and no others, open the key. It writes only what has changed."""
    hashes, now = {_blanked(each): each for each in password_hashes}, KeyFile.of(folder)
    if now is None or (now.name, now.copies.keys()) != (key.name, hashes.keys()):
        copies = {b: _wrapper(h).encrypt(key.text.encode()).decode() for b, h in hashes.items()}
        content = KeyFile(name=key.name, copies=copies).model_dump_json(indent=2)
        write_atomically(folder / KEYS, content.encode(), private=True)
        sync_folder(folder)


def find_key(file: KeyFile | None, secret: str | None, subject: Path) -> Key:
    """The one that this login holds, unless a recovery key or an admin's password is given."""
    if secret is None and file and (key := held(file.name)):
        return key
    if not (secret := os.environ.get(VARIABLE) if secret is None else secret):
        raise KeyNeededError(subject)
    key = Key.typed(secret) or (file.opened_by(secret) if file else None)
    if key is None or (file and key.name != file.name):
        raise wrong_key(subject)
    return key


def wrong_key(subject: Path) -> RecordsError:
    return RecordsError(f"{subject}: that is neither its recovery key nor an admin's password")


def held(name: str) -> Key | None:
    with suppress(OSError):
        return Key.typed(_own_file(name).read_text("ascii"))
    import keyring  # slow to import

    with suppress(Exception):  # there may be none, and each kind fails in its own way
        return Key.typed(keyring.get_password(_SERVICE, name) or "")
    return None


def hold(key: Key) -> None:
    """In the system's key store, or where there is none, in a file away from the records."""
    if held(key.name) != key:
        import keyring

        with suppress(Exception):
            keyring.set_password(_SERVICE, key.name, key.text)
    if held(key.name) != key:
        make_private_folder((file := _own_file(key.name)).parent)
        write_atomically(file, f"{key.text}\n".encode(), private=True)
        sync_folder(file.parent)


def forget(key: Key) -> None:
    import keyring

    _own_file(key.name).unlink(missing_ok=True)
    with suppress(Exception):
        keyring.delete_password(_SERVICE, key.name)


def _own_file(name: str) -> Path:
    """Not in `funduscope`, which on Windows and macOS is the records' own folder."""
    return platformdirs.user_config_path("funduscope-keys", False) / f"{Path(name).name}.txt"


def _blanked(password_hash: str) -> str:
    settings, _, result = password_hash.rpartition("$")
    return f"{settings}${'A' * len(result)}"


def _wrapper(password_hash: str) -> Fernet:
    return Fernet(base64.urlsafe_b64encode(_derived(password_hash, "key copy")))


def _derived(secret: str, use: str) -> bytes:
    return hmac.digest(secret.encode(), f"Funduscope {use}".encode(), "sha256")
