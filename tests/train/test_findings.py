from pathlib import Path

import numpy as np
import pytest
import torch

from funduscope.datasets.labels import Row
from funduscope_train.data.augment.macula import Macula, find_macula
from funduscope_train.data.cache import Sample
from funduscope_train.data.loader import Batch
from funduscope_train.data.patient_rotation import epoch_shares, whose_turn
from funduscope_train.optimiser import Updater
from funduscope_train.recipe import RecipeError, Sampling, load_recipe
from funduscope_train.tasks import create_task
from funduscope_train.tasks.tsbn_examples import ExampleMaker
from tests.support.pictures import retina

FINDINGS = "findings={oedema={absent_to_grade=1}, other_disease={absent_to_grade=3}}"
PLAIN = ("artefacts=0", "lesions={}")


def samples(*labels):
    return [
        Sample(Row(**{"folder": Path(), "image": str(i), "split": "train", **each}), Path(), {})
        for i, each in enumerate(labels)
    ]


def batch_of(given, pairs=()):
    images = torch.zeros(len(given), 3, 64, 64)
    return Batch(images, given, torch.tensor(pairs).long().view(-1, 2), None)


@pytest.mark.parametrize(
    "name", ["resnet50", "tsbn-resnet50", "biranet", "tsbn-biranet", "dr-edge"]
)
def test_every_head_learns(name):
    """On fixed features, so that the backbone cannot make up for a head that does not."""
    torch.manual_seed(0)
    small = ["backbone=resnet10t", "freeze=[]", 'optimiser={name="adamw", learning_rate=5e-4}']
    recipe = load_recipe(name, ["size=64", *small, *PLAIN, *[FINDINGS] * (name == "dr-edge")])
    task, grades = create_task(recipe, pretrained=False), torch.arange(20) % 5
    given = samples(
        *({"dr_grade": g, "oedema": g % 2, "other_disease": g // 3} for g in grades.tolist())
    )
    features = (torch.randn(5, 512, 1, 1)[grades] + torch.randn(20, 512, 2, 2)).relu()
    task.network.feature_map = lambda images: features
    task.prepare(given)
    updater, steps = Updater(task, recipe.optimiser, False), []
    for _ in range(15):
        steps.append(task.step(batch_of(given, list(range(20))), 0))
        updater.update(steps[-1].loss, 1)
    for name in recipe.findings:
        assert steps[-1].logged[name] < steps[0].logged[name] / 2, name
    # Not the logged one, which the grading weight lowers once the likeliest grade is right.
    entropy = torch.nn.functional.cross_entropy(task.network.classify(features)[0], grades)
    assert entropy < np.log(5) / 2


def test_a_missing_label_is_masked_and_a_presumed_one_weighs_less():
    given = samples(
        *({"oedema": label} for label in (1, 0, 0, 0)),
        {"dr_grade": 1, "folder": Path("other")},
        {"dr_grade": 2, "folder": Path("other")},
    )
    made = ExampleMaker(load_recipe("dr-edge", [FINDINGS, *PLAIN]), given, np.ones(6))(
        batch_of(given)
    )
    assert made.present["oedema"].tolist() == [1, 0, 0, 0, 0, 0]
    assert made.weights["oedema"].tolist() == pytest.approx([2, 2 / 3, 2 / 3, 2 / 3, 0.3, 0])
    assert not made.weights["other_disease"].any()  # no eye has it, so nothing is presumed


def test_eyes_that_differ_in_a_finding_are_not_drawn_together():
    task = create_task(
        load_recipe("dr-edge", [FINDINGS, *PLAIN, "size=64", "backbone=resnet10t"]), False
    )
    given = samples(*({"dr_grade": 0, "other_disease": label} for label in (0, 1, 0, 0)))
    assert len(task.step(batch_of(given, [0, 1, 2, 3]), 0).logged["d_equal"]) == 1


def test_each_findings_map_is_its_grad_cam():
    torch.manual_seed(0)
    network = create_task(
        load_recipe("dr-edge", [FINDINGS, "size=64", "backbone=resnet10t"]), False
    ).network
    images, head = 255 * torch.rand(2, 3, 64, 64), network.findings["other_disease"]
    torch.nn.init.normal_(head.weight, 0.1)
    features = network.eval().feature_map(images)
    (gradient,) = torch.autograd.grad(head(network.pool(features)).sum(), features)
    expected = (gradient.sum((2, 3), keepdim=True) * features).sum(1).relu()
    outputs = dict(zip(network.outputs, network.infer(images), strict=True))
    assert expected.any()
    torch.testing.assert_close(outputs["other_disease_evidence"], expected)


def test_only_a_condition_of_the_whole_field_can_share_the_grader():
    with pytest.raises(RecipeError, match="choose one of oedema, other_disease"):
        load_recipe("field-edge", ["findings.glaucoma={}"])


def test_patients_take_turns_with_all_their_photographs():
    given = samples(*({"patient": str(i // 2), "dr_grade": 3 * (i < 1)} for i in range(80)))
    shares = epoch_shares(given, Sampling(healthy=0.25), ["dr_grade"])
    epochs = [whose_turn(given, shares, 0, epoch) for epoch in range(1, 5)]
    assert np.bincount(np.concatenate(epochs)).tolist() == [4, 4] + [1] * 78
    assert all(index ^ 1 in taken for taken in epochs for index in taken)


@pytest.mark.parametrize(("healthy", "share"), [(2, 1), (8, 0.5), (80, 0.25)])
def test_even_sets_show_as_many_healthy_eyes_as_diseased_where_they_can(healthy, share):
    others = [{"folder": Path("other"), "dr_grade": 0}] * 9
    given = samples(*[{"dr_grade": 0}] * healthy, *[{"dr_grade": 2}] * 8, *others)
    settings = Sampling(healthy=0.25, diseased=0.5, even_sets=True)
    shares = epoch_shares(given, settings, ["dr_grade"])
    assert shares.tolist() == [share] * healthy + [0.5] * 8 + [0.25] * 9


@pytest.mark.parametrize(("column", "oedema"), [(52, True), (62, None), (90, False)])
def test_exudates_mean_oedema_within_one_disc_diameter(column, oedema):
    exudates = torch.zeros(100, 100, dtype=torch.bool)
    exudates[50, column] = True
    assert Macula(0, 0, 0.2).holds(exudates) is oedema


def test_the_macula_follows_the_crops_warp(tmp_path, screener):
    retina(size=256).save(tmp_path / "crop.jpg")
    fovea = screener.examine(tmp_path / "crop.jpg")[0].result.reading.fovea
    sample = Sample(samples({})[0].row, tmp_path / "crop.jpg", {})
    found = find_macula(sample, torch.tensor([[-1.0, 0, 0.2], [0, 1, 0]]))
    assert (found.x, found.y, found.radius) == pytest.approx(
        (0.2 - fovea.x, fovea.y, 0.27), abs=0.05
    )
