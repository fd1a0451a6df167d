import json
from pathlib import Path

import pytest

RESULTS = Path(__file__).parents[2] / "benchmarks" / "results"


@pytest.mark.parametrize(
    ("name", "path", "factor", "status"),
    [
        ("latency-cpu", "stages_ms/total/median", 1.05, 0),
        ("latency-cpu", "stages_ms/total/median", 0.5, 0),
        ("latency-cpu", "stages_ms/gate/p95", 0.5, 0),
        ("latency-cpu", "stages_ms/gate/median", 0.5, 0),
        ("latency-cpu", "stages_ms/total/median", 1.2, 1),
        ("latency-cpu", "pipelines/stock pipeline/total/median", 2, 0),
        ("latency-cpu", "cold_start/Funduscope, FP32/peak_mb", 1.2, 1),
        ("latency-cpu", "patients_per_second/Funduscope, FP32/2", 0.8, 1),
        ("accuracy-deepdrid", "dr/per_image/referable_auc", 0.99, 1),
        ("accuracy-deepdrid", "dr/per_image/referable_auc", 1.01, 0),
        ("accuracy-deepdrid", "dr/per_image/sensitivity", None, 1),
        ("accuracy-deepdrid", "outcomes/healthy_referred", 1.5, 1),
        ("loader", "images_per_second/dali", 0.8, 1),
    ],
)
def test_only_a_regression_fails(command, tmp_path, name, path, factor, status):
    report = section = json.loads((RESULTS / f"{name}.json").read_text())
    *parents, key = path.split("/")
    for parent in parents:
        section = section[parent]
    section[key] = factor and section[key] * factor
    (tmp_path / "new.json").write_text(json.dumps(report))
    done = command("bench", "compare", RESULTS / f"{name}.json", tmp_path / "new.json", "--json")
    worse = [change["name"] for change in json.loads(done.out)["changes"] if change["regressed"]]
    assert (done.status, worse) == (status, [path.replace("/", " / ")] * status)


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        ("latency-cpu.json", "cannot compare a report of accuracy with one of latency"),
        ("accuracy-hygd.json", "differ in data"),
        ("ablation.json", "not a report"),
        ("gone.json", "gone.json: cannot read"),
    ],
)
def test_what_cannot_be_compared(command, other, cause):
    done = command("bench", "compare", RESULTS / "accuracy-idrid.json", RESULTS / other)
    assert (done.status, done.err.count("\n")) == (1, 1)
    assert cause in done.err
