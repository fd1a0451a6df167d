"""Windows, network shares and an old SQLite, as far as they can be tried from Linux."""

import json
import os
import re
import subprocess
import sys
from pathlib import PureWindowsPath
from types import SimpleNamespace

import psutil
import pytest

from funduscope.clinic.upkeep.backup import back_up
from funduscope.clinic.upkeep.restoring import restore
from funduscope.errors import RecordsError
from funduscope.store import Store
from funduscope.system import storage
from funduscope.system.libraries import explain_import
from funduscope.system.network_shares import is_on_share, names_share

NO_VISUAL_CPP = """
import platform, sys
unloadable = sys.argv.pop(1)
class Unloadable:
    def find_spec(self, name, path, target=None):
        if name == unloadable:
            raise ImportError(f"DLL load failed while importing {name}: Modul nicht gefunden.")
sys.meta_path.insert(0, Unloadable())
platform.system = lambda: "Windows"
from funduscope_ui.cli import main
main()
"""


def test_on_windows_no_folder_is_made_for_one_login_alone(store, add_visit, tmp_path, monkeypatch):
    modes, mkdir = set(), os.mkdir

    def noting(path, mode=0o777):
        modes.add(mode)
        mkdir(path, mode)

    monkeypatch.setattr(storage, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(os, "mkdir", noting)
    add_visit()
    back_up(store, tmp_path / "backup.zip", "test")
    assert restore(tmp_path / "backup.zip", tmp_path / "restored", "test") == []
    assert modes == {0o777}


@pytest.mark.parametrize(
    ("path", "remote"),
    [
        (r"\\server\share\records", True),
        (r"\\?\UNC\server\share\records", True),
        ("//server/share", True),
        (r"C:\records", False),
        (r"\\?\C:\records", False),
        (r"\\?\Volume{1f}\records", False),
    ],
)
def test_a_windows_share_is_known_by_its_name(path, remote):
    assert names_share(PureWindowsPath(path)) == remote


def test_records_are_refused_on_a_share_but_a_backup_is_not(store, tmp_path, monkeypatch):
    share = tmp_path / "share"
    mounts = [("/", "ext4"), (share / "usb", "vfat"), (share, "autofs"), (share, "cifs")]
    listed = [SimpleNamespace(mountpoint=str(place), fstype=kind) for place, kind in mounts]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: listed)
    (tmp_path / "link").symlink_to(share)
    assert not is_on_share(share / "usb" / "records")
    assert not is_on_share(tmp_path / "shared")
    back_up(store, share / "backup.zip", "test")
    with pytest.raises(RecordsError, match="network share"):
        Store(tmp_path / "link" / "records")
    with pytest.raises(RecordsError, match="network share"):
        restore(share / "backup.zip", share / "records", "test")
    assert list(share.iterdir()) == [share / "backup.zip"]


def test_a_missing_visual_cpp_runtime_is_named_with_no_traceback():
    def run(*arguments):
        command = [sys.executable, "-c", NO_VISUAL_CPP, *arguments]
        done = subprocess.run(command, capture_output=True, text=True)
        assert (done.returncode, "Traceback" in done.stderr) == (1, False), done.stderr
        return done

    checks = {
        check["name"]: check for check in json.loads(run("onnxruntime", "doctor", "--json").stdout)
    }
    assert "msvcp140.dll is missing" in checks["Visual C++ runtime"]["detail"]
    assert "Visual C++ Redistributable" in checks["CPU backend"]["detail"]
    (line,) = run("numpy", "doctor").stderr.splitlines()
    assert "Visual C++ Redistributable" in line


def test_only_a_library_that_did_not_load_is_blamed_on_visual_cpp():
    wrapped = ImportError("Importing the numpy C-extensions failed.")
    assert explain_import(wrapped) is None
    wrapped.__cause__ = ImportError("DLL load failed while importing _multiarray_umath: no.")
    assert "_multiarray_umath: no; install" in explain_import(wrapped)


def test_the_version(command):
    done = command("funduscope", "--version")
    assert done.status == 0
    assert re.fullmatch(r"funduscope \d+\.\d+\.\d+\n", done.out)
