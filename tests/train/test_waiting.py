"""A training step must never wait for the GPU.

PyTorch's `meta` device stands in for one. Its tensors hold no values, so whatever would fetch one
raises, and `Waits` counts the calls that would wait though they need none.
"""

import threading
from contextlib import nullcontext
from dataclasses import replace

import pytest
import torch
from PIL import Image, ImageDraw
from torch.overrides import TorchFunctionMode

from funduscope.datasets.labels import read_labels
from funduscope_train.data import seeded_threads
from funduscope_train.data.cache import FieldCropper, cache_crops
from funduscope_train.data.gate.faults import uniform
from funduscope_train.data.loader import batches, choose_loader
from funduscope_train.data.sampler import Sampler
from funduscope_train.data.transfer import rows, send
from funduscope_train.recipe import load_recipe
from funduscope_train.tasks import create_task
from tests.train.test_findings import FINDINGS

GPU, SIZE = torch.device("meta"), 128


def on(device, value):
    return isinstance(value, torch.Tensor) and value.device.type == device


class Waits(TorchFunctionMode):
    """Counts uploads that block: `to`, new tensors from lists, and indices from the host."""

    count = 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, function.__name__
        result = function(*args, **kwargs)
        if name in ("__getitem__", "__setitem__") and on("meta", args[0]):
            indices = args[1] if isinstance(args[1], tuple) else [args[1]]
            self.count += any(isinstance(each, list) or on("cpu", each) for each in indices)
        elif name in ("tensor", "as_tensor", "new_tensor"):
            self.count += on("meta", result) and not on("meta", args[-1])
        elif name in ("to", "copy_") and on("meta", result) and not kwargs.get("non_blocking"):
            self.count += on("cpu", args[name == "copy_"])
        return result


def waits_in(work):
    with Waits() as waits:
        try:
            work()
        except (RuntimeError, NotImplementedError) as error:
            if "meta" not in str(error).lower() and "data-dependent" not in str(error):
                raise
            return waits.count + 1
    return waits.count


@pytest.mark.parametrize(
    ("work", "expected"),
    [
        (lambda x: float(x.sum()), 1),
        (lambda x: x.tolist(), 1),
        (lambda x: x.cpu(), 1),
        (lambda x: x[x > 0], 1),
        (lambda x: x[[0, 1]], 1),
        (lambda x: x.new_tensor([1, 2]) + torch.ones(2).to(x), 2),
        (lambda x: torch.tensor([1], device=GPU), 1),
        (lambda x: rows(x, torch.ones(3) > 0) + send(torch.ones(3), GPU), 0),
    ],
)
def test_each_way_of_waiting_is_counted(work, expected):
    values = torch.zeros(3, device=GPU)
    assert waits_in(lambda: work(values)) == expected


@pytest.fixture(scope="module")
def samples(tiny_data, tmp_path_factory):
    """The first has a lesion, and its outline."""
    first, *rest = cache_crops(read_labels(tiny_data)[:8], FieldCropper(SIZE))
    folder = tmp_path_factory.mktemp("outlined")
    crop, outline = Image.open(first.crop), Image.new("L", (SIZE, SIZE))
    for picture, colour in ((crop, (90, 10, 10)), (outline, 255)):
        ImageDraw.Draw(picture).circle((70, 50), 2, colour)
    crop.save(folder / "crop.png")
    outline.save(folder / "outline.png")
    return [replace(first, crop=folder / "crop.png", attention=folder / "outline.png"), *rest]


def prepared(name, samples, *settings):
    torch.manual_seed(0)
    small = [] if name == "gate" else ["backbone=resnet10t", "freeze=[]"]
    small += ["cut_after="] if name.endswith("-large") else []
    recipe = load_recipe(name, [f"size={SIZE}", *small, *settings])
    task = create_task(recipe, pretrained=False)
    task.prepare(samples)
    return task, Sampler(samples, 4).training(1, recipe.augment, task.pair_eyes)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("dr-edge", [FINDINGS, "lesions.graft=1", "lesions.macular=0.5", "artefacts=1"]),
        ("field-large", ["augment.other_cameras=1"]),
        ("disc-large", ["curriculum.student_backbone=resnet10t"]),
        ("tsbn-biranet", []),
        ("gate", ["decoys=0.3", "faults=0.5"]),
        ("glaucoma-edge", ["rim=1"]),
        ("egdcl", []),
    ],
)
def test_loading_and_a_step_never_wait(samples, name, settings, monkeypatch):
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())  # `meta` has none
    task, plans = prepared(name, samples, *settings)
    assert name != "dr-edge" or task.bank.usable
    task.to(GPU)
    losses = []

    def epoch():
        for batch in task.feed(choose_loader("torchvision"), samples, plans, SIZE):
            losses.append(task.step(batch, 0.1).loss)
            losses[-1].backward()

    assert waits_in(epoch) == 0
    assert [loss.device for loss in losses] == [GPU] * len(plans)


def test_examples_that_were_made_ahead_are_those_of_their_own_batch(samples):
    task, plans = prepared("dr-edge", samples, FINDINGS, "lesions.graft=1", "artefacts=0.5")
    loader = choose_loader("torchvision")
    torch.manual_seed(1)
    ahead = [task.examples(batch) for batch in task.feed(loader, samples, plans, SIZE)]
    torch.manual_seed(1)
    loaded = batches(loader, samples, plans, SIZE, torch.device("cpu"))
    for early, batch in zip(ahead, loaded, strict=True):
        torch.testing.assert_close(vars(early), vars(task.examples(batch)), rtol=0, atol=0)
        assert not early.images.equal(batch.images)


def test_each_example_has_its_own_draws_and_training_keeps_its_threads():
    def drawn():
        torch.manual_seed(0)
        begun = seeded_threads.start_each(lambda _: (uniform(0, 1), threading.current_thread()), 20)
        return zip(*(each.result() for each in begun), strict=True)

    before = torch.get_num_threads()
    (first, threads), (second, _) = drawn(), drawn()
    assert first == second
    assert len(set(first)) == 20
    assert threading.current_thread() not in threads
    assert torch.get_num_threads() == before
