"""What each release offered and stored still works. Never change a release's folder; add one."""

import csv
import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch

from funduscope import Eye, Screener
from funduscope.backends.cpu import CpuSession
from funduscope.backends.probes import probes_for
from funduscope.backends.session import disagreement
from funduscope.bundle import open_bundle
from funduscope.photo.sample import sample_photo
from funduscope_export.writing import write_bundle
from funduscope_train.initial import open_network
from funduscope_train.loop import train
from funduscope_train.recipe import stored_recipe
from funduscope_train.run import load_checkpoint, load_run
from tests.released import surface
from tests.support.visits import sign

HERE = Path(__file__).parent


@pytest.fixture(
    scope="module", params=[file.parent for file in HERE.glob("*/flags.json")], ids=lambda f: f.name
)
def release(request):
    return request.param


def frozen(release, name):
    return json.loads((release / name).read_text())


def test_every_flag(release):
    current = surface.flags()
    for command, flags in frozen(release, "flags.json").items():
        assert set(flags) <= set(current[command]), command
        old, new = ([f for f in each if f[0] != "-"] for each in (flags, current[command]))
        assert new[: len(old)] == old, command


def assert_holds(new, old, path="result"):
    """Everything in `old` is in `new`, which may have more keys."""
    if isinstance(old, dict):
        for key, value in old.items():
            assert_holds(new[key], value, f"{path}.{key}")
    elif isinstance(old, list):
        for ours, theirs in zip(new, old, strict=True):
            assert_holds(ours, theirs, path)
    else:
        assert new == (pytest.approx(old, abs=2e-3) if isinstance(old, float) else old), path


def test_its_bundle_gives_its_result_json(release, tmp_path):
    tiny, gate = open_bundle(release / "bundle"), open_bundle().graph("gate")
    write_bundle(
        tmp_path, "bundle", {"gate": gate} | {t: tiny.graph(t) for t in tiny.manifest.tasks}
    )
    with Screener(tmp_path, precision="fp32") as screener:
        result = screener.screen(*map(sample_photo, (Eye.LEFT, Eye.RIGHT)), patient="1").to_dict()
    old = frozen(release, "result.json")
    assert set(old.pop("timings_ms")) <= set(result["timings_ms"])
    assert len(old["bundle"].pop("sha256")) == len(result["bundle"]["sha256"])
    assert len(old["eyes"]["right"]["photos"][0].pop("sha256")) == 64  # it is encoded afresh
    assert result["advice"].startswith(old.pop("advice").partition(",")[0])
    assert "does not assess macular oedema" in old.pop("disclaimer")
    assert "does not assess macular oedema" in result["disclaimer"]
    if old["outcome"] == "refer_urgent":  # corrected: grade 3 waits no longer than grade 4
        old["interval_months"]["latest"] = 1
    assert_holds(result, old)


def test_its_csv_columns_keep_their_places(release, command, store, add_visit, tiny_data, tmp_path):
    sign(store, add_visit())
    records = ("--data-dir", store.folder)
    command(
        "funduscope", "screen", "--left", tiny_data / "0_left.jpg", "--csv", tmp_path / "screen"
    )
    command("funduscope", "records", "csv", tmp_path / "records.csv", *records)
    command("funduscope", "records", "training-set", tmp_path / "set", *records)
    scoring = ("--no-reference", "--predictions", tmp_path / "predictions")
    command("bench", "accuracy", "--data", tiny_data, *scoring)
    files = {"records": "records.csv", "training_set": "set/labels.csv"}
    for name, old in frozen(release, "csv-headers.json").items():
        header = next(csv.reader((tmp_path / files.get(name, name)).read_text().splitlines()))
        assert header[: len(old)] == old


@pytest.mark.parametrize("name", ["run", "biranet"])
def test_its_runs_give_their_stored_outputs(release, name):
    run = load_run(release / name)
    with torch.no_grad():  # the kept crops start with those of validation
        given, _ = run.task.network.infer(run.crops[:4].permute(0, 3, 1, 2).float())
    assert given.numpy() == pytest.approx(run.validation_outputs["probabilities"].numpy(), abs=1e-5)


def test_its_checkpoint_resumes(release, tmp_path):
    folder = shutil.copytree(release / "run", tmp_path / "run")
    lines = ["image,patient,eye,split,dr_grade"]
    for patient, eye in ((patient, eye) for patient in range(4) for eye in Eye):
        (tmp_path / f"{patient}_{eye}.jpg").write_bytes(sample_photo(eye).data + bytes([patient]))
        split = "val" if patient > 1 else "train"
        lines.append(f"{patient}_{eye}.jpg,{patient},{eye},{split},{2 * (patient % 2)}")
    (tmp_path / "labels.csv").write_text("\n".join(lines))
    record, before = load_checkpoint(folder)
    resumed = train(stored_recipe(record.recipe, "", ["epochs=2"]), [tmp_path], folder, resume=True)
    assert [epoch.epoch for epoch in resumed.history] == [1, 2]
    after = load_checkpoint(folder)[1]
    for name in (name for name in before if name.startswith("optimiser/")):
        assert after[name].shape == before[name].shape
        assert not name.endswith("/step") or after[name] == before[name] + 1


def from_history(*arguments):
    done = shutil.which("git") and subprocess.run(
        ["git", *arguments], cwd=HERE.parents[1], capture_output=True, check=False
    )
    if not done or done.returncode:
        pytest.skip("needs the project's git history")
    return done.stdout


def unpack_weights(commit, folder):
    packed = from_history("archive", f"{commit}:runtime/funduscope/weights")
    subprocess.run(["tar", "-x"], input=packed, cwd=folder, check=True)


def test_its_shipped_bundle_gives_its_grades(release, real_data, command, tmp_path):
    unpack_weights(release.name, tmp_path)
    done = command(
        "funduscope", "screen", real_data / "camera-originals", "--json", "--bundle", tmp_path
    )
    found = {}
    for result in map(json.loads, done.out.splitlines()):
        assert result["screened_for"] == ["dr", "glaucoma"]
        eyes = {e: [r["dr"]["grade"], r["glaucoma"]["suspect"]] for e, r in result["eyes"].items()}
        found[result["patient"]] = {"outcome": result["outcome"], **eyes}
    assert found == frozen(release, "camera-originals.json")


def test_the_api_examples_of_82a7762_run(tmp_path, monkeypatch):
    page = from_history("show", "82a7762:docs/api.md").decode()
    monkeypatch.chdir(tmp_path)
    for eye in Eye:
        Path(f"10_{eye}.jpg").write_bytes(sample_photo(eye).data)
    exec("\n".join(re.findall("```python\n(.*?)```", page, re.DOTALL)), {})
    assert Path("signed.pdf").read_bytes().startswith(b"%PDF")


def test_every_command_and_flag_in_the_docs_of_82a7762_is_still_there():
    pages = from_history("grep", "-h", "", "82a7762", "--", "README.md", "docs/*.md").decode()
    current, checked = surface.flags(), 0
    for line in re.findall(r"^(?:funduscope|bench) .*", pages.replace("\\\n", " "), re.MULTILINE):
        command = max((name for name in current if f"{line} ".startswith(f"{name} ")), key=len)
        used = set(re.findall(r"(?<![\w-])--[a-z-]+", line.partition(" #")[0]))
        assert used <= set(current[command]), line
        checked += 1
    assert checked > 50


def test_the_bundle_of_82a7762_screens_for_all_four(tmp_path):
    unpack_weights("82a7762", tmp_path)
    with Screener(tmp_path, precision="fp32") as screener:
        result = screener.screen(*map(sample_photo, (Eye.LEFT, Eye.RIGHT)))
    assert (result.outcome, len(result.screened_for)) == ("no_referral", 4)


def test_the_network_of_82a7762_opens_in_torch_with_its_coarse_view(tmp_path):
    unpack_weights("82a7762", tmp_path)
    network, graph = open_network("dr", str(tmp_path))[0], open_bundle(tmp_path).graph("dr")
    crops = probes_for(graph)[3:]
    with torch.no_grad(), CpuSession(graph) as session:
        found = network.eval().infer(torch.tensor(crops).permute(0, 3, 1, 2).float())
        expected = session.run(crops)
    assert network.coarse.findings["other_disease"].weight.any()
    assert (
        disagreement(expected, dict(zip(network.outputs, map(np.array, found), strict=True))) < 0.01
    )
