"""Run by .ci/run in a fresh environment that holds the wheel and no extras."""

import importlib.util
import json
import subprocess
from pathlib import Path

import funduscope
from funduscope.bundle import open_bundle
from funduscope.photo.sample import sample_photo


def run(*command):
    return subprocess.run(command, capture_output=True, text=True, check=False)


assert importlib.util.find_spec("torch") is None
assert "site-packages" in funduscope.__file__
assert open_bundle().model_card()

for eye in funduscope.Eye:
    Path(f"1_{eye}.jpg").write_bytes(sample_photo(eye).data)
screened = run("funduscope", "screen", "--left", "1_left.jpg", "--right", "1_right.jpg", "--json")
assert screened.returncode == 0, screened.stderr
assert json.loads(screened.stdout)["outcome"] == "no_referral", screened.stdout

Path("labels.csv").write_text("image,split,dr_grade\n1_left.jpg,test,0\n")
for command in (
    "funduscope doctor",
    "funduscope data .",
    "funduscope validate --data labels.csv --report validation.html",
    "bench latency --runs 1",
    "bench accuracy --data . --report accuracy.html",
    "bench records --visits 5 --patients 1",
    "bench service --runs 1 --clients 2",
    "bench folder --import --photographs 4",
):
    done = run(*command.split())
    assert done.returncode == 0, done.stdout + done.stderr

for command in ("train dr-edge --data . --out run", "export run --out bundle"):
    refused = run("funduscope", *command.split())
    assert refused.returncode == 1
    assert ".[train]" in refused.stderr
    assert len(refused.stderr.splitlines()) == 1, refused.stderr

too_few = run("funduscope", "calibrate", "--data", ".", "--split", "test", "--out", "site")
assert "too few cases" in too_few.stderr, too_few.stderr

print("The wheel screens without torch.")
