"""Files and folders that are their owner's alone, and that survive a power cut."""

import os
import sys
from pathlib import Path

from funduscope.system.storage import make_private, sync


def open_private(path: str | Path, flags: int) -> int:
    """An opener for files that only their owner may read."""
    return os.open(path, flags, 0o600)


def write_private(path: Path, data: bytes) -> None:
    with open(path, "wb", opener=open_private) as file:
        file.write(data)
        file.flush()
        sync(file.fileno())


def make_private_folder(folder: Path) -> None:
    if not folder.is_dir():
        make_private_folder(folder.parent)
        make_private(folder)
        sync_folder(folder.parent)


def sync_folder(folder: Path) -> None:
    """Make a folder's new entries survive a power cut."""
    if sys.platform != "win32":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            sync(descriptor)
        finally:
            os.close(descriptor)
