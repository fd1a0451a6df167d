import pytest

from funduscope_train.recipe import RecipeError, load_recipe, shipped_recipes


@pytest.mark.parametrize("name", shipped_recipes())
def test_shipped_recipes_load(name):
    assert load_recipe(name).name == name


def test_a_file_with_overrides(tmp_path):
    (tmp_path / "mine.toml").write_text("epochs = 3\n[loss]\nmargin = 1")
    recipe = load_recipe(str(tmp_path / "mine.toml"), ["optimiser.name=sgd", "augment.zoom=[1,2]"])
    assert (recipe.name, recipe.epochs, recipe.loss.margin) == ("mine", 3, 1)
    assert (recipe.optimiser.name, recipe.augment.zoom) == ("sgd", (1, 2))


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("epoch=1", "epoch: no such setting"),
        ("epochs=0", "epochs: .*greater than 0"),
        ("epochs", "key=value"),
        ("epochs.x=1", "no settings under it"),
        ("size=100", "multiple of 32"),
        ("loss.distance=cosine", "loss.distance: .*'scaled'"),
        ("augment.zoom=[2,1]", "lower bound comes first"),
        ("task=cataract", "one of dr, gate"),
    ],
)
def test_bad_settings(override, cause):
    with pytest.raises(RecipeError, match=cause):
        load_recipe("dr-edge", [override])


def test_bad_names_and_files(tmp_path):
    with pytest.raises(RecipeError, match=r"one of .*dr-edge"):
        load_recipe("dr-egde")
    (tmp_path / "x.toml").write_text("epochs = = 3")
    with pytest.raises(RecipeError, match=r"x\.toml: .*line 1"):
        load_recipe(str(tmp_path / "x.toml"))


def test_the_papers_rows_differ_only_in_what_it_says():
    def row(name):
        recipe = load_recipe(name)
        loss = recipe.loss
        shared = recipe.model_dump(exclude={"name", "head", "loss"})
        return shared, (recipe.head, loss.contrastive, loss.mse, loss.grading)

    expected = {
        "resnet50": ("linear", 0, 0, False),
        "resnet50-mse": ("linear", 0, 1, False),
        "tsbn-resnet50": ("linear", 0.1, 0, False),
        "biranet": ("biranet", 0, 0, True),
        "tsbn-biranet": ("biranet", 0.1, 0, True),
    }
    for name, own in expected.items():
        assert row(name) == (row("resnet50")[0], own)
