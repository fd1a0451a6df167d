"""What lies in a records folder, and where one may be.

records.sqlite      everything but saved pictures, in SQLCipher's format
keys.json           which key that has, and a copy of the key for each admin's password
visits/ab/abcd.../  one visit's original photographs and crops, in age's format; they never change
unsettled/abcd...   an empty mark for a visit whose files are being written or erased
encrypting          an empty mark, while photographs from before encryption are left
reserve             room that is given up when the disk is full
before-upgrade/     the database as it was before a migration, for a while
"""

import shutil
from pathlib import Path

import platformdirs

from funduscope.errors import RecordsError
from funduscope.system.network_shares import is_on_share

DATABASE = "records.sqlite"
ENCRYPTED = ".age"
ENCRYPTING = "encrypting"
LOCK = ".lock"
SNAPSHOT_PREFIX = ".backup-"
RESTORING_PREFIX = ".restore-"
BEFORE_UPGRADE = "before-upgrade"


def default_folder() -> Path:
    return platformdirs.user_data_path("funduscope", False)


def check_place(folder: Path) -> None:
    """Raise if records cannot safely be kept in this folder."""
    if is_on_share(folder):  # SQLite rests on file locks, which shares do not keep reliably
        raise RecordsError(
            f"{folder}: records on a network share can be corrupted; give --data-dir a folder on "
            "this computer, and copy any records there. Backups may go to a share"
        )


def remove_snapshots(folder: Path, upgrades_too: bool = True) -> None:
    """The database's copies: those that killed backups left, and those from before upgrades."""
    for scratch in folder.glob(f"{SNAPSHOT_PREFIX}*"):
        shutil.rmtree(scratch)
    if upgrades_too and (folder / BEFORE_UPGRADE).exists():
        shutil.rmtree(folder / BEFORE_UPGRADE)
