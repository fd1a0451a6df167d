"""Tell a folder on a network share from one on this computer's own disks."""

import sys
from pathlib import Path, PureWindowsPath

import psutil

# As Linux and macOS name them.
_REMOTE = {"afpfs", "afs", "ceph", "cifs", "davfs", "nfs", "nfs4", "smb3", "smbfs", "webdav"}
_REMOTE |= {"fuse.glusterfs", "fuse.gvfsd-fuse", "fuse.rclone", "fuse.s3fs", "fuse.sshfs"}


def is_on_share(folder: Path) -> bool:
    """The folder need not exist yet."""
    real = folder.resolve()  # on Windows, this also turns a mapped drive into its share
    if sys.platform == "win32":
        return names_share(real)
    holders = (m for m in psutil.disk_partitions(all=True) if real.is_relative_to(m.mountpoint))
    # Of two mounts in one place, the later hides the earlier.
    innermost = sorted(holders, key=lambda mount: len(mount.mountpoint))[-1:]
    return any(mount.fstype in _REMOTE for mount in innermost)


def names_share(path: PureWindowsPath | Path) -> bool:
    r"""\\server\share and \\?\UNC\server\share do; \\?\C: and \\.\C: are local."""
    drive = PureWindowsPath(path).drive.upper()
    return drive.startswith("\\\\") and (drive[2:4] not in ("?\\", ".\\") or drive[4:7] == "UNC")
