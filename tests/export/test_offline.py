"""What `pack` and its installer refuse. .ci/run packs and installs for real."""

import json
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from funduscope.errors import FunduscopeError
from funduscope.system.compute import Machine
from funduscope_ui.offline import PYTHONS, installer, pack

CHECKOUT = Path(__file__).parents[2]
HERE = {"python": sysconfig.get_python_version(), "platform": sysconfig.get_platform()}


def test_it_offers_the_pythons_that_the_project_requires():
    after = int(PYTHONS[-1].removeprefix("3.")) + 1
    wanted = f'requires-python = ">={PYTHONS[0]},<3.{after}"'
    assert wanted in (CHECKOUT / "pyproject.toml").read_text()


def test_packing_needs_the_source_and_an_empty_folder(tmp_path):
    (tmp_path / "thesis.docx").touch()
    with pytest.raises(FunduscopeError, match="run this in the Funduscope folder"):
        pack(tmp_path, tmp_path / "out", Machine.WINDOWS, "3.12")
    with pytest.raises(FunduscopeError, match="not empty"):
        pack(CHECKOUT, tmp_path, Machine.WINDOWS, "3.12")


def test_a_failure_leaves_the_folder_empty_for_another_try(tmp_path):
    pytest.importorskip("uv", reason="needs the offline extra")
    for name in ("pyproject.toml", "constraints.txt"):
        (tmp_path / name).write_text("[[nonsense")
    with pytest.raises(FunduscopeError, match="cannot find the packages for linux"):
        pack(tmp_path, tmp_path / "out", Machine.LINUX, "3.12")
    assert not list((tmp_path / "out").iterdir())


@pytest.mark.parametrize(
    ("target", "held", "cause"),
    [
        ({"python": "3.99"}, "notes.txt", "these files are for Python 3.99"),
        ({"platform": "amiga"}, "notes.txt", "on amiga, but this is"),
        ({}, "records.sqlite", "not an earlier installation"),
        ({}, "pyvenv.cfg", "installed with another Python"),
    ],
)
def test_the_installer_refuses_in_one_line_and_touches_nothing(tmp_path, target, held, cause):
    script, folder = shutil.copy(installer.__file__, tmp_path), tmp_path / "clinic"
    (tmp_path / "target.json").write_text(json.dumps(HERE | target))
    folder.mkdir()
    (folder / held).write_text("version = 3.1.0")
    done = subprocess.run([sys.executable, "-S", script, folder], capture_output=True, text=True)
    (line,) = done.stderr.splitlines()
    assert (done.returncode, cause in line) == (1, True), line
    assert list(folder.iterdir()) == [folder / held]
