import csv
import json
from dataclasses import replace

import pytest
from PIL import ImageFilter

from funduscope.backends.cpu import CpuSession
from funduscope.backends.probes import probes_for
from funduscope.bundle import open_bundle
from funduscope.datasets.labels import read_labels
from funduscope_bench.accuracy.predictions import predict
from funduscope_bench.accuracy.referrals import against_fp32
from funduscope_bench.accuracy.view import accuracy_tables
from funduscope_bench.rivals.pytorch import our_network
from funduscope_bench.speed.floor import multiply_adds
from funduscope_bench.speed.kiosk import find_chromium
from funduscope_bench.speed.latency_view import latency_tables
from tests.support.pictures import retina, saved, with_spots


def test_latency_reports_each_stage_precision_and_rival(command, tmp_path):
    options = ("--runs=1", "--backend=cpu", "--json", "--report", tmp_path / "page.html")
    for name, spots in (("well", 0), ("ill", 90)):
        (tmp_path / f"{name}.jpg").write_bytes(saved(with_spots(retina(), spots)))
    (tmp_path / "labels.csv").write_text("image,patient,dr_grade\nwell.jpg,1,0\nill.jpg,2,3")
    report = json.loads(command("bench", "latency", *options, "--data", tmp_path).out)
    caseload = report["caseload"]
    assert (caseload["patients"], caseload["photographs"]) == (2, 2)
    assert 0 < caseload["mean_ms"] <= caseload["slowest_ms"]
    assert list(report["stages_ms"]) == ["prepare", "gate", "dr", "glaucoma", "total"]
    assert all(0 < t["median"] <= t["p95"] <= t["p99"] for t in report["stages_ms"].values())
    assert {"Funduscope, FP32", "stock pipeline"} <= set(report["pipelines"])
    assert "default ONNX Runtime, FP32" in report["networks"]
    assert report["cold_start"]["Funduscope, FP32"]["peak_mb"] > 50
    assert latency_tables(report)[0].row_count == 5
    page = (tmp_path / "page.html").read_text()
    assert "99th percentile" in page
    assert "Mean for a patient" in page
    assert page.count('src="') == page.count('src="data:image/png') >= 4


@pytest.mark.skipif(not find_chromium(), reason="needs Chromium on PATH")
def test_the_kiosk_is_timed_in_a_browser(command):
    report = json.loads(command("bench", "kiosk", "--runs=1", "--backend=cpu", "--json").out)
    assert report["result_ms"]["median"] == report["result_ms"]["slowest"] > 0
    assert report["first_result_ms"] > 0


def test_the_floor_counts_a_mobilenet():
    graph, published = open_bundle().graph("dr"), 0.215e9  # at 224 px, without its classifier
    backbone = published * (graph.model.input_size / 224) ** 2
    assert backbone < multiply_adds(graph) < 1.2 * backbone  # the heads and the lesion map


def test_a_referral_that_a_precision_changes_is_counted(screener, tmp_path):
    for name, spots in (("well", 0), ("ill", 90)):
        (tmp_path / f"{name}.jpg").write_bytes(saved(with_spots(retina(), spots)))
    (tmp_path / "labels.csv").write_text("image,dr_grade\nwell.jpg,0\nill.jpg,3")
    well, ill = exact = predict(screener, read_labels(tmp_path), faults=False)
    changes = against_fp32([well, replace(ill, photo=well.photo)], exact)
    assert (changes["same_referral_per_image"], changes["dr_auc_change"]) == (0.5, -0.5)
    gap = ill.photo.dr.probability - well.photo.dr.probability
    assert changes["dr_largest_probability_change"] == pytest.approx(gap)


def test_the_pytorch_rival_runs_our_network():
    graph = open_bundle().graph("glaucoma")
    probes = probes_for(graph)[:1]
    expected = CpuSession(graph).run(probes)["probabilities"]
    assert our_network(graph, "cpu")(probes)[0].numpy() == pytest.approx(expected, abs=0.02)


def test_loader_cache_and_folder(command, tmp_path):
    page = ("--json", "--report", tmp_path / "page.html")
    report = json.loads(command("bench", "loader", "--recipe=disc-small", "--images=4", *page).out)
    assert report["images_per_second"]["torchvision"] > 0
    assert report["training"]["augments_on"] == "the device"
    assert 0 <= report["training"]["share_waiting"] < 1
    report = json.loads(command("bench", "cache", "--images=5", "--images=2", *page).out)
    assert list(report["images"]) == ["2", "5"]
    report = json.loads(command("bench", "folder", "--photographs=4", *page).out)
    assert report["folders"]["4"]["peak_mb"] > 50


def test_outcomes_and_the_gallery_of_errors(command, tmp_path):
    lines = ["image,patient,eye,dr_grade,split"]
    for patient, spots, grade in (("well", 0, 0), ("<b>missed", 0, 3), ("ill", 90, 2)):
        for eye in ("left", "right"):
            name = f"{patient.replace('<b>', 'a&')}_{eye}.jpg"
            (tmp_path / name).write_bytes(saved(with_spots(retina(eye), spots)))
            lines.append(f"{name},{patient},{eye},{grade},test")
    (tmp_path / "labels.csv").write_text("\n".join(lines))
    options = ("--data", tmp_path, "--backend=cpu", "--json", "--report", tmp_path / "page.html")
    report = json.loads(command("bench", "accuracy", *options).out)
    outcomes = report["outcomes"]
    assert (outcomes["count"], outcomes["healthy_referred"], outcomes["inconclusive"]) == (3, 0, 0)
    assert (outcomes["referable_cleared"], outcomes["urgent_sensitivity"]) == (0.5, 0)
    assert report["dr"]["per_patient"]["sensitivity"] == 0.5
    assert report["against_fp32"] is None  # it ran in FP32
    assert accuracy_tables(report)[0].columns[0].header.plain == "Retinopathy"
    page = (tmp_path / "page.html").read_text()
    assert "a&amp;missed_left.jpg: labelled grade 3" in page
    assert "well_left" not in page


def test_latency_will_not_time_a_refused_photograph(command, tmp_path):
    done = command("bench", "latency", "--left", tmp_path / "a", "--right", tmp_path / "b")
    assert done.status == 1
    assert "cannot be timed" in done.err


def test_accuracy_equals_the_training_codes(command, tiny_recipe, tiny_data, tmp_path):
    from funduscope.datasets.labels import read_labels
    from funduscope_train.data.cache import cache_crops
    from funduscope_train.data.loader import choose_loader
    from funduscope_train.loop import train
    from funduscope_train.run import load_run
    from funduscope_train.validation import predict

    # `tiny_run` gives every image nearly one score, so rounding would decide its ranks.
    run, bundle = tmp_path / "run", tmp_path / "bundle"
    train(tiny_recipe("epochs=8", "optimiser.average=0", "lesions={}"), [tiny_data], run)
    assert command("funduscope", "export", run, "--out", bundle).status == 0
    data = ("--data", tiny_data, "--split", "train", "--json")
    trained = json.loads(command("funduscope", "evaluate", run, *data).out)
    report = json.loads(
        command("bench", "accuracy", "--bundle", bundle, "--precision=fp32", *data).out
    )
    deployed = report["dr"]["per_image_without_gate"]
    assert deployed["count"] == trained["images"] == 15
    assert deployed["referable_auc"] == pytest.approx(trained["referable_auc"], abs=0.005)
    assert deployed["sensitivity"] == trained["sensitivity"]

    loaded = load_run(run)
    rows = [row for row in read_labels(tiny_data) if row.split == "train"]
    samples = cache_crops(rows, loaded.task.cropper())
    _, own = predict(loaded.task, samples, loaded.recipe, choose_loader("torchvision"))
    raw = json.loads(command("funduscope", "evaluate", run, "--raw", *data).out)
    assert raw["referable_auc"] == pytest.approx(own["referable_auc"], abs=0.005)
    assert sum(map(sum, raw["confusion"])) == 15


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


def test_glaucoma_on_close_ups_matches_the_training_code(command, tmp_path):
    lines = ["image,split,framing,glaucoma,stage"]
    for number in range(8):
        close_up = with_spots(retina(), 80, number).crop((40, 250, 180 + 4 * number, 390))
        (tmp_path / f"{number}.png").write_bytes(saved(close_up, "PNG"))
        lines.append(f"{number}.png,train,disc,{number % 2},{'Early' * (number == 1)}")
    (tmp_path / "labels.csv").write_text("\n".join(lines))
    unchanged = ["init=shipped", "pretrained=false", "epochs=1", "optimiser.learning_rate=1e-9"]
    options = ("--data", tmp_path, "--out", tmp_path / "run", *(f"--set={s}" for s in unchanged))
    assert command("funduscope", "train", "disc-small", *options).status == 0
    assert command("funduscope", "export", tmp_path / "run", "--out", tmp_path / "b").status == 0
    data = ("--data", tmp_path, "--split", "train", "--json")
    trained = json.loads(command("funduscope", "evaluate", tmp_path / "run", *data).out)
    predictions = ("--predictions", tmp_path / "out.csv", "--bundle", tmp_path / "b")
    report = json.loads(command("bench", "accuracy", *predictions, *data).out)
    found = report["glaucoma"]["per_image"]
    assert (found["count"], found["share_with_result"]) == (8, 1)
    assert found["auc"] == pytest.approx(trained["auc"], abs=1 / 16)  # one pair of the sixteen
    assert list(report["glaucoma"]["sensitivity_by_stage"]) == ["early"]
    assert report["dr"]["per_image"]["count"] == 0
    rows = csv.DictReader((tmp_path / "out.csv").read_text().splitlines())
    assert len({float(row["glaucoma_probability"]) for row in rows}) == 8


def test_centre(command):
    report = json.loads(command("bench", "centre", "--clinics=2", "--visits=99", "--json").out)
    assert min(report["queries_ms"]["queue"]["median"], report["sync_s"]["full"]) > 0
    assert report["bytes"]["visit"] > report["bytes"]["photographs"]


def test_records(command):
    report = json.loads(command("bench", "records", "--visits=30", "--patients=2", "--json").out)
    assert all(0 < times["median"] <= times["slowest"] for times in report["queries_ms"].values())
    assert list(report["memory_mb_after_patient"]) == ["1", "2"]
    assert report["register"]["rows"] == 60
    assert "review queue" in command("bench", "records", "--visits=2", "--patients=0").out
