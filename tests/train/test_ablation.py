import json

from PIL import Image


def test_one_command_makes_the_table_and_the_plot_and_continues(command, tiny_data, tmp_path):
    settings = ("size=32", "epochs=1", "pretrained=false", "backbone=resnet10t", "cut_after=layer1")
    arguments = ("ablate", "egdcl", "--data", tiny_data, "--out", tmp_path)
    arguments += tuple(f"--set={setting}" for setting in settings)
    assert command("funduscope", *arguments, "--seeds", 1).status == 0
    trained_at = (tmp_path / "c1+c2-0" / "run.json").stat().st_mtime_ns
    done = command("funduscope", *arguments, "--seeds", 2)
    assert (tmp_path / "c1+c2-0" / "run.json").stat().st_mtime_ns == trained_at
    assert (tmp_path / "ablation.md").read_text("utf-8") in done.out
    assert done.out.count(" ± ") == 7 * 5
    trials = json.loads((tmp_path / "ablation.json").read_text())["trials"]
    recipes = [json.loads(file.read_text())["recipe"] for file in tmp_path.glob("*/run.json")]
    settings = {json.dumps([r["seed"], r["curriculum"], r["loss"]]) for r in recipes}
    assert len(settings) == len(trials) == 14
    assert Image.open(tmp_path / "convergence.png").width > 500


def test_tsbn_against_one_eye(command, tiny_data, tmp_path):
    settings = ("size=32", "epochs=1", "pretrained=false", "backbone=resnet10t")
    options = ("--data", tiny_data, "--out", tmp_path, *(f"--set={s}" for s in settings))
    assert (
        "| one_eye |" in command("funduscope", "ablate", "tsbn-resnet50", *options, "--seeds=1").out
    )
    runs = [json.loads((tmp_path / f"{v}-0/run.json").read_text()) for v in ("one_eye", "tsbn")]
    assert [run["recipe"]["loss"]["contrastive"] for run in runs] == [0, 0.1]


def test_the_gate_has_no_ablation(command, tiny_data, tmp_path):
    done = command("funduscope", "ablate", "gate", "--data", tiny_data, "--out", tmp_path)
    assert (done.status, done.err.count("\n")) == (1, 1)
