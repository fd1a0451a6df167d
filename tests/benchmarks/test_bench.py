import csv
import json

import pytest
from PIL import ImageFilter

from tests.support.pictures import retina, saved, with_spots


def test_latency_reports_each_stage(command):
    report = json.loads(command("bench", "latency", "--runs", 2, "--json").out)
    assert list(report["stages_ms"]) == ["prepare", "gate", "dr", "total"]
    assert all(0 < times["median"] <= times["p95"] for times in report["stages_ms"].values())
    assert "95th percentile" in command("bench", "latency", "--runs", 1).out


def test_latency_will_not_time_a_refused_photograph(command, tmp_path):
    done = command("bench", "latency", "--left", tmp_path / "a", "--right", tmp_path / "b")
    assert done.status == 1
    assert "cannot be timed" in done.err


def test_accuracy_equals_the_training_codes(command, tiny_run, tiny_bundle, tiny_data):
    data = ("--data", tiny_data, "--split", "train", "--json")
    trained = json.loads(command("funduscope", "evaluate", tiny_run, *data).out)
    report = json.loads(command("bench", "accuracy", "--bundle", tiny_bundle.folder, *data).out)
    deployed = report["dr"]["per_image_without_gate"]
    assert deployed["count"] == trained["images"] == 15
    assert deployed["referable_auc"] == pytest.approx(trained["referable_auc"], abs=0.005)


def test_accuracy_counts_what_got_no_result(command, tmp_path):
    (tmp_path / "a.jpg").write_bytes(saved(retina()))
    (tmp_path / "b.jpg").write_bytes(saved(retina().filter(ImageFilter.GaussianBlur(9))))
    (tmp_path / "c.jpg").write_bytes(saved(with_spots(retina(), 90)))
    lines = ["a.jpg,1,L,0", "b.jpg,1,L,0", "c.jpg,2,L,3", "=gone.jpg,3,L,4"]
    header = "image,patient,eye,dr_grade,split\n"
    (tmp_path / "labels.csv").write_text(header + "".join(f"{line},test\n" for line in lines))
    options = ("accuracy", "--data", tmp_path, "--faults")
    done = command("bench", *options, "--json", "--predictions", tmp_path / "out.csv")
    assert done.status == 1
    assert "=gone.jpg: unreadable" in done.err
    report = json.loads(done.out)
    assert report["dr"]["per_image"]["share_with_result"] == 2 / 4
    assert report["dr"]["per_eye"]["share_with_result"] == 2 / 3
    assert report["dr"]["per_image"]["referable_auc"] == 1
    assert report["refused_by_grade"] == {"0": 0.5, "1": None, "2": None, "3": 0, "4": 1}
    assert report["spoilt_copies_graded"] == {"blurred": 0, "darkened": 0, "washed_out": 0}
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))
    assert [(row["image"], row["problems"], bool(row["dr_grade"])) for row in rows] == [
        ("a.jpg", "", True),
        ("b.jpg", "blurred", False),
        ("c.jpg", "", True),
        ("'=gone.jpg", "unreadable", False),
    ]
    assert "share_with_result" in command("bench", *options).out
