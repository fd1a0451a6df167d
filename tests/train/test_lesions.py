import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw

from funduscope.datasets.labels import read_labels
from funduscope_train.data.augment.artefacts import add_artefacts
from funduscope_train.data.augment.lesions import LesionBank
from funduscope_train.data.augment.macula import Macula
from funduscope_train.data.cache import FieldCropper, cache_crops
from funduscope_train.data.loader import batches, choose_loader
from funduscope_train.data.sampler import Sampler
from funduscope_train.tasks import create_task
from tests.support.pictures import retina, saved

SIZE = 192


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    """An ungraded eye with three outlined haemorrhages, and a healthy one."""
    folder, healthy = tmp_path_factory.mktemp("lesions"), retina(size=600)
    mask = Image.new("L", healthy.size)
    for x, y in ((300, 200), (400, 350), (250, 420)):
        ImageDraw.Draw(mask).circle((x, y), 9, 255)
    ill = Image.composite(healthy.point(lambda level: level // 2), healthy, mask)
    for name, picture in (("ill", ill), ("healthy", healthy), ("mask", mask)):
        (folder / f"{name}.png").write_bytes(saved(picture, "PNG"))
    rows = "image,split,dr_grade,lesion_mask\nill.png,train,,mask.png\nhealthy.png,train,0,"
    (folder / "labels.csv").write_text(rows)
    return cache_crops(read_labels(folder), FieldCropper(SIZE, lesions=True))


def pixels(sample):
    return torch.from_numpy(np.array(Image.open(sample.crop))).permute(2, 0, 1).float()


def test_a_graft_changes_the_retina_only_at_its_outlines(samples):
    torch.manual_seed(0)
    bank, healthy = LesionBank(samples), pixels(samples[1])
    assert {kind: len(found) for kind, found in bank.kinds.items()} == {(True, True): 3}
    grafted, outline = bank.graft(healthy)
    assert (grafted[1] / healthy[1])[outline > 0.9].mean() < 0.8
    near = torch.nn.functional.max_pool2d(outline[None], 11, 1, 5)[0] > 0
    torch.testing.assert_close(grafted[:, ~near], healthy[:, ~near], atol=1, rtol=0)


def test_a_grafted_eye_is_referable_and_a_mask_alone_teaches_no_grade(samples, tiny_recipe):
    recipe = tiny_recipe(f"size={SIZE}", "lesions.graft=1", "artefacts=0")
    task = create_task(recipe, pretrained=False)
    task.prepare(samples)
    plans = Sampler(samples, 2).evaluation()
    (batch,) = batches(choose_loader("torchvision"), samples, plans, SIZE, torch.device("cpu"))
    made = task.examples(batch)
    assert (made.grades.tolist(), made.outlined.tolist()) == ([-1, 2], [True, True])
    assert task.class_weights.tolist() == [0, 0, 1, 0, 0]  # as they are after grafting
    assert made.images[0].equal(batch.images[0])
    assert made.outlines.flatten(1).amax(1).min() > 0.9
    step = task.step(batch, 0)
    step.loss.backward()
    assert len(step.logged["lesions"]) == 2
    assert task.lesion_head.weight.grad.any()


def test_exudates_are_grafted_at_the_macula(samples):
    torch.manual_seed(0)
    bank, healthy, macula = LesionBank(samples), pixels(samples[1]), Macula(0.3, -0.2, 0.15)
    lighter = torch.tensor([-1, -1, -1, 1])[:, None, None]
    bank.kinds[False, True] = [lighter * lesion for lesion in bank.kinds[True, True]]
    for _ in range(5):
        grafted, outline = bank.graft(healthy, macula)
        assert macula.holds((outline > 0.5) & (grafted[1] > healthy[1]))


def test_artefacts_leave_the_surround_black(samples):
    torch.manual_seed(0)
    healthy = pixels(samples[1])
    spoilt = add_artefacts(healthy, 1)
    assert not spoilt[:, healthy.amax(0) == 0].any()
    assert (spoilt - healthy).abs().mean() > 3
    assert 0 <= spoilt.min() <= spoilt.max() <= 255
