"""The real thing. `make gpu-check` runs these on a machine with an NVIDIA GPU."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from funduscope import Screener
from funduscope.backends import cuda
from funduscope.datasets.labels import read_labels
from funduscope_export.bundling import export_bundle
from funduscope_train.data import dali_loader, torchvision_loader
from funduscope_train.data.cache import FieldCropper, cache_crops
from funduscope_train.data.sampler import Sampler
from funduscope_train.loop import train
from funduscope_train.recipe import load_recipe
from tests.support.pictures import retina, saved, with_spots

pytestmark = pytest.mark.gpu


def test_tensorrt_matches_the_cpu_from_many_threads(screener, caplog):
    photos = [saved(with_spots(retina(), 15 * n, seed=n)) for n in range(7)]
    with Screener(backend="tensorrt") as gpu, ThreadPoolExecutor(4) as pool:
        batches = [photos[start:] for start in range(7)]
        for batch, found in zip(batches, pool.map(gpu.examine, batches), strict=True):
            for ours, cpus in zip(found, screener.examine(batch), strict=True):
                expected = cpus.result.dr.probabilities
                assert ours.result.dr.probabilities == pytest.approx(expected, abs=0.02)
                risk = cpus.result.glaucoma.probability
                assert ours.result.glaucoma.probability == pytest.approx(risk, abs=0.02)
    assert "without CUDA graph replay" not in caplog.text


def test_closing_gives_the_memory_back():
    def free_after_a_session():
        with Screener(backend="tensorrt") as gpu:
            gpu.screen(saved(retina()))
        return cuda.find_gpu().cuda.call("cudaMemGetInfo")

    free = [free_after_a_session() for _ in range(6)]
    assert free[1] - free[-1] < 20e6


def test_dali_on_the_gpu_matches_torchvision(tiny_data, tiny_recipe):
    samples = cache_crops(read_labels(tiny_data), FieldCropper(128))
    plans = Sampler(samples, 6).training(1, tiny_recipe().augment, pair_eyes=True)
    loaded = (m.load(plans, 128, torch.device("cuda")) for m in (dali_loader, torchvision_loader))
    for (dali, indices), (reference, expected) in zip(*loaded, strict=True):
        assert dali.is_cuda
        assert indices == expected
        assert (dali.float() - reference.float()).abs().mean() < 2


@pytest.mark.parametrize("name", ["dr-edge", "gate", "glaucoma-edge"])
def test_mixed_precision_training_resumes_and_exports(name, tiny_data, tmp_path):
    for epochs in (1, 2):
        recipe = load_recipe(
            name, ["size=64", "pretrained=false", "device=cuda", f"epochs={epochs}"]
        )
        record = train(recipe, [tiny_data], tmp_path / "run", resume=True)
    assert len(record.history) == 2
    assert export_bundle([tmp_path / "run"], tmp_path / "bundle", None).manifest.tasks
