import json
import sys

import pytest
import torch

from funduscope.backends import cuda
from funduscope.backends.cpu import CpuSession
from funduscope.bundle import open_bundle
from funduscope_train.recipe import load_recipe, shipped_recipes
from funduscope_train.run import load_run

# The others are trained in test_ordinal.py, with a tiny transformer.
FOR_A_CPU = [name for name in shipped_recipes() if not load_recipe(name).live_teachers]
# Between them, these have every backbone and every head that any of those has.
EXPORTED = (
    "dr-edge",
    "field-edge",
    "field-large",
    "tsbn-resnet50",
    "tsbn-biranet",
    "gate",
    "glaucoma-edge",
    "egdcl",
)
# One for each task, with a figure of its own.
EVALUATED = {"gate": "eye_accuracy", "field-edge": "referable_auc", "glaucoma-edge": "auc"}


def parts_of_graph(name):
    recipe = load_recipe(name).model_dump()
    around = ("task", "normalise", "pooling", "head", "mirror")
    return {
        (recipe["backbone"], recipe.get("cut_after")),
        (*map(recipe.get, around), bool(recipe.get("smoothing"))),
        *recipe.get("findings", ()),
    }


def test_the_exported_recipes_stand_for_all():
    covered = set().union(*map(parts_of_graph, EXPORTED))
    assert set().union(*map(parts_of_graph, FOR_A_CPU)) == covered


def check_exported_map(run, bundle):
    """The graph's evidence is Grad-CAM of the log-odds of disease, as autograd gives it."""
    trained = load_run(run)
    network, task, crops = trained.task.network, trained.recipe.task, trained.crops[:2]
    for weight in network.backbone.state_dict().values():
        weight.copy_(weight.half())  # as the bundle stores it
    images = crops.permute(0, 3, 1, 2).float()
    features = network.feature_map(images)
    if getattr(network, "mirror", False):
        features = (features + network.feature_map(images.flip(3)).flip(3)) / 2
    logits, ill = (
        (network.classify(features)[0], 2) if task == "dr" else (network.classify(features), 1)
    )
    log_odds = logits[:, ill:].logsumexp(1) - logits[:, :ill].logsumexp(1)
    (gradient,) = torch.autograd.grad(log_odds.sum(), features)
    terms = (gradient.sum((2, 3), keepdim=True) * features).detach()
    with CpuSession(open_bundle(bundle).graph(task)) as session:
        exported = session.run(crops.numpy())["evidence"]
    assert exported == pytest.approx(
        terms.sum(1).relu().numpy(), abs=2e-3 * float(terms.sum(1).abs().max())
    )


@pytest.mark.parametrize("recipe", FOR_A_CPU)
def test_train_export_build_screen(command, recipe, tiny_data, tiny_findings, tmp_path):
    def succeed(*arguments):
        done = command("funduscope", *arguments)
        assert done.status == 0, done.err
        return done.out

    run, bundle = tmp_path / "run", tmp_path / "bundle"
    settings = ["size=64", "epochs=1", "batch_size=8", "pretrained=false"]
    settings += ["loader=dali"] * (sys.platform == "linux")
    if recipe.endswith("-small"):
        settings += ["teachers=[]"]  # test_ordinal.py trains them with teachers
    if recipe == "gate":
        settings += ["self_label_epochs=[1]", "decoys=0.3", "faults=0.5"]
    data = tiny_findings if recipe.startswith("field-") else tiny_data
    succeed("train", recipe, "--data", data, "--out", run, *(f"--set={s}" for s in settings))
    if recipe not in EXPORTED:
        assert load_run(run).record.best_epoch == 1
        return
    assert "run run, exported in bundle" in succeed("export", run, "--out", bundle)

    if getattr(load_recipe(recipe), "head", None) == "ordinal":
        assert open_bundle(bundle).manifest.models.dr.outputs["lesions"] == (2, 16, 16)
    elif recipe != "gate":
        check_exported_map(run, bundle)

    if figure := EVALUATED.get(recipe):
        figures = json.loads(succeed("evaluate", run, "--data", data, "--json"))
        assert (figures["images"], figures["share_with_result"]) == (6, 1)
        assert figures[figure] is not None

    built = succeed("build", "--bundle", bundle)
    assert f"{load_recipe(recipe).task}: built" in built
    assert ("agree with the CPU" if cuda.has_driver() else "have not been run") in built

    eyes = [f"--{eye}={tiny_data / f'0_{eye}.jpg'}" for eye in ("left", "right")]
    result = json.loads(succeed("screen", *eyes, "--bundle", bundle, "--json"))
    assert result["bundle"]["name"] == "bundle"
    if recipe == "gate":  # one epoch teaches a gate too little to let anything through reliably
        assert result["eyes"]["left"]["photos"][0]["cause"] is None
    else:
        assert sum(result["eyes"]["left"]["dr"]["probabilities"]) == pytest.approx(1, abs=1e-4)
        assert 0 < result["eyes"]["left"]["glaucoma"]["probability"] < 1
        assert result["bundle"]["calibrated"] is False


def test_camera_originals(command, real_data):
    done = command("funduscope", "screen", real_data / "camera-originals", "--json")
    outcomes = {r["patient"]: r for r in map(json.loads, done.out.splitlines())}
    assert done.status == 0
    assert outcomes["proliferative"]["outcome"] in ("refer", "refer_urgent")
    assert not outcomes["healthy"]["eyes"]["right"]["dr"]["referable"]  # the left is borderline
