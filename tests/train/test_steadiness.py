import numpy as np
import pytest
import torch

from funduscope_train.data.augment.retakes import retake
from funduscope_train.data.loader import Batch
from funduscope_train.losses.tsbn import disagreement
from funduscope_train.recipe import load_recipe
from funduscope_train.tasks import create_task
from tests.support.pictures import retina
from tests.train.test_findings import samples

CROP = torch.from_numpy(np.array(retina(size=256))).permute(2, 0, 1).float()


def test_disagreement_is_the_divergence_both_ways():
    p, q = torch.tensor([[0.5, 0.5], [0.2, 0.8]]), torch.tensor([[0.9, 0.1], [0.2, 0.8]])
    both_ways = (p * (p / q).log()).sum() + (q * (q / p).log()).sum()
    assert disagreement(p.log() + 3, q.log()) == pytest.approx(both_ways / 2 / len(p))


@pytest.mark.parametrize("seed", range(8))
def test_a_retake_is_another_picture_of_the_same_retina(seed):
    torch.manual_seed(seed)
    original = CROP.clone()
    again = retake(original, 0.4)
    assert torch.equal(original, CROP)
    assert 0 <= again.min() < again.max() <= 255
    assert not again[:, :8, :8].any()
    assert not torch.equal(again, CROP)
    assert np.corrcoef(again[0].flatten(), CROP[0].flatten())[0, 1] > 0.5


def test_the_second_takes_add_only_their_own_term():
    def step(weight):
        torch.manual_seed(0)
        small = ["size=256", "backbone=resnet10t", "lesions={}", f"steadiness.weight={weight}"]
        task = create_task(load_recipe("field-edge", small), False)
        torch.nn.init.normal_(task.network.head.weight, std=0.05)
        given = samples(*({"dr_grade": grade} for grade in (0, 2, 4)))
        return task.step(Batch(CROP.repeat(3, 1, 1, 1), given, torch.empty(0, 2).long(), None), 0)

    plain, steadied = step(0), step(5)
    unsteadiness = steadied.logged["unsteadiness"].item()
    assert unsteadiness > 0
    assert (steadied.loss - plain.loss).item() == pytest.approx(5 * unsteadiness, rel=1e-3)
