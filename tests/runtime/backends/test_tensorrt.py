import gc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from funduscope import Patient, Screener, record_visit
from funduscope.backends import cuda, engines
from funduscope.backends.cpu import CpuSession
from funduscope.backends.session import disagreement
from funduscope.backends.tensorrt import TensorRtSession, open_verified
from funduscope.errors import BackendError
from funduscope_export.build import build_engines
from tests.support.pictures import retina, saved

pytest.importorskip("tensorrt_rtx", reason="needs the tensorrt-rtx extra")

from tests.support.device import Device, fake_tensorrt

IMAGES = np.random.default_rng(0).integers(256, size=(9, 64, 64, 3), dtype=np.uint8)


@pytest.fixture
def device(tmp_path, monkeypatch):
    monkeypatch.setenv("FUNDUSCOPE_CACHE", str(tmp_path))
    return Device()


@pytest.fixture
def graph(tiny_bundle):
    return tiny_bundle.graph("dr")


@pytest.fixture
def gpu(device):
    return cuda.Gpu(cuda.Cuda(device), "Stand-in GPU", "8.9", 13000)


@pytest.fixture
def trt(device, graph):
    return fake_tensorrt(device, [graph])


def test_every_batch_size_matches_the_cpu_and_is_replayed(device, graph, trt, gpu):
    with TensorRtSession(graph, b"plan", trt, gpu) as session, CpuSession(graph) as cpu:
        batches = [IMAGES[start:stop] for start, stop in ((0, 1), (1, 3), (0, 9), (2, 5), (4, 6))]
        results = [session.run(batch) for batch in batches]
        for batch, result in zip(batches, results, strict=True):  # none was overwritten
            assert disagreement(cpu.run(batch), result) < 1e-6
        assert {len(steps) for steps in device.handles.values() if steps} == {3}  # up, run, down
        device.calls.clear()
        session.run(IMAGES[:2])
        assert device.calls == ["cudaSetDevice", "cudaGraphLaunch", "cudaStreamSynchronize"]
    assert not device.leaked
    with pytest.raises(BackendError, match="closed"):
        session.run(IMAGES[:1])


def test_threads_do_not_mix_their_images(graph, trt, gpu):
    with TensorRtSession(graph, b"plan", trt, gpu) as session, ThreadPoolExecutor(4) as pool:
        found = [r["evidence"] for r in pool.map(lambda image: session.run([image]), [*IMAGES] * 3)]
    expected = CpuSession(graph).run([*IMAGES] * 3)["evidence"]
    assert np.concatenate(found) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    "call",
    [
        *("cudaSetDevice", "cudaStreamCreateWithFlags", "cudaMallocHost", "cudaMalloc"),
        *("deserialize_cuda_engine", "create_execution_context", "set_input_shape"),
        *("set_tensor_address", "cudaMemcpyAsync", "execute_async_v3", "cudaGraphLaunch"),
        *("cudaStreamSynchronize", "create_runtime_config"),
    ],
)
def test_each_failure_is_an_error_and_leaks_nothing(device, graph, trt, gpu, call):
    device.failing.add(call)
    with pytest.raises(BackendError), TensorRtSession(graph, b"plan", trt, gpu) as session:
        session.run(IMAGES[:1])
    gc.collect()
    assert not device.leaked


@pytest.mark.parametrize(
    "call",
    [
        "cudaStreamBeginCapture",
        "cudaStreamEndCapture",
        "cudaGraphInstantiate",
        "is_stream_capturable",
    ],
)
def test_an_engine_that_cannot_be_captured_still_runs(device, graph, trt, gpu, call, caplog):
    device.failing.add(call)
    with TensorRtSession(graph, b"plan", trt, gpu) as session:
        session.run(IMAGES[:2])
        assert disagreement(CpuSession(graph).run(IMAGES[2:4]), session.run(IMAGES[2:4])) < 1e-6
    assert "without CUDA graph replay" in caplog.text
    assert not device.leaked


def test_rtx_replays_its_fast_kernels_and_compiles_them_once(device, graph, trt, gpu, tmp_path):
    def compiled():
        device.compiled = 0
        with TensorRtSession(graph, b"plan", trt, gpu) as session:
            for count in (1, 2, 2):
                session.run(IMAGES[:count])
        return device.compiled

    assert [compiled(), compiled()] == [2, 0]
    (kept,) = tmp_path.rglob("*.kernels")
    kept.write_bytes(kept.read_bytes()[:-1])
    assert [compiled(), compiled()] == [2, 0]
    for refused in ("deserialize", "create_runtime_cache"):  # the first, after a new driver
        device.failing = {refused}
        assert compiled() == 2
    assert device.slow_runs == 0


def test_plain_tensorrt_gets_none_of_rtxs_calls(device, graph, trt, gpu):
    trt.__name__ = "tensorrt"
    with TensorRtSession(graph, b"plan", trt, gpu) as session:
        assert disagreement(CpuSession(graph).run(IMAGES[:2]), session.run(IMAGES[:2])) < 1e-6
    assert not {"create_runtime_config", "is_stream_capturable"} & set(device.calls)
    assert device.slow_runs  # what the stand-in makes of a context with RTX's defaults


def test_rtx_builds_for_the_card_that_is_there(graph, trt, gpu):
    with pytest.raises(BackendError, match=r"on Turing; .*\[tensorrt\]"):
        engines.get_engine(graph, trt, replace(gpu, capability="7.5"))


def test_a_forgotten_session_is_freed(device, graph, trt, gpu):
    TensorRtSession(graph, b"plan", trt, gpu).run(IMAGES[:1])
    gc.collect()
    assert not device.leaked


def test_a_manifest_cannot_make_the_engine_overrun_a_buffer(graph, trt, gpu):
    outputs = graph.model.outputs | {"evidence": (1, 1)}
    wrong = replace(graph, model=graph.model.model_copy(update={"outputs": outputs}))
    with pytest.raises(BackendError, match="shape of evidence"):
        TensorRtSession(wrong, b"plan", trt, gpu).run(IMAGES[:1])


@pytest.mark.parametrize(("error", "cause"), [(0.05, "differs from the CPU"), (np.nan, "NaN")])
def test_an_engine_that_disagrees_is_refused_every_time(device, graph, trt, gpu, error, cause):
    device.error = error
    for _ in range(2):
        with pytest.raises(BackendError, match=cause):
            open_verified(graph, trt, gpu)
    gc.collect()
    assert not device.leaked


def test_an_engine_is_checked_once_for_each_driver(device, graph, trt, gpu):
    def checked(on):
        device.calls.clear()
        open_verified(graph, trt, on).close()
        return "cudaGraphLaunch" in device.calls

    assert [checked(gpu), checked(gpu), checked(replace(gpu, driver=13010))] == [True, False, True]


def test_the_cache_is_by_model_gpu_and_version_and_notices_damage(graph, trt, gpu):
    first = engines.get_engine(graph, trt, gpu)
    assert first.built_now
    assert engines.get_engine(graph, trt, gpu) == replace(first, built_now=False)
    first.path.write_bytes(first.path.read_bytes()[:-1])
    assert engines.get_engine(graph, trt, gpu).built_now
    assert engines.get_engine(graph, trt, replace(gpu, name="Another")).built_now
    other = replace(graph, model=graph.model.model_copy(update={"sha256": "0" * 64}))
    assert engines.get_engine(other, trt, gpu).built_now
    trt.__version__ = "99.0"
    assert engines.get_engine(graph, trt, gpu).built_now


def test_a_graph_that_tensorrt_cannot_read(graph, trt, gpu):
    with pytest.raises(BackendError, match="cannot read it"):
        engines.get_engine(replace(graph, onnx=b"junk"), trt, gpu)


@pytest.fixture(scope="module")
def engine_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("engines")


@pytest.fixture
def installed(device, tiny_bundle, engine_cache, monkeypatch):
    """The stand-in as this machine's GPU."""
    trt = fake_tensorrt(device, [tiny_bundle.graph(task) for task in tiny_bundle.manifest.tasks])
    monkeypatch.setenv("FUNDUSCOPE_CACHE", str(engine_cache))
    monkeypatch.setattr(cuda, "has_driver", lambda: True)
    monkeypatch.setattr(cuda, "import_bindings", lambda: device)
    monkeypatch.setattr(engines, "import_tensorrt", lambda: trt)


@pytest.mark.usefixtures("installed")
def test_auto_takes_tensorrt_and_says_when_it_cannot(device, tiny_bundle, caplog):
    assert build_engines(tiny_bundle).gpu == "Stand-in GPU"
    with Screener(tiny_bundle.folder) as screener:
        result = screener.screen(saved(retina()))
    assert result.backend == "tensorrt"
    assert result.photos[0].dr

    device.failing.add("cudaMalloc")
    with Screener(tiny_bundle.folder) as screener:
        assert (screener.screen().backend, screener.screen().gpu_failure) == ("cpu", None)
        assert "cudaMalloc failed" in screener.runner.gpu_refusal
    assert "Using the CPU instead of TensorRT: cudaMalloc failed" in caplog.text
    with pytest.raises(BackendError, match="cudaMalloc failed"):
        Screener(tiny_bundle.folder, "tensorrt")


@pytest.mark.usefixtures("installed")
@pytest.mark.parametrize("cause", ["cudaStreamSynchronize", "NaN"])
def test_auto_goes_on_with_the_cpu_when_the_gpu_fails(device, tiny_bundle, caplog, cause):
    photo = saved(retina())
    with Screener(tiny_bundle.folder) as screener, ThreadPoolExecutor(3) as pool:
        before = screener.screen(photo)
        assert (before.backend, before.to_dict()["gpu_failure"]) == ("tensorrt", None)
        device.failing, device.error = {cause}, np.nan
        results = list(pool.map(screener.screen, [photo] * 3))
        gc.collect()
        assert not device.leaked
        device.calls.clear()
        results.append(screener.screen(photo))
        assert not device.calls
    with Screener(tiny_bundle.folder, "cpu") as cpu:
        expected = cpu.screen(photo).to_dict()
    for result in (each.to_dict() for each in results):
        assert cause in result["gpu_failure"]
        assert result | {"gpu_failure": None, "timings_ms": {}} == expected | {"timings_ms": {}}
    assert caplog.text.count("The GPU failed") == 1
    assert record_visit(results[0], Patient(id="1"))[0].screening.gpu_failed
    assert not record_visit(before, Patient(id="1"))[0].screening.gpu_failed


@pytest.mark.usefixtures("installed")
@pytest.mark.parametrize("asked", [("tensorrt", "auto"), ("auto", "fp16")])
def test_a_gpu_that_was_asked_for_is_never_replaced(device, tiny_bundle, asked):
    with Screener(tiny_bundle.folder, *asked) as screener:
        device.failing.add("cudaGraphLaunch")
        with pytest.raises(BackendError, match="cudaGraphLaunch failed"):
            screener.screen(saved(retina()))


@pytest.mark.usefixtures("installed")
def test_closing_is_no_failure_of_the_gpu(tiny_bundle):
    screener = Screener(tiny_bundle.folder)
    screener.close()
    with pytest.raises(BackendError, match="closed"):
        screener.screen(saved(retina()))
