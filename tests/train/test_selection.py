from collections import Counter

import numpy as np

from funduscope.datasets.splits import Split
from funduscope_bench.accuracy.predictions import choose_rows
from funduscope_train.data.selection import select_rows
from funduscope_train.tasks import create_task


def test_the_papers_test_set_is_balanced_and_shares_no_patient(tiny_recipe, tmp_path):
    grades = np.random.default_rng(0).choice(5, (600, 2), p=[0.6, 0.1, 0.2, 0.05, 0.05])
    lines = [
        f"{n}_{eye},{g[i]}" for n, g in enumerate(grades) for i, eye in enumerate(("left", "right"))
    ]

    def select(lines, *overrides):
        (tmp_path / "trainLabels.csv").write_text("\n".join(["image,level", *lines]))
        recipe = tiny_recipe("balanced_test=12", *overrides)
        return select_rows(recipe, create_task(recipe, False), [tmp_path])

    rows = select(lines)
    assert Counter(r.dr_grade for r in rows if r.split == "test") == dict.fromkeys(range(5), 12)
    assert len({(row.patient, row.split) for row in rows}) == len({row.patient for row in rows})
    assert Counter(row.split for row in rows)["train"] > 850
    assert select(lines, "seed=3") == rows
    benchmarked = choose_rows([tmp_path], Split.TEST, False, balanced_test=12).rows
    assert benchmarked == [row for row in rows if row.split == "test"]

    solution = "\n".join(["image,level", *(f"t{line}" for line in lines)])
    (tmp_path / "retinopathy_solution.csv").write_text(solution)
    tested = [row for row in select(lines) if row.patient.startswith("t")]
    assert Counter((r.dr_grade, r.split) for r in tested) == {(g, "test"): 12 for g in range(5)}


def test_a_given_split_stands(tiny_recipe, tiny_data):
    recipe = tiny_recipe("balanced_test=1")
    rows = select_rows(recipe, create_task(recipe, False), [tiny_data])
    assert Counter(row.split for row in rows) == {"train": 15, "val": 6, "test": 4}
