"""A made-up condition, added to a copy of the runtime as one file, shows in every output."""

import csv
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pypdfium2

import funduscope

FILE = """
from funduscope.conditions.base import YesNo

CONDITION = YesNo(
    name="sparkle",
    position=99,
    label="retinal sparkle",
    heading="Sparkle",
    probability_label="Chance of sparkle",
    suspect_text="Sparkle suspect",
    clear_text="No sparkle",
    reason_text="The {eye} eye sparkles.",
)
"""
RECIPE = """
extends = "dr-edge"
size = 64
epochs = 1
pretrained = false
backbone = "resnet10t"

[findings.sparkle]
"""


def test_a_made_up_condition(tiny_data, tmp_path, command):
    runtime = tmp_path / "runtime" / "funduscope"
    shutil.copytree(Path(funduscope.__file__).parent, runtime)
    (runtime / "conditions" / "sparkle.py").write_text(FILE)
    (tmp_path / "recipe.toml").write_text(RECIPE)
    labels = shutil.copytree(tiny_data, tmp_path / "data") / "labels.csv"
    labels.write_text(labels.read_text().replace("glaucoma", "sparkle"))
    script = Path(__file__).parents[2] / "support" / "sparkle_user.py"
    environment = os.environ | {"PYTHONPATH": str(runtime.parent)}
    done = subprocess.run(
        [sys.executable, script],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr

    def text(name):
        return (tmp_path / name).read_text("utf-8")

    def first_row(name):
        return next(csv.DictReader(text(name).splitlines()))

    without = json.loads(text("without.json"))
    assert "sparkle" not in without["screened_for"]
    assert without["eyes"]["left"]["sparkle"] is None
    assert "does not assess retinal sparkle" in without["disclaimer"]

    result = json.loads(text("result.json"))
    assert result["screened_for"] == ["dr", "glaucoma", "sparkle"]
    assert result["outcome"] in ("refer", "refer_urgent")
    assert {"code": "sparkle", "eye": "left"} in result["reasons"]
    assert result["eyes"]["left"]["sparkle"]["suspect"] is True
    assert "Sparkle suspect" in text("screen.txt")
    assert first_row("screen.csv")["left_sparkle_suspect"] == "1"
    assert json.loads(text("survey.json"))["counts"]["train"]["sparkle"] == 6
    assert json.loads(text("accuracy.json"))["sparkle"]["per_image"]["sensitivity"] == 1
    assert 0 < float(first_row("scores.csv")["sparkle_probability"]) < 1
    assert "patients with retinal sparkle" in text("calibrate.txt")

    kiosk = text("kiosk.txt")
    for shown in (
        "Screen for retinal sparkle",
        "Sparkle suspect, to",
        "Chance of sparkle",
        "Left eye, retinal sparkle",
    ):
        assert shown in kiosk
    row = first_row("records.csv")
    assert (row["right_sparkle_suspect"], row["right_model_sparkle_suspect"]) == ("0", "1")
    assert row["reasons"] == "sparkle:left"
    labels = csv.DictReader(text("set/labels.csv").splitlines())
    assert {(row["sparkle"], row["sparkle_source"]) for row in labels} == {
        ("0", "changed"),
        ("", "left"),  # the model's own answer teaches it nothing
    }
    assert '"sparkle-suspect"' in text("fhir.json")
    page = pypdfium2.PdfDocument(tmp_path / "report.pdf")[0].get_textpage().get_text_range()
    assert "The left eye sparkles." in " ".join(page.split())

    refused = command("funduscope", "screen", tmp_path / "data", "--bundle", tmp_path / "bundle")
    assert "screens for sparkle; upgrade Funduscope" in refused.err
