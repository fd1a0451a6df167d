import json
import shutil
from collections import Counter
from dataclasses import replace

import onnx
import pytest

from funduscope import Screener
from funduscope.backends import quantise
from funduscope.backends.cpu import CpuSession, Int8Session
from funduscope.backends.cpu_cache import open_on_cpu
from funduscope.backends.precision import derive, to_float32
from funduscope.backends.probes import probes_for
from funduscope.backends.session import disagreement
from funduscope.bundle import MANIFEST, SHIPPED, open_bundle
from funduscope.errors import BackendError
from funduscope.system.compute import Precision
from funduscope_bench.rivals.runtimes import default_session
from tests.support.pictures import retina, saved


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FUNDUSCOPE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="module")
def graph():
    return open_bundle().graph("dr")


def test_folding_and_fusing_change_no_answer(graph):
    class Untouched(CpuSession):
        def _derive(self, stored):
            return to_float32(onnx.load_from_string(stored)).SerializeToString()

    folded = quantise.fold_batch_norms(onnx.load_from_string(derive(graph.onnx)))
    operations = Counter(node.op_type for node in folded.graph.node)
    assert operations["Clip"] > operations["Min"] == 0
    norms = [node for node in folded.graph.node if node.op_type == "BatchNormalization"]
    assert {node.input[1].split(".")[1] for node in norms} == {"coarse"}  # which stays in FP32
    probes, session = probes_for(graph), CpuSession(graph, optimised=folded.SerializeToString())
    assert disagreement(Untouched(graph).run(probes), session.run(probes)) < 1e-4


def test_a_deepened_stem_gives_the_same_sums(graph):
    model = quantise.deepen_stem(
        quantise.fold_batch_norms(onnx.load_from_string(derive(graph.onnx)))
    )
    assert "SpaceToDepth" in {node.op_type for node in model.graph.node}
    probes, session = probes_for(graph), CpuSession(graph, optimised=model.SerializeToString())
    assert disagreement(CpuSession(graph).run(probes), session.run(probes)) < 1e-4


def sparing(graph, stages):
    model = quantise.fold_batch_norms(onnx.load_from_string(derive(graph.onnx)))
    ranges = {
        name: graph.model.int8_ranges[name] for name in quantise.integer_tensors(model, stages)
    }
    return replace(graph, model=graph.model.model_copy(update={"int8_ranges": ranges}))


def test_the_first_stages_can_be_left_in_float(graph):
    counts = [len(sparing(graph, stages).model.int8_ranges) for stages in range(5)]
    assert counts == [30, 22, 15, 8, 0]


def test_the_last_convolutions_can_be_left_in_float(graph):
    model = quantise.fold_batch_norms(onnx.load_from_string(derive(graph.onnx)))
    whole, short = (quantise.integer_tensors(model, 0, tail) for tail in (0, 2))
    assert whole == list(graph.model.int8_ranges)
    assert short == whole[:-4]  # the last block's input, its two convolutions and their sum


@pytest.mark.parametrize("task", ["dr", "glaucoma"])
def test_the_probes_include_disease(task):
    graph = open_bundle().graph(task)
    healthy, diseased, *_ = CpuSession(graph).run(probes_for(graph))["probabilities"][:, 0]
    assert diseased < healthy - 0.1


@pytest.mark.parametrize("finding", ["oedema", "other_disease"])
def test_the_probes_include_each_finding(graph, finding):
    healthy, *others = CpuSession(graph).run(probes_for(graph))[f"{finding}_probabilities"][:, 1]
    assert max(others) > healthy + 0.3


@pytest.mark.parametrize(("stages", "spared"), [(0, 0), (1, 5)])
def test_the_backbone_runs_in_integers_after_the_stages_that_it_spares(
    graph, stages, spared, tmp_path
):
    Int8Session(sparing(graph, stages), save_to=tmp_path / "int8.onnx").close()
    stored = onnx.load_from_string(graph.onnx).graph.node
    convolutions = [n for n in stored if n.op_type == "Conv" and "network.backbone." in n.input[1]]
    operations = Counter(node.op_type for node in onnx.load(tmp_path / "int8.onnx").graph.node)
    assert operations["QLinearConv"] == len(convolutions) - spared >= 10
    assert operations["QuantizeLinear"] == 1


def test_the_large_networks_gelus_are_fused_and_its_answers_stay():
    graph = open_bundle().graph("second")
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
    def prepared():
        caplog.clear()
        with caplog.at_level("INFO", "funduscope"), open_on_cpu(graph, Precision.AUTO) as session:
            assert session.precision == "int8"
        return "This happens once" in caplog.text

    assert [prepared(), prepared()] == [True, False]
    (file,) = cache.glob("cpu/*int8*")
    file.write_bytes(file.read_bytes()[:-1])
    assert prepared()


def test_a_cache_that_cannot_be_written_stops_nothing(graph, cache):
    cache.touch()
    assert open_on_cpu(graph, Precision.AUTO).precision == "int8"


def test_int8_that_saturates_is_refused_and_never_silently(graph, cache, caplog):
    narrow = {name: (low / 3, high / 3) for name, (low, high) in graph.model.int8_ranges.items()}
    saturating = replace(graph, model=graph.model.model_copy(update={"int8_ranges": narrow}))
    for starts in (1, 2):
        assert open_on_cpu(saturating, Precision.AUTO).precision == "fp32"
        assert caplog.text.count("Using FP32 instead of INT8: the dr INT8 graph") == starts
    with pytest.raises(BackendError, match="is refused"):
        open_on_cpu(saturating, Precision.INT8)


def test_a_bundle_without_ranges_runs_in_fp32(tmp_path, screener):
    folder = shutil.copytree(SHIPPED, tmp_path / "earlier")
    manifest = json.loads((folder / MANIFEST).read_text())
    for model in manifest["models"].values():
        del model["int8_ranges"], model["provenance"]["site"]
    (folder / MANIFEST).write_text(json.dumps(manifest))
    exact, rounded = (
        s.screen(saved(retina())).to_dict() for s in (Screener(folder, "cpu"), screener)
    )
    assert (exact["precision"], rounded["precision"]) == ("fp32", "int8")
    expected = pytest.approx(exact["eyes"]["left"]["dr"]["probabilities"], abs=0.05)
    assert rounded["eyes"]["left"]["dr"]["probabilities"] == expected
    with pytest.raises(BackendError, match="no INT8 ranges"):
        Screener(folder, precision="int8")


@pytest.mark.parametrize(
    ("backend", "precision"), [("cpu", "fp16"), ("tensorrt", "int8"), ("cpu", "x")]
)
def test_impossible_choices(backend, precision):
    with pytest.raises(BackendError, match="precision"):
        Screener(None, backend, precision)


def test_build_prepares_the_cpu_ahead_of_time(command, cache):
    done = command("funduscope", "build", "--backend=cpu")
    assert "dr: ready for the CPU, in INT8" in done.out
    assert len(list(cache.glob("cpu/*"))) == 5  # four in FP32, and one in INT8 as well
