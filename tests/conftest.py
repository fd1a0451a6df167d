import gc
import logging
import os
import shutil
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

from funduscope import Eye, Screener
from funduscope.backends import cuda
from funduscope.clinic.visits import saving
from funduscope.errors import BackendError
from funduscope.records.patient import Patient
from funduscope.records.recording import record_visit
from funduscope.store import Store
from tests.support.pictures import retina, saved, with_spots
from tests.support.visits import copied

pytest_plugins = ["tests.support.remembered"]

gc.set_threshold(50_000)  # or a worker that has loaded PyTorch keeps searching its objects

# Tests take today's date once, so a late run moves two hours west and ends before midnight.
if (clock := time.localtime()).tm_hour == 23 and sys.platform != "win32":
    os.environ["TZ"] = f"LATE{2 - clock.tm_gmtoff // 3600:+d}"
    time.tzset()

TINY = ["size=64", "epochs=2", "batch_size=8", "pretrained=false", "backbone=resnet10t"]


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        try:
            cuda.find_gpu()
        except BackendError as error:
            pytest.skip(f"needs an NVIDIA GPU: {error}")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FUNDUSCOPE_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("user-data")))
        patch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("user-config")))
        patch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.fail.Keyring")
        yield


@pytest.fixture(scope="session")
def screener():
    with Screener(backend="cpu") as opened:
        yield opened


@pytest.fixture(scope="session")
def real_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the labelled photographs in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def tiny_data(tmp_path_factory):
    """Twelve patients with no grade 1 or 4 among them, and one image with no fellow eye."""
    folder = tmp_path_factory.mktemp("data")
    lines = ["image,patient,eye,split,dr_grade,glaucoma"]
    for patient in range(13):
        split = "val" if patient in (7, 8, 9) else "test" if patient in (10, 11) else "train"
        for side, eye in enumerate(("left", "right")[: 1 if patient == 12 else 2]):
            grade = (0, 2, 3)[(patient + side * (patient % 2)) % 3]
            image = with_spots(retina(eye, 400), 1 + 20 * grade, seed=2 * patient + side)
            (folder / f"{patient}_{eye}.jpg").write_bytes(saved(image))
            lines.append(f"{patient}_{eye}.jpg,{patient},{eye},{split},{grade},{patient % 2}")
    (folder / "labels.csv").write_text("\n".join(lines))
    return folder


@pytest.fixture(scope="session")
def tiny_findings(tiny_data, tmp_path_factory):
    """The same photographs, with other disease in those of grade 3."""
    folder = shutil.copytree(tiny_data, tmp_path_factory.mktemp("findings") / "data")
    header, *lines = (folder / "labels.csv").read_text().splitlines()
    lines = [f"{line},{int(line.split(',')[4] == '3')}" for line in lines]
    (folder / "labels.csv").write_text("\n".join([f"{header},other_disease", *lines]))
    return folder


@pytest.fixture(scope="session")
def tiny_recipe():
    from funduscope_train.recipe import load_recipe

    return lambda *overrides: load_recipe("dr-edge", [*TINY, "device=cpu", *overrides])


@pytest.fixture(scope="session")
def tiny_run(tiny_recipe, tiny_data, tmp_path_factory):
    from funduscope_train.loop import train

    out = tmp_path_factory.mktemp("runs") / "tiny"
    train(tiny_recipe(), [tiny_data], out)
    return out


@pytest.fixture(scope="session")
def tiny_bundle(tiny_run, tmp_path_factory):
    from funduscope.bundle import open_bundle
    from funduscope_export.bundling import export_bundle

    return export_bundle([tiny_run], tmp_path_factory.mktemp("bundles") / "trial", open_bundle())


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "records")


@pytest.fixture(scope="session")
def screened(screener):
    """A healthy patient's visit, and its files."""
    originals = {eye: [saved(retina(eye))] for eye in Eye}
    result = screener.screen(originals[Eye.LEFT], originals[Eye.RIGHT])
    return record_visit(result, Patient(id="1"), originals)


@pytest.fixture
def add_visit(store, screened):
    return lambda *args, **changes: saving.save(store, *copied(screened, *args, **changes), "test")


@dataclass
class Finished:
    status: int
    out: str
    err: str


@pytest.fixture
def command(monkeypatch, capsys):
    """Run `funduscope ...` or `bench ...` through its real entry point, in this process."""
    from funduscope_bench.cli import main as bench
    from funduscope_ui.cli import main as funduscope

    def run(program, *arguments):
        monkeypatch.setattr(sys, "argv", [program, *map(str, arguments)])
        monkeypatch.setenv("COLUMNS", "200")
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            {"funduscope": funduscope, "bench": bench}[program]()
        return Finished(stopped.value.code, *capsys.readouterr())

    yield run
    logging.getLogger("funduscope").handlers.clear()
    logging.captureWarnings(False)
