import pytest
import torch
from sklearn.linear_model import LogisticRegression

from funduscope.errors import DataError
from funduscope_export.entries import _without_paths
from funduscope_train.initial import starting_task
from funduscope_train.loop import train
from funduscope_train.recipe import RecipeError, load_recipe
from funduscope_train.refit import Seen, fit_logistic
from funduscope_train.run import load_run
from tests.train.test_coarse import SMALL


@pytest.fixture
def seen():
    """Two features that tell the label equally well. The second moves with the camera."""
    torch.manual_seed(0)
    present = (torch.rand(400) < 0.3).float()
    features = present[:, None] + torch.randn(400, 2)
    features = 5 + 3 * features / features.std(dim=0)
    return Seen(
        features, present, 0.2 + torch.rand(400), torch.randn(100, 2) * torch.tensor([0, 3])
    )


def test_it_is_ridge_logistic_regression(seen):
    weight, bias, _ = fit_logistic(seen, ridge=0.02, steadiness=0)
    strength = 2 * 0.02 * (1.1 * 3) ** 2 * float(seen.weights.sum())
    other = LogisticRegression(C=1 / strength, tol=1e-8)
    other.fit(seen.features.double(), seen.present, seen.weights.double())
    assert weight.tolist() == pytest.approx(other.coef_[0], abs=1e-3)
    assert bias.item() == pytest.approx(other.intercept_[0], abs=1e-2)


def test_steadiness_leans_on_the_feature_that_holds_still(seen):
    plain, steadied = (fit_logistic(seen, 0.02, steadiness)[0] for steadiness in (0, 1))
    assert 0.5 < plain[1] / plain[0] < 2
    assert steadied[1] / steadied[0] < 0.2


def test_it_changes_those_heads_and_nothing_else(tiny_findings, tiny_run, tmp_path):
    recipe = load_recipe("field-heads", [*SMALL, "epochs=1", "augment={}", f"init={tiny_run}"])
    record = train(recipe, [tiny_findings], tmp_path)
    torch.manual_seed(recipe.seed)
    before, after = (
        t.network.state_dict() for t in (starting_task(recipe), load_run(tmp_path).task)
    )
    assert {name for name in before if not torch.equal(before[name], after[name])} == {
        "findings.other_disease.weight",
        "findings.other_disease.bias",
        "coarse.findings.other_disease.weight",
    }
    assert record.start["other_disease_auc"] == 0.5
    assert record.history[0].validation["other_disease_auc"] > 0.8


def test_what_it_cannot_fit_is_refused(tiny_data, tmp_path):
    with pytest.raises(RecipeError, match="no head for other_disease"):
        load_recipe("field-heads", ["findings={}"])
    with pytest.raises(DataError, match="needs eyes with other_disease and without"):
        train(load_recipe("field-heads", SMALL), [tiny_data], tmp_path)


def test_a_bundle_names_no_folder_of_the_coarse_run(tmp_path):
    recipe = load_recipe("field-heads", [f"coarse.init={tmp_path / 'coarse'}"])
    assert _without_paths(recipe.model_dump(mode="json"))["coarse"]["init"] == "coarse"
