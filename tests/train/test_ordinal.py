from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from funduscope import Screener
from funduscope.bundle import open_bundle
from funduscope_export.bundling import export_bundle
from funduscope_train.data.augment.other_cameras import QUIRKS, as_other_cameras, with_rims
from funduscope_train.data.patient_rotation import epoch_shares
from funduscope_train.data.sampler import Sampler
from funduscope_train.data.selection import select_rows
from funduscope_train.distillation import TrainedTeacher
from funduscope_train.initial import starting_task
from funduscope_train.loop import train
from funduscope_train.losses.distillation import joint_log_odds, taught_losses
from funduscope_train.losses.outlines import by_colour
from funduscope_train.models.ordinal import grade_probabilities, step_log_odds
from funduscope_train.optimiser import Updater
from funduscope_train.recipe import Augment, RecipeError, Sampling, load_recipe
from funduscope_train.tasks import create_task
from tests.conftest import TINY
from tests.support.pictures import retina, saved
from tests.train.test_findings import batch_of, samples

SMALL = [*TINY, "freeze=[]", "cut_after=", "device=cpu", "epochs=1", "sampling={}"]
NAN = float("nan")


def small_task(*overrides):
    torch.manual_seed(0)
    return create_task(load_recipe("field-large", [*SMALL, *overrides]), False)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.floats(-25, 25), min_size=4, max_size=4))
def test_any_four_answers_make_a_grade_that_keeps_the_odds_of_referral(answers):
    probabilities = grade_probabilities(torch.tensor([answers]))
    assert (probabilities > 0).all()
    assert float(probabilities.sum()) == pytest.approx(1, abs=1e-5)
    assert float(step_log_odds(probabilities)[0, 1]) == pytest.approx(answers[1], abs=1e-3)


@pytest.mark.parametrize(
    ("labels", "expected"),
    [  # four steps, oedema and other disease, then degeneration, occlusion, myopia and laser
        ({"dr_grade": 0}, "0000 00 0000"),
        ({"dr_grade": 2, "oedema": 1}, "1100 10 ????"),
        ({"diagnosis": "DR3"}, "111? ?? ????"),
        ({"diagnosis": "NPDR"}, "1??0 ?0 ????"),
        ({"diagnosis": "BRVO", "other_disease": 1}, "???? ?1 0100"),
        ({"diagnosis": "Pathological myopia", "other_disease": 1}, "0000 01 0010"),
        ({"diagnosis": "Maculopathy", "other_disease": 1}, "???? ?1 ?000"),
        ({}, "???? ?? ????"),
    ],
)
def test_a_label_teaches_what_it_says_and_no_more(labels, expected):
    answers = small_task().answers(samples(labels)[0].row)
    assert "".join(str(int(a)) if weight else "?" for a, weight in answers) == expected.replace(
        " ", ""
    )


def test_each_data_set_gets_its_own_odds():
    task, clinic = small_task(), {"folder": Path("clinic")}
    task.prepare(samples(*[{"dr_grade": 0}] * 7, {"dr_grade": 2}, *[clinic | {"dr_grade": 2}] * 3))
    assert task.set_odds[[0, -1], 1].exp().tolist() == pytest.approx([2 / 8, 4])


def test_every_question_is_learnt():
    task = small_task("augment={}", "optimiser.learning_rate=1e-3")
    kinds = [{"dr_grade": 0}, {"dr_grade": 4, "oedema": 1, "diagnosis": "laser"}]
    ill = {"diagnosis": "age-related, brvo, myopia", "other_disease": 1}
    rows = samples(*kinds, ill, {"dr_grade": 1})
    task.prepare(rows)
    batch, updater = batch_of(rows, [0, 3]), Updater(task, task.recipe.optimiser, False)
    batch.images.uniform_(20, 255)
    for _ in range(12):
        updater.update(task.step(batch, 0).loss, 1)
    answered = task.network(batch.images).log_odds + task.set_odds > 0
    assert (answered == task.truth.bool())[task.weights > 0].all()


def test_fellow_eyes_are_compared_only_if_nothing_else_differs():
    task = small_task()
    rows = samples({"dr_grade": 0}, {"dr_grade": 0, "other_disease": 1}, {"dr_grade": 0}, {})
    task.prepare(rows)

    def contrast(pair):
        batch = batch_of(rows, pair)
        batch.images.uniform_(20, 255)
        return task.step(batch, 0).logged["contrastive"].item()

    assert contrast([0, 2]) > 0 == contrast([0, 1]) == contrast([0, 3])


def test_a_mask_is_split_into_red_and_bright_lesions():
    images, mask = torch.full((1, 3, 64, 64), 100.0), torch.zeros(1, 1, 64, 64)
    images[..., 8:12, 8:12], images[..., 40:44, 20:24] = 70, 140
    mask[images[:, :1] != 100] = 1
    assert by_colour(images, mask, 16)[0].nonzero().tolist() == [[0, 2, 2], [1, 10, 5]]


def test_a_rim_cuts_one_side_off_the_share_of_crops_asked_for_and_spares_the_disc():
    torch.manual_seed(0)
    crops = torch.full((400, 3, 32, 32), 100.0)
    cut = with_rims(crops, 0.35)
    assert (cut == 0).flatten(1).any(dim=1).float().mean() == pytest.approx(0.35, abs=0.06)
    assert (cut[..., 13:19, 13:19] == 100).all()
    assert with_rims(crops, 0).equal(crops)


def test_other_cameras_change_the_retina_and_leave_the_surround_black():
    torch.manual_seed(0)
    crops = torch.from_numpy(np.array(retina(size=96))).permute(2, 0, 1).float().repeat(4, 1, 1, 1)
    assert all(not quirk(crops).allclose(crops, atol=0.5) for quirk in QUIRKS)
    changed = as_other_cameras(crops, 1)
    assert not changed[crops.amax(1, keepdim=True).expand_as(crops) <= 3].any()
    assert not changed[0].equal(changed[1])


def test_teachers_count_alike_however_boldly_they_answer():
    first = torch.tensor([[-1.0, NAN, NAN], [0, NAN, NAN], [1, NAN, NAN]])
    bold = torch.tensor([[50.0, 1, NAN], [30, 2, NAN], [40, 6, NAN]])
    joint = joint_log_odds([first, bold])
    expected = torch.tensor([[0, 1, NAN], [-0.5, 2, NAN], [0.5, 6, NAN]])
    torch.testing.assert_close(joint, expected, equal_nan=True)
    own = joint.nan_to_num(3).requires_grad_()
    taught_losses(own, joint).sum().backward()
    assert own.grad.abs().max() < 1e-6


def test_a_data_set_can_be_shown_several_times_an_epoch_and_differs_each_time():
    rows = samples({"folder": Path("few")}, {}, {})
    shares = epoch_shares(rows, Sampling(sets={"few": 3}), ["dr_grade"])
    plans = Sampler(rows, 8, shares=shares).training(1, Augment(rotation=90), True)
    draws = [planned for plan in plans for planned in plan.images]
    assert sorted(planned.index for planned in draws) == [0, 0, 0, 1, 2]
    assert len({planned.warp.tobytes() for planned in draws}) == 5


def test_a_misleading_label_is_ignored(tiny_findings):
    task = small_task(f'ignore={{{tiny_findings.name}=["other_disease"]}}')
    rows = select_rows(task.recipe, task, [tiny_findings])
    assert {row.other_disease for row in rows} == {None}
    with pytest.raises(RecipeError, match="choose one of"):
        small_task('ignore.mexico=["edema"]')


def test_early_layers_learn_more_slowly_and_new_ones_faster():
    task = small_task()
    groups = Updater(task, task.recipe.optimiser, False).optimiser.param_groups
    rates = {weight: group["peak_lr"] / 1.6e-4 for group in groups for weight in group["params"]}
    first, *_, last = task.network.backbone.parameters()
    assert [rates[w] for w in (first, last, task.network.head.weight)] == pytest.approx([0.4, 1, 6])


@pytest.mark.parametrize("kind", ["field", "disc"])
def test_a_small_network_learns_from_a_large_one_and_the_shipped_one_and_then_screens(
    kind, tiny_findings, tmp_path, monkeypatch
):
    own = ["curriculum.student_backbone=resnet10t", "curriculum.student_size=64"] * (kind == "disc")
    train(load_recipe(f"{kind}-large", [*SMALL, *own]), [tiny_findings], tmp_path / "large")
    teachers = f'teachers=["{(tmp_path / "large").as_posix()}", "shipped"]'
    small = [*SMALL, *own, teachers, "backbone=mobilenetv3_small_050"]
    record = train(load_recipe(f"{kind}-small", small), [tiny_findings], tmp_path / "small")
    assert record.history[0].training["taught"] > 0

    monkeypatch.delattr(TrainedTeacher, "_infer")  # resuming asks no teacher again
    longer = load_recipe(f"{kind}-small", [*small, "epochs=2"])
    assert len(train(longer, [tiny_findings], tmp_path / "small", resume=True).history) == 2

    bundle = export_bundle([tmp_path / "small"], tmp_path / "bundle", open_bundle())
    model = bundle.manifest.tasks[longer.task]
    assert model.provenance.recipe["teachers"] == ["large", "shipped"]
    with Screener(bundle.folder, backend="cpu") as screener:
        (photo,) = screener.examine(saved(retina()))
    assert len(photo.result.findings) == 4


@pytest.mark.parametrize("kind", ["field", "disc"])
def test_a_transformer_teaches_its_answers_and_features_on_each_varied_crop(
    kind, tiny_findings, tmp_path, monkeypatch
):
    own = ["curriculum.student_backbone=resnet10t", "curriculum.student_size=64"] * (kind == "disc")
    recipe = {"field": "field-dino", "disc": "disc-large-gpu"}[kind]
    dino = load_recipe(recipe, [*SMALL, *own, "backbone=test_vit"])
    train(dino, [tiny_findings], tmp_path / "dino")
    teacher = export_bundle([tmp_path / "dino"], tmp_path / "teacher", None)
    assert "lesions" not in teacher.manifest.tasks[dino.task].outputs

    asked, read = [], TrainedTeacher.read
    monkeypatch.setattr(TrainedTeacher, "read", lambda t, x: asked.append(x.sum()) or read(t, x))
    small = [*SMALL, *own, f'teachers=["{(tmp_path / "dino").as_posix()}"]']
    for epochs in (1, 3):
        recipe = load_recipe(f"{kind}-small-gpu", [*small, f"epochs={epochs}"])
        record = train(recipe, [tiny_findings], tmp_path / "small", resume=True)
    assert record.history[-1].training["hint"] < record.history[0].training["hint"]
    assert len({float(each) for each in asked}) == len(asked) > 3


def test_live_teachers_are_scaled_by_their_usual_answers_and_not_by_one_batch():
    usual = torch.tensor([[[-1.0], [1]], [[10], [30]]])
    assert joint_log_odds([torch.tensor([[1.0]]), torch.tensor([[50.0]])], usual).item() == (
        pytest.approx(2)
    )


def test_a_network_keeps_its_start_when_a_finding_is_left_out_or_added(tiny_findings, tmp_path):
    def started(init, *overrides):
        recipe = load_recipe("field-edge", [*SMALL, f"init={init}", *overrides])
        network = starting_task(recipe).network.eval()
        return dict(zip(network.outputs, network.infer(images), strict=True))

    images, fewer = 255 * torch.rand(2, 3, 64, 64), "findings={other_disease={}}"
    train(load_recipe("field-edge", [*SMALL, fewer]), [tiny_findings], tmp_path)
    before = started(tmp_path, fewer)
    more, none = started(tmp_path), started(tmp_path, "findings={}")
    assert set(none) < set(before) < set(more)
    torch.testing.assert_close(before, {name: more[name] for name in before})
    torch.testing.assert_close(none, {name: before[name] for name in none})


def test_the_papers_heads_say_that_they_take_no_teacher(tiny_recipe, tiny_data, tmp_path):
    with pytest.raises(RecipeError, match="ordinal"):
        train(tiny_recipe('teachers=["shipped"]'), [tiny_data], tmp_path)


def test_training_the_outlines_alone_changes_no_answer():
    task = small_task("lesions.alone=true")
    learning = {
        name.split(".")[0] for name, w in task.network.named_parameters() if w.requires_grad
    }
    assert learning == {"lateral", "outline"}
    rows = samples({"dr_grade": 0}, {"dr_grade": 2}, {"dr_grade": 0, "other_disease": 1})
    assert [task.wants(each.row) for each in rows] == [True, False, False]
    assert task.wants(samples({"dr_grade": 2, "split": "val"})[0].row)  # for export's calibration

    task.prepare(rows)
    batch = batch_of(rows)
    batch.images.uniform_(20, 255)
    before = task.eval().network(batch.images)
    Updater(task, task.recipe.optimiser, False).update(task.train().step(batch, 0).loss, 1)
    after = task.eval().network(batch.images)
    assert after.log_odds.equal(before.log_odds)
    assert not after.lesions.equal(before.lesions)
