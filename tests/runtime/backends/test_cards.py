import subprocess
import sys

import pytest

from funduscope.backends import cards, cuda
from funduscope.errors import BackendError

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="its nvidia-smi is a shell script")

OLD_DRIVER = """case "$1" in
*compute_cap*) echo 'Field "compute_cap" is not a valid field to query.'; exit 2;;
*) echo 'Tesla T4, 470.256.02';;
esac"""


@pytest.fixture
def nvidia_smi(tmp_path, monkeypatch):
    def install(script):
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "nvidia-smi").chmod(0o755)

    monkeypatch.setenv("PATH", str(tmp_path))
    return install


@pytest.mark.parametrize(
    ("script", "extra", "advice"),
    [
        ("echo 'GeForce RTX 4060, 580.65.06, 8.9'", "tensorrt", '".[tensorrt]"'),
        ("echo 'GeForce GTX 1650, 579.1, 7.5'", "tensorrt-cu12", 'pip install ".[tensorrt-cu12]"'),
        ("echo 'P400, 581.15, 6.1'; echo 'RTX 5090, 581.15, 12.0'", "tensorrt", "for the RTX 5090"),
        ("echo 'GeForce GTX 1080, 580.65.06, 6.1'", None, "too old for TensorRT"),
        ("echo 'RTX A2000, 525.60.13, 8.6'", None, "update the NVIDIA driver"),
        (OLD_DRIVER, None, "T4 has driver 470"),
        ("echo 'Thor, N/A, [N/A]'", None, '".[tensorrt]"'),
        ("echo 'NVIDIA-SMI has failed'; exit 9", None, '".[tensorrt]"'),
    ],
)
def test_the_card_and_its_driver_choose_what_to_install(nvidia_smi, script, extra, advice):
    nvidia_smi(script)
    assert advice in cards.advice()
    if extra:
        assert cards.extra_for(cards.find_card()) == extra
    else:
        with pytest.raises(BackendError):
            cards.extra_for(cards.find_card())


@pytest.mark.parametrize(("capability", "printed"), [("8.6", "tensorrt-cu12\n"), ("5.0", "")])
def test_make_is_told_the_extra_or_nothing(nvidia_smi, capability, printed):
    nvidia_smi(f"echo 'Card, 550.1, {capability}'")
    done = subprocess.run([sys.executable, "-m", cards.__name__], capture_output=True, text=True)
    assert (done.stdout, bool(done.returncode)) == (printed, not printed)
    assert ("will use the CPU" in done.stderr) == (not printed)


def test_a_driver_too_old_for_the_bindings_is_explained(nvidia_smi, monkeypatch):
    pytest.importorskip("cuda.bindings", reason="needs the tensorrt-rtx extra")
    if cuda.has_driver():
        pytest.skip("with a driver, the bindings do not call it insufficient")
    nvidia_smi("echo 'RTX A2000, 550.54.14, 8.6'")
    monkeypatch.setattr(cuda, "has_driver", lambda: True)
    with pytest.raises(BackendError, match="has driver 550, and CUDA 13 needs 580"):
        cuda.find_gpu()
