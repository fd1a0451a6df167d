"""Where derived files live, and how files are written so that a crash never leaves half of one."""

import hashlib
import os
import shutil
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import platformdirs


def cache_dir() -> Path:
    """The folder for everything that can be derived again: engines and training crops."""
    override = os.environ.get("FUNDUSCOPE_CACHE")
    return Path(override) if override else platformdirs.user_cache_path("funduscope", False)


def make_private(folder: Path) -> None:
    """Make a folder for its owner alone. On Windows it takes its parent's permissions instead.

    There, mode 0o700 would shut out a second login, or the user after a run as administrator.
    """
    folder.mkdir(0o777 if sys.platform == "win32" else 0o700, exist_ok=True)


@contextmanager
def scratch_folder(parent: Path, prefix: str) -> Iterator[Path]:
    """Unlike `tempfile`'s, what is moved out of it keeps no owner-only permissions on Windows."""
    folder = parent / f"{prefix}{uuid.uuid4().hex[:8]}"
    make_private(folder)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def sync(descriptor: int) -> None:
    """Put it on the disk itself. On macOS, `fsync` leaves it in the drive's cache."""
    if sys.platform == "darwin":
        import fcntl

        with suppress(OSError):  # not every file system has it
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def write_atomically(path: Path, data: bytes, private: bool = False) -> None:
    """Replace `path` with `data` in one step: readers see the old file or the new one."""
    with atomic_file(path, private) as file:
        file.write(data)


@contextmanager
def atomic_file(path: Path, private: bool = False, partial_name: str = "") -> Iterator[BinaryIO]:
    """A file that replaces `path` once it is whole. Only its owner can read a private one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.parent / (partial_name or f".{uuid.uuid4().hex}.partial")
    try:
        partial.touch(0o600 if private else 0o666)
        with partial.open("wb") as file:
            yield file
            file.flush()
            sync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        partial.unlink(missing_ok=True)
