from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

from funduscope.datasets.labels import read_labels
from funduscope.errors import DataError
from funduscope.photo.files.source import read
from funduscope.photo.retina import load_retina
from funduscope_train.data.cache import FieldCropper, cache_crops
from funduscope_train.data.loader import batches, choose_loader
from funduscope_train.data.sampler import Sampler
from funduscope_train.recipe import Augment

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def samples(tiny_data):
    return cache_crops(read_labels(tiny_data), FieldCropper(64))


def load(name, samples, plans):
    if name == "dali":
        pytest.importorskip("nvidia.dali", reason="DALI needs Linux")
    return list(batches(choose_loader(name), samples, plans, 64, CPU))


def test_the_loaders_agree(samples, tiny_recipe):
    plans = Sampler(samples, 6).training(1, tiny_recipe().augment, pair_eyes=True)
    assert {planned.jpeg_quality < 100 for plan in plans for planned in plan.images} == {
        True,
        False,
    }
    for a, b in zip(load("dali", samples, plans), load("torchvision", samples, plans), strict=True):
        assert a.samples == b.samples
        assert (a.images - b.images).abs().mean((1, 2, 3)).max() < 0.6


@pytest.mark.parametrize("name", ["dali", "torchvision"])
def test_a_batch_for_the_host_is_the_same(samples, name):
    plans = Sampler(samples[:4], 4).evaluation()
    (expected,) = load(name, samples, plans)
    (found,) = batches(choose_loader(name), samples, plans, 64, CPU, to_host=True)
    assert found.images.equal(expected.images)


@pytest.mark.parametrize("name", ["dali", "torchvision"])
def test_eyes_stay_paired_through_shuffling(samples, name, tmp_path):
    # Each picture is a flat grey that encodes its patient, so the pixels themselves are checked.
    coded = [replace(s, crop=tmp_path / f"{index}.jpg") for index, s in enumerate(samples)]
    for sample in coded:
        level = 10 * int(sample.row.patient) + 4 * (sample.row.eye == "right")
        Image.new("RGB", (64, 64), (level,) * 3).save(sample.crop, quality=100)
    orders = []
    for epoch in (1, 2):
        loaded = load(name, coded, Sampler(coded, 5).training(epoch, Augment(), pair_eyes=True))
        pairs = [b.images[pair, 0, 32, 32].tolist() for b in loaded for pair in b.pairs]
        assert sorted(pairs) == [[10 * patient, 10 * patient + 4] for patient in range(12)]
        assert sum(len(batch.samples) for batch in loaded) == len(coded)
        orders.append(pairs)
    assert orders[0] != orders[1]


@pytest.mark.parametrize("name", ["dali", "torchvision"])
def test_validation_sees_each_image_once_as_the_runtime_does(samples, name):
    loaded = load(name, samples, Sampler(samples, 8).evaluation())
    assert [sample for batch in loaded for sample in batch.samples] == samples
    images = torch.cat([batch.images for batch in loaded]).permute(0, 2, 3, 1).numpy()
    crops = np.stack([load_retina(read(sample.row.path), 64).crop(64) for sample in samples])
    assert np.abs(images - crops).mean() < 0.6


def test_variation_depends_on_seed_epoch_and_row_alone(samples, tiny_recipe):
    def gammas(batch_size=4, seed=0, epoch=1):
        plans = Sampler(samples, batch_size, seed).training(epoch, tiny_recipe().augment, True)
        return {planned.index: planned.gamma for plan in plans for planned in plan.images}

    assert gammas() == gammas(batch_size=10)
    assert gammas(seed=1) != gammas() != gammas(epoch=2)
    assert len(set(gammas().values())) == len(samples)


def test_the_same_id_in_two_data_sets_is_two_patients(samples, tmp_path):
    left, right = samples[:2]
    elsewhere = replace(right, row=right.row.model_copy(update={"folder": tmp_path}))
    assert Sampler([left, right], 4).training(1, Augment(), True)[0].pairs
    assert not Sampler([left, elsewhere], 4).training(1, Augment(), True)[0].pairs


def test_the_cache_mends_itself_and_names_bad_files(samples, tmp_path):
    good = samples[0].crop.read_bytes()
    samples[0].crop.write_bytes(good[:100])
    assert cache_crops([samples[0].row], FieldCropper(64))[0].crop.read_bytes() == good
    (tmp_path / "labels.csv").write_text("image,dr_grade\nbad.jpg,1\ngone.jpg,1")
    (tmp_path / "bad.jpg").write_bytes(good[:900])
    with pytest.raises(DataError, match=r"bad\.jpg: .*cut short.*1 more"):
        cache_crops(read_labels(tmp_path), FieldCropper(64))
