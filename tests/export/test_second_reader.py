from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit

from funduscope.bundle import open_bundle
from funduscope.datasets.rows import Row
from funduscope.errors import BundleError, DataError
from funduscope.evaluation.calibration import threshold_for
from funduscope.screening.second_reading import doubt
from funduscope_export.bundling import export_bundle
from funduscope_export.second_reader import Read, fit_pair
from funduscope_train.recipe import load_recipe
from funduscope_train.run import load_run


def reads(count, first_sees, second_sees):
    """Two cameras. Each network's log-odds are noise, plus so much for each grade."""
    rng, made = np.random.default_rng(0), []
    for number in range(count):
        grade = int(rng.choice(5, p=(0.6, 0.1, 0.15, 0.1, 0.05)))
        ill = {name: int(rng.random() < 0.1) for name in ("oedema", "other_disease")}

        def answers(sees, grade=grade, ill=ill):
            steps = rng.normal(sees * grade) - np.arange(1, 5) * 2
            said = {"probabilities": -np.diff(expit([np.inf, *steps, -np.inf]))}
            for name, present in ill.items():
                log_odds = rng.normal(6 * present - 3)
                said[f"{name}_probabilities"] = expit([-log_odds, log_odds])
            return said | {n.replace("probabilities", "evidence"): np.ones((2, 2)) for n in said}

        row = Row(folder=Path(f"camera{number % 2}"), image="", split="val", dr_grade=grade, **ill)
        made.append(Read(row, answers(first_sees), answers(second_sees)))
    return made


@pytest.fixture
def fit(tiny_run):
    run = load_run(tiny_run)
    recipe = load_recipe("field-large", []).model_dump(mode="json")
    run = replace(run, record=run.record.model_copy(update={"recipe": recipe}))
    return lambda cases: fit_pair(open_bundle().manifest.models.dr, run, cases)


def test_the_weight_goes_to_the_network_that_sees_the_disease(fit):
    first, second = (fit(reads(600, *sight))[0]["probabilities"][1] for sight in ((2, 0), (0, 2)))
    assert first.first > 1 > 0.3 > first.second
    assert second.second > 1 > 0.3 > second.first


def test_most_healthy_eyes_are_spared_the_second_reader_and_few_ill_ones(fit):
    mixes, grader = fit(cases := reads(600, 2, 2))
    asked = {True: [], False: []}
    for read in cases:
        ill = bool(read.row.dr_grade >= 2 or read.row.oedema or read.row.other_disease)
        asked[ill].append(doubt(mixes, read.first) >= 0)
    assert np.mean(asked[True]) > 0.9 > 0.3 > np.mean(asked[False])
    assert all(head.calibration.fitted for head in grader.heads("dr").values())


def test_too_few_cases_are_refused(fit):
    with pytest.raises(DataError, match="too few cases in val to join"):
        fit(reads(30, 2, 2))


def test_a_run_of_another_size_is_refused_before_any_work(tiny_run, tiny_data, tmp_path):
    with pytest.raises(BundleError, match="must have size 512"):
        export_bundle([tiny_run], tmp_path / "out", open_bundle(), second_reader_data=[tiny_data])


def test_an_easy_camera_does_not_hide_a_hard_ones_misses():
    easy, hard = np.linspace(0.3, 1, 400), np.linspace(0.01, 0.5, 40)
    scores, sets = np.concatenate([easy, hard]), ["easy"] * 400 + ["hard"] * 40
    assert (hard >= threshold_for(scores, 0.9)).mean() < 0.5
    assert (hard >= threshold_for(scores, 0.9, sets)).mean() >= 0.8
