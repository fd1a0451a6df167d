from collections import Counter

import onnx
import pytest

from funduscope import Screener
from funduscope.backends.cpu import CpuSession
from funduscope.backends.cpu_cache import open_on_cpu
from funduscope.backends.precision import derive, to_float32
from funduscope.backends.probes import probes_for
from funduscope.backends.session import disagreement
from funduscope.bundle import open_bundle
from funduscope.errors import BackendError
from funduscope_bench.rivals.runtimes import default_session
from funduscope_export.bundling import export_bundle
from funduscope_train.loop import train


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FUNDUSCOPE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="module")
def graph():
    return open_bundle().graph("dr")


def test_fusing_changes_no_answer(graph):
    class Untouched(CpuSession):
        def _derive(self, stored):
            return to_float32(onnx.load_from_string(stored)).SerializeToString()

    before, after = (
        Counter(node.op_type for node in onnx.load_from_string(model).graph.node)
        for model in (graph.onnx, derive(graph.onnx))
    )
    assert after["Clip"] - before["Clip"] == before["Min"] - after["Min"] == 2  # in normalisation
    probes = probes_for(graph)
    assert disagreement(Untouched(graph).run(probes), CpuSession(graph).run(probes)) < 1e-4


@pytest.mark.parametrize("task", ["dr", "glaucoma"])
def test_the_probes_include_disease(task):
    graph = open_bundle().graph(task)
    healthy, diseased, *_ = CpuSession(graph).run(probes_for(graph))["probabilities"][:, 0]
    assert diseased < healthy - 0.1


@pytest.mark.parametrize("finding", ["oedema", "other_disease"])
def test_the_probes_include_each_finding(graph, finding):
    healthy, *others = CpuSession(graph).run(probes_for(graph))[f"{finding}_probabilities"][:, 1]
    assert max(others) > healthy + 0.3


def test_gelus_are_fused_and_the_answers_stay(tiny_recipe, tiny_data, tmp_path):
    recipe = tiny_recipe("backbone=convnext_atto", "freeze=[]", "epochs=1")
    train(recipe, [tiny_data], tmp_path / "run")
    graph = export_bundle([tmp_path / "run"], tmp_path / "bundle", None).graph("dr")
    plain, fused = to_float32(onnx.load_from_string(graph.onnx)), derive(graph.onnx)
    before, after = (
        Counter(node.op_type for node in model.graph.node)
        for model in (plain, onnx.load_from_string(fused))
    )
    assert after["Gelu"] == before["Erf"] > after["Erf"] == 0
    diseased = probes_for(graph)[1:2]
    expected = default_session(plain.SerializeToString()).run(None, {"image": diseased})
    found = CpuSession(graph).run(diseased)
    assert disagreement(dict(zip(found, expected, strict=True)), found) < 2e-3


def test_a_graph_is_prepared_once_and_again_if_damaged(graph, cache, caplog):
    probes, answers = probes_for(graph)[1:2], []

    def prepared():
        caplog.clear()
        with caplog.at_level("INFO", "funduscope"), open_on_cpu(graph) as session:
            answers.append(session.run(probes))
        return "This happens once" in caplog.text

    assert [prepared(), prepared()] == [True, False]
    assert disagreement(*answers) == 0
    (file,) = cache.glob("cpu/*")
    file.write_bytes(file.read_bytes()[:-1])
    assert prepared()


def test_a_cache_that_cannot_be_written_stops_nothing(graph, cache):
    cache.touch()
    assert open_on_cpu(graph).run(probes_for(graph)[:1])["probabilities"].shape == (1, 5)


@pytest.mark.parametrize(
    ("backend", "precision"), [("cpu", "fp16"), ("tensorrt", "fp32"), ("cpu", "int8")]
)
def test_impossible_choices(backend, precision):
    with pytest.raises(BackendError, match="precision"):
        Screener(None, backend, precision)


def test_build_prepares_the_cpu_ahead_of_time(command, cache):
    done = command("funduscope", "build", "--backend=cpu")
    assert "dr: ready for the CPU" in done.out
    assert len(list(cache.glob("cpu/*"))) == len(open_bundle().manifest.tasks)
