import shutil
from types import SimpleNamespace

import pytest
import torch
from safetensors.torch import save_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from funduscope.datasets.labels import Row
from funduscope.errors import FunduscopeError
from funduscope_train import loop, run
from funduscope_train.calibrated import fit_calibration
from funduscope_train.curves import CURVES
from funduscope_train.initial import load_initial_weights
from funduscope_train.loop import train
from funduscope_train.optimiser import Updater, rate_factor
from funduscope_train.recipe import Optimiser, RecipeError, load_recipe
from funduscope_train.tasks import create_task


def test_a_killed_run_resumes_to_the_same_weights(
    tiny_recipe, tiny_data, tiny_run, tmp_path, monkeypatch
):
    save = run.save_checkpoint

    def die_in_the_second_epoch(folder, record, tensors):
        if len(record.history) == 2:
            raise KeyboardInterrupt
        save(folder, record, tensors)

    with monkeypatch.context() as patch:
        patch.setattr(run, "save_checkpoint", die_in_the_second_epoch)
        with pytest.raises(KeyboardInterrupt):
            train(tiny_recipe(), [tiny_data], tmp_path)
    train(tiny_recipe(), [tiny_data], tmp_path, resume=True)
    torch.testing.assert_close(run.load_checkpoint(tmp_path)[1], run.load_checkpoint(tiny_run)[1])
    assert {f.name for f in tmp_path.iterdir()} == {run.BEST, run.CHECKPOINT, "run.json", CURVES}
    curves = EventAccumulator(str(tmp_path / CURVES)).Reload().Scalars("training/loss")
    history = run.load_checkpoint(tiny_run)[0].history
    assert [point.step for point in curves] == [1, 2]
    assert [point.value for point in curves] == pytest.approx([e.training["loss"] for e in history])


def test_training_learns_and_never_sees_the_test_split(tiny_recipe, tiny_data, tmp_path):
    still = ["augment={}", "artefacts=0", "lesions={}", "freeze=[]", "loader=torchvision"]
    record = train(tiny_recipe("epochs=8", *still), [tiny_data], tmp_path)
    assert record.history[-1].training["loss"] < record.history[0].training["loss"] / 2
    assert record.data == {tiny_data.name: {"train": 15, "val": 6}}


def test_a_run_is_never_overwritten_or_resumed_as_something_else(
    tiny_recipe, tiny_data, tiny_run, tmp_path
):
    with pytest.raises(run.RunError, match="--resume"):
        train(tiny_recipe(), [tiny_data], tiny_run)
    with pytest.raises(run.RunError, match="different seed"):
        train(tiny_recipe("seed=5"), [tiny_data], tiny_run, resume=True)
    labels = shutil.copytree(tiny_data, tmp_path / "data") / "labels.csv"
    labels.write_text(labels.read_text().replace("train,0", "train,1"))
    with pytest.raises(run.RunError, match="different photographs"):
        train(tiny_recipe(), [labels.parent], tiny_run, resume=True)


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("backbone=nonesuch", "no model named"),
        ("freeze=['layer9']", "has no layer9"),
        ("optimiser.learning_rate=1e30", "lower optimiser.learning_rate"),
    ],
)
def test_what_cannot_train_says_why(tiny_recipe, tiny_data, tmp_path, override, cause):
    with pytest.raises(FunduscopeError, match=cause):
        train(tiny_recipe(override), [tiny_data], tmp_path)


def test_pickles_and_newer_formats_are_refused(tmp_path):
    torch.save({"weights": torch.ones(1)}, tmp_path / run.BEST)
    with pytest.raises(run.RunError, match="damaged"):
        run.load_run(tmp_path)
    save_file({"weights": torch.ones(1)}, tmp_path / run.BEST, {"format": "2"})
    with pytest.raises(run.RunError, match="newer Funduscope"):
        run.load_run(tmp_path)


def test_the_papers_schedule_divides_the_rate_after_stale_epochs():
    def factor(*scores):
        history = [SimpleNamespace(validation={"score": score}) for score in scores]
        settings = Optimiser(schedule="plateau", patience=2)
        return rate_factor(settings, 0.5, SimpleNamespace(history=history))

    assert [factor(1, 0), factor(1, 0, 2, 0), factor(1, 0, 1)] == [1, 1, 0.1]


def test_training_can_start_from_a_run_or_a_bundle(tiny_recipe, tiny_run, tiny_bundle):
    trained = run.load_run(tiny_run).task.network.state_dict()
    for source in (tiny_run, tiny_bundle.folder):
        network = create_task(tiny_recipe(), pretrained=False).network
        load_initial_weights(network, "dr", str(source))
        for name, weight in network.state_dict().items():
            if weight.is_floating_point():
                torch.testing.assert_close(weight, trained[name], rtol=1e-3, atol=1e-4)
    with pytest.raises(RecipeError, match="init: shipped has no"):
        load_initial_weights(network, "dr", "shipped")


def test_a_run_from_before_a_setting_existed_resumes_without_it(tiny_recipe, tiny_data, tmp_path):
    train(tiny_recipe("epochs=1", "artefacts=0", "lesions={}"), [tiny_data], tmp_path)
    record, tensors = run.load_checkpoint(tmp_path)
    del record.recipe["artefacts"], record.recipe["lesions"]
    run.save_checkpoint(tmp_path, record, tensors)
    resumed = train(tiny_recipe(), [tiny_data], tmp_path, resume=True)
    assert (len(resumed.history), resumed.recipe["artefacts"]) == (2, 0)


def test_the_recipe_caps_the_referable_threshold(tiny_recipe):
    grades = [0, 2] * 20
    rows = [Row(folder=".", image="x", split="val", dr_grade=grade) for grade in grades]
    outputs = {"probabilities": 0.02 + 0.9 * torch.eye(5)[grades]}
    trained = SimpleNamespace(validation_rows=rows, validation_outputs=outputs)
    fitted = [fit_calibration(trained, tiny_recipe(f"highest_threshold={t}"))[0] for t in (1, 0.2)]
    assert [calibration.referable_threshold for calibration in fitted] == [0.5, 0.2]


@pytest.mark.parametrize("name", ["dr-edge", "field-edge", "glaucoma-edge", "gate"])
def test_it_trains_in_bfloat16_where_the_processor_has_it(name, tiny_data, tmp_path, monkeypatch):
    def loss(mixed):
        small = ["size=64", "epochs=1", "pretrained=false", "device=cpu", "sampling={}"]
        recipe = load_recipe(name, [*small, f"mixed_precision={mixed}"])
        return train(recipe, [tiny_data], tmp_path / mixed).history[0].training["loss"]

    monkeypatch.setattr(loop, "half_precision", lambda device: torch.bfloat16)
    halved, full = loss("true"), loss("false")
    assert halved != full
    assert halved == pytest.approx(full, rel=0.1)


def test_heads_have_their_own_rate_and_only_weights_decay(tiny_recipe):
    recipe = tiny_recipe("optimiser.head_rate=3")
    task = create_task(recipe, pretrained=False)
    groups = Updater(task, recipe.optimiser, False).optimiser.param_groups
    settings = {w: (g["peak_lr"] / 8e-4, g["weight_decay"]) for g in groups for w in g["params"]}
    head, block = task.network.head, task.network.backbone.layer4[0]
    found = [settings[w] for w in (head.weight, head.bias, block.conv1.weight, block.bn1.weight)]
    assert found == [pytest.approx(pair) for pair in ((3, 0.05), (3, 0), (1, 0.05), (1, 0))]
