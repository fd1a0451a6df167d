import pytest
import timm
import torch

from funduscope.backends.cpu import CpuSession
from funduscope.backends.probes import probes_for
from funduscope.bundle import open_bundle
from funduscope_train.initial import starting_task
from funduscope_train.recipe import load_recipe
from funduscope_train.run import load_run
from tests.conftest import TINY


@pytest.fixture
def offline(monkeypatch):
    create = timm.create_model

    def without_download(name, pretrained=False, **options):
        assert not pretrained
        return create(name, **options)

    monkeypatch.setattr(timm, "create_model", without_download)


def test_it_first_scores_its_start_and_warns_of_a_small_val(
    command, tiny_run, tiny_data, tmp_path, offline
):
    settings = [*TINY, "pretrained=true", "epochs=1", "device=cpu", f"init={tiny_run}"]
    options = ("--data", tiny_data / "labels.csv", "--out", tmp_path)
    done = command("funduscope", "train", "dr-edge", *options, *(f"--set={s}" for s in settings))
    order = [done.err.index(text) for text in ("val is too small", "Before training", "Epoch 1/1")]
    assert order == sorted(order)
    before = load_run(tiny_run).record
    score = before.history[before.best_epoch - 1].validation["score"]
    assert load_run(tmp_path).record.start["score"] == pytest.approx(score)
    assert f"against {score:.3f} before training" in done.out


def test_the_shipped_weights_also_start_the_student(offline):
    task = starting_task(
        load_recipe("disc-small", ["init=shipped", 'curriculum.student_backbone=""'])
    )
    torch.testing.assert_close(
        task.student.backbone.state_dict(), task.network.backbone.state_dict()
    )


def test_the_whole_field_network_trains_on_from_the_shipped_graph(offline):
    network = starting_task(load_recipe("field-edge", ["init=shipped"])).network.eval()
    graph = open_bundle().graph("dr")
    crops = probes_for(graph)[1:2]
    with torch.no_grad(), CpuSession(graph) as session:
        found = network.infer(torch.tensor(crops).permute(0, 3, 1, 2).float())
        expected = session.run(crops)
    for name, values in zip(network.outputs, found, strict=True):
        assert values.numpy() == pytest.approx(expected[name], abs=0.01), name
