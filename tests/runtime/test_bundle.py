import json
import shutil

import pytest

from funduscope import Screener
from funduscope.bundle import SHIPPED, open_bundle
from funduscope.errors import BundleError


def test_the_shipped_bundle():
    manifest = open_bundle().manifest
    sizes = {task: (SHIPPED / model.file).stat().st_size for task, model in manifest.tasks.items()}
    assert manifest.calibrated
    assert sizes["gate"] <= 5e6
    assert len(list(SHIPPED.glob("*.onnx"))) == len(sizes)
    assert not any("/" in json.dumps(m.provenance.recipe) for m in manifest.tasks.values())
    assert all("test" not in n for m in manifest.tasks.values() for n in m.provenance.data.values())


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda m: m.update(format=2), "upgrade Funduscope"),
        (lambda m: m.update(preprocessing=0), "preprocessing 0"),
        (lambda m: m["models"].pop("gate"), "without a gate"),
        (lambda m: m["models"].update(cataract={}), "cataract"),
        (lambda m: m["models"]["dr"].update(sha256="0" * 64), "checksum is wrong"),
        (lambda m: m["models"]["dr"].update(file="gone.onnx"), "gone.onnx: no such file"),
        (lambda m: m["models"]["dr"].update(file="../x.onnx"), "models.dr.file"),
        (lambda m: m["models"]["dr"]["calibration"].update(referable_threshold=2), "threshold"),
    ],
)
def test_a_bad_bundle_is_refused(tmp_path, change, cause):
    folder = shutil.copytree(SHIPPED, tmp_path / "bundle")
    manifest = json.loads((folder / "manifest.json").read_text())
    change(manifest)
    (folder / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(BundleError, match=cause):
        Screener(folder, "cpu")


def test_a_folder_that_is_no_bundle(tmp_path):
    with pytest.raises(BundleError, match="not a bundle"):
        open_bundle(tmp_path)
    (tmp_path / "manifest.json").write_text("{")
    with pytest.raises(BundleError, match="damaged"):
        open_bundle(tmp_path)
