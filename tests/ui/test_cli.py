import csv
import json
import subprocess
import sys

import pytest

from funduscope.backends import cuda
from tests.support.pictures import retina, saved


@pytest.fixture
def folder(tmp_path):
    for patient in ("[red]王", "=1+1"):
        for eye in ("left", "right"):
            (tmp_path / f"{patient}_{eye}.jpg").write_bytes(saved(retina(eye)))
    return tmp_path


def test_the_table(command, folder):
    (folder / "notes.txt").write_text("hello")
    done = command("funduscope", "screen", folder, "--backend", "cpu")
    assert done.status == 0
    for text in (
        "Patient [red]王: NO REFERRAL",
        "[red]王_left.jpg",
        "oedema and other eye disease only",
    ):
        assert text in done.out
    assert all(text in done.out for text in ("Backend: cpu", "macular oedema"))
    assert "notes.txt: not screened: not a photograph" in done.err


def test_one_bad_file_does_not_stop_the_rest(command, folder):
    (folder / "=1+1_left.jpg").write_bytes(saved(retina())[:5000])
    done = command("funduscope", "screen", folder, "--json", "--csv", folder / "out.csv")
    results = [json.loads(line) for line in done.out.splitlines()]
    assert [(r["patient"], r["outcome"]) for r in results] == [
        ("=1+1", "inconclusive"),
        ("[red]王", "no_referral"),
    ]
    assert done.status == 1
    assert "=1+1_left.jpg: unreadable" in done.err
    first, second = csv.DictReader((folder / "out.csv").read_text("utf-8-sig").splitlines())
    assert (first["patient"], first["left_problems"]) == ("'=1+1", "unreadable")
    assert (second["patient"], second["left_dr_grade"]) == ("[red]王", "0")


def test_a_photograph_with_no_eye_is_a_failure(command, folder):
    (folder / "=1+1_extra.jpg").write_bytes(saved(retina()))
    done = command("funduscope", "screen", folder, "--json")
    assert (done.status, len(done.out.splitlines())) == (1, 2)
    first, second = map(json.loads, done.out.splitlines())
    assert (first["outcome"], second["outcome"]) == ("inconclusive", "no_referral")
    assert first["reasons"] == [{"code": "left_out", "eye": None, "files": ["=1+1_extra.jpg"]}]
    assert "=1+1_extra.jpg" in first["advice"]


def test_a_refused_photograph_is_not_a_failure(command, tmp_path):
    (tmp_path / "7_left.png").write_bytes(saved(retina().convert("L"), "PNG"))
    done = command("funduscope", "screen", "--left", tmp_path / "7_left.png")
    assert done.status == 0
    assert "Patient 7: INCONCLUSIVE" in done.out
    assert "Not a colour photograph" in done.out


@pytest.mark.parametrize(
    "arguments",
    ["screen", "screen . --left x", "screen . --backend tpu", "screen . --csv .", "train dr-edge"],
)
def test_wrong_usage(command, arguments):
    assert command("funduscope", *arguments.split()).status == 2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("screen nowhere", "nowhere: not a folder"),
        ("screen .", "no photograph here"),
        ("screen --left x --bundle nowhere", "nowhere: not a bundle"),
        ("train nonesuch --data . --out run", "no such recipe"),
        ("train gate --data . --out run --set pretrained=false", "it has no labels.csv"),
        ("export nowhere --out bundle", "nowhere: not a training run"),
        ("screen --left x --backend tensorrt", "no NVIDIA GPU"),
    ],
)
def test_errors_are_one_line(command, arguments, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cuda, "has_driver", lambda: False)
    done = command("funduscope", *arguments.split())
    assert (done.status, done.out) == (1, "")
    (line,) = done.err.splitlines()
    assert cause in line


def test_doctor(command, monkeypatch, tmp_path):
    monkeypatch.setattr(cuda, "has_driver", lambda: False)
    done = command("funduscope", "doctor", "--json")
    checks = {check["name"]: check for check in json.loads(done.out)}
    assert (done.status, checks["CPU backend"]["ok"]) == (0, True)
    assert "no NVIDIA GPU" in checks["TensorRT backend"]["detail"]
    assert command("funduscope", "doctor", "--bundle", tmp_path).status == 1


def test_screening_imports_nothing_heavy(folder):
    script = f"""
import sys
from funduscope_ui.cli.commands import app
app(["screen", {str(folder)!r}], standalone_mode=False)
sys.exit(" ".join({{"torch", "streamlit", "sklearn", "polars", "pydicom"}} & set(sys.modules)) or 0)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
