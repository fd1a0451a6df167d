import copy

import pytest
import torch
from torch import nn

from funduscope.backends.quantise import WEIGHT_LEVELS
from funduscope_export import int8_tuning
from funduscope_export.equalise import equalise
from funduscope_export.parity import ParityError
from funduscope_export.rounding import round_weights
from funduscope_train.models.network import Network
from funduscope_train.recipe import load_recipe
from funduscope_train.tasks import create_task


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def smooth_crops(count, size):
    return nn.functional.interpolate(255 * torch.rand(count, 3, 9, 9), size, mode="bilinear")


def uneven(network):
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.weight.uniform_(0.2, 1.5)
            layer.bias.normal_(0, 0.1)
        elif isinstance(layer, nn.Linear):
            layer.weight.normal_(0, 0.02)
    return network.eval()


class Small(Network):
    outputs = ("probabilities",)

    def __init__(self, activation=nn.ReLU):
        super().__init__()
        layers = [
            layer
            for inputs in (3, 16)
            for layer in (nn.Conv2d(inputs, 16, 3), nn.BatchNorm2d(16), activation())
        ]
        self.backbone = nn.Sequential(*layers)
        uneven(self)

    def infer(self, images):
        return (self.backbone(images / 64 - 2).mean((2, 3)).softmax(1),)


@pytest.mark.parametrize(
    ("recipe", "backbone"),
    [
        ("field-edge", "resnet10t"),
        ("field-edge", "seresnet18"),
        ("biranet", "resnet14t"),
        ("glaucoma-edge", "resnet18"),
        ("gate", "resnet18"),
    ],
)
def test_equalising_changes_weights_and_no_output(recipe, backbone):
    settings = ["size=64", f"backbone={backbone}", "freeze=[]"]
    settings += ["cut_after=layer3.0"] if recipe == "gate" else []
    network, crops = create_task(load_recipe(recipe, settings), False).network, smooth_crops(3, 64)
    equalised = copy.deepcopy(uneven(network))
    equalise(equalised, crops[:2])
    inner = "backbone.layer1.0.bn1.weight"
    assert not torch.equal(equalised.get_parameter(inner), network.get_parameter(inner))
    for found, expected in zip(equalised.infer(crops), network.infer(crops), strict=True):
        torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-3)


def test_equalised_channels_peak_alike():
    network, crops = Small(), smooth_crops(4, 32)

    def spread():
        peaks = network.backbone[:3](crops / 64 - 2).amax((0, 2, 3))
        return peaks.max() / peaks.median()

    assert spread() > 1.5
    equalise(network, crops)
    assert spread() == pytest.approx(1, abs=1e-4)


def test_no_gain_is_passed_through_an_activation_that_would_feel_it():
    network = Small(nn.SiLU)
    before = copy.deepcopy(network.state_dict())
    equalise(network, smooth_crops(2, 32))
    torch.testing.assert_close(network.state_dict(), before)


def test_rounded_weights_lie_on_the_runtimes_grid_and_beat_the_nearest():
    network, crops = Small(), smooth_crops(12, 32)
    rounded, nearest = copy.deepcopy(network), copy.deepcopy(network)
    round_weights(rounded, crops[:8])
    for index in (0, 3):
        ours, plain = rounded.backbone[index].weight, nearest.backbone[index].weight
        steps = ours.abs().amax((1, 2, 3), keepdim=True) / WEIGHT_LEVELS
        torch.testing.assert_close(ours / steps, (ours / steps).round(), atol=1e-3, rtol=0)
        plain.copy_((plain / steps).round() * steps)
    unseen = crops[8:] / 64 - 2
    errors = [
        (each.backbone(unseen) - network.backbone(unseen)).std() for each in (rounded, nearest)
    ]
    assert errors[0] < errors[1] / 2


def test_tuning_that_moves_an_answer_is_refused(monkeypatch):
    network, crops = Small(), smooth_crops(4, 32)
    assert 0 < int8_tuning.tuned_for_int8(network, crops, "run")[1] < 0.001
    monkeypatch.setattr(
        int8_tuning, "round_weights", lambda tuned, _: tuned.backbone[4].bias[0].add_(3)
    )
    with pytest.raises(ParityError, match=r"run: tuning it for INT8 moves a probability by 0\.\d"):
        int8_tuning.tuned_for_int8(network, crops, "run")


def test_a_tuned_network_is_not_tuned_again_until_it_has_trained():
    crops = smooth_crops(4, 32)
    once, moved = int8_tuning.tuned_for_int8(Small(), crops, "run")
    assert moved > 0
    stored, others = once.half().float(), smooth_crops(4, 32)
    twice, _ = int8_tuning.tuned_for_int8(stored, others, "run")
    torch.testing.assert_close(twice.state_dict(), stored.state_dict(), atol=0, rtol=0)
    stored.backbone[3].weight.add_(1e-3 * torch.randn(16, 16, 3, 3))
    assert int8_tuning.tuned_for_int8(stored, others, "run")[1] > 0
