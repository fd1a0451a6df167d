import subprocess
import sys
from pathlib import Path

import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from funduscope_train.data.cache import cache_crops
from funduscope_train.data.loader import choose_loader
from funduscope_train.process_group import ProcessGroup
from funduscope_train.run import load_run
from funduscope_train.validation import predict
from tests.conftest import TINY

MEMBER = Path(__file__).parents[1] / "support" / "team_member.py"


def test_two_processes_end_equal_and_validate_each_image_once(tiny_data, tmp_path):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    torchrun += ["--standalone", "--local-addr=127.0.0.1"]
    recipe = [*TINY, "epochs=1", "batch_size=4", "device=cpu"]
    command = [*torchrun, MEMBER, tiny_data, tmp_path, *recipe]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, check=False)
    assert done.returncode == 0, done.stderr
    first, second = (torch.load(tmp_path / f"{rank}.pt") for rank in (0, 1))
    torch.testing.assert_close(first["state"], second["state"], rtol=0, atol=0)
    assert len({*first["trained"], *second["trained"]}) == 15
    assert max(len(first["trained"]), len(second["trained"])) <= 9
    assert (first["validated"], second["validated"]) == (4, 2)

    run = load_run(tmp_path / "run")
    samples = cache_crops(run.validation_rows, run.task.cropper())
    alone, _ = predict(run.task, samples, run.recipe, choose_loader("auto"))
    torch.testing.assert_close(run.validation_outputs, alone, atol=1e-4, rtol=1e-3)
    assert run.record.processes == 2


@settings(derandomize=True, deadline=None)
@given(batches=st.integers(1, 30), size=st.integers(1, 9))
def test_shares(batches, size):
    teams, everything = (
        [ProcessGroup(torch.device("cpu"), r, size) for r in range(size)],
        range(batches),
    )
    assert sorted(b for team in teams for b in team.share(everything)) == list(everything)
    equal = [team.equal_share(everything) for team in teams]
    assert {b for share in equal for b in share} == set(everything)
    assert {len(share) for share in equal} == {-(-batches // size)}
