import numpy as np
import pytest
import torch

from funduscope_train.data.loader import Batch
from funduscope_train.initial import starting_task
from funduscope_train.loop import train
from funduscope_train.recipe import RecipeError, load_recipe
from funduscope_train.run import load_run
from funduscope_train.tasks import create_task
from tests.conftest import TINY
from tests.support.pictures import retina
from tests.train.test_findings import PLAIN, samples

SMALL = [*TINY, *PLAIN, "device=cpu", "coarse.backbone=resnet10t"]


def small_task(*overrides):
    torch.manual_seed(0)
    return create_task(load_recipe("field-edge", [*SMALL, *overrides]), False)


def crop(size):
    return torch.from_numpy(np.array(retina(size=size))).permute(2, 0, 1).float()[None]


def test_it_sees_a_broad_pallor_that_the_grader_does_not_and_neither_sees_exposure():
    network, healthy = small_task("size=512").network, crop(512)
    across = torch.linspace(-1, 1, 512)
    pale = healthy * (1 + 0.3 * (-(across**2 + across[:, None] ** 2) / 0.2).exp())

    def moved(normalise, changed):
        before = normalise(healthy)
        return float((normalise(changed) - before).norm() / before.norm())

    def coarse(images):
        return network.coarse.normalise(torch.nn.functional.avg_pool2d(images, 4))

    assert moved(coarse, pale) > 3 * moved(network.normalise, pale)
    assert moved(coarse, pale) > 3 * moved(coarse, 0.7 * healthy)


def test_only_its_own_findings_read_it():
    network, images = small_task().network.eval(), crop(64)
    before = dict(zip(network.outputs, network.infer(images), strict=True))
    torch.nn.init.constant_(network.coarse.findings["other_disease"].weight, 0.1)
    after = dict(zip(network.outputs, network.infer(images), strict=True))
    changed = {name for name in before if not torch.equal(before[name], after[name])}
    assert changed == {"other_disease_probabilities", "other_disease_evidence"}


def test_its_part_of_the_map_is_its_grad_cam():
    network, images = small_task("size=128", "coarse.shrink=1").network.eval(), crop(128)
    view = network.coarse
    torch.nn.init.normal_(view.findings["other_disease"].weight, 0.1)
    features = view(images)
    odds = network.log_odds(
        "other_disease", network.head_inputs(network.feature_map(images), features)
    )
    (gradient,) = torch.autograd.grad(odds.sum(), features)
    expected = (gradient.sum((2, 3), keepdim=True) * features).sum(1)
    # Halving each side averages four cells.
    expected = torch.nn.functional.avg_pool2d(expected, 2).relu()
    assert expected.any()
    torch.testing.assert_close(network.infer(images)[-1], expected)


def test_a_step_trains_it_with_the_rest():
    task = small_task()
    torch.nn.init.normal_(task.network.coarse.findings["other_disease"].weight, std=0.1)
    given = samples(*({"other_disease": label} for label in (0, 1)))
    images = torch.cat([crop(64), crop(64).flip(3)])
    task.step(Batch(images, given, torch.empty(0, 2).long(), None), 0).loss.backward()
    assert task.network.coarse.backbone.conv1[0].weight.grad.any()


def test_a_recipe_without_its_findings_has_none():
    assert small_task("findings={}").network.coarse is None
    with pytest.raises(RecipeError, match="no finding reads"):
        starting_task(load_recipe("field-edge", [*SMALL, "findings={}", "coarse.init=run"]))


def test_it_starts_from_a_run_of_its_own_beside_weights_that_had_none(
    tiny_findings, tiny_run, tmp_path
):
    own = load_recipe("field-coarse", [*TINY, "epochs=1", "device=cpu"])
    train(own, [tiny_findings], tmp_path)
    starts = [f"init={tiny_run}", f"coarse.init={tmp_path}"]
    network = starting_task(load_recipe("field-edge", [*SMALL, *starts])).network
    for backbone, run in ((network.backbone, tiny_run), (network.coarse.backbone, tmp_path)):
        stored = load_run(run).task.network.backbone
        torch.testing.assert_close(list(backbone.parameters()), list(stored.parameters()))


def test_it_says_when_it_starts_at_random(tiny_run, caplog):
    starting_task(load_recipe("field-edge", ["init=shipped"]))
    assert "at random" not in caplog.text
    starting_task(load_recipe("field-edge", [*SMALL, f"init={tiny_run}"]))
    assert "has no coarse view, so that starts at random" in caplog.text
