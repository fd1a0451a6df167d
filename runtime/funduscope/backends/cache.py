"""Files derived for this machine. Each carries a checksum, as runtimes crash on damaged ones."""

import re
from pathlib import Path

from funduscope.errors import BackendError, one_line
from funduscope.system.storage import cache_dir, sha256, write_atomically

_MAGIC = b"funduscope-engine-1\n"  # then the content's SHA-256 in hex, then the content


def cached_path(kind: str, key: str, suffix: str) -> Path:
    return cache_dir() / kind / (re.sub(r"[^\w.]+", "-", key) + suffix)


def read_checked(path: Path) -> bytes | None:
    """None if it is missing or damaged."""
    try:
        with path.open("rb") as file:
            seal, content = file.read(len(_MAGIC) + 64), file.read()
    except OSError:
        return None
    return content if seal == _MAGIC + sha256(content).encode() else None


def write_checked(path: Path, content: bytes) -> None:
    store(path, _MAGIC + sha256(content).encode() + content)


def store(path: Path, data: bytes) -> None:
    try:
        write_atomically(path, data)
    except OSError as error:
        cause = f"{path}: {one_line(error)}; set FUNDUSCOPE_CACHE to a writable folder"
        raise BackendError(cause) from error
