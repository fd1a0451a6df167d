import shutil

import onnx
import pytest
import torch
from onnx import numpy_helper

from funduscope.bundle import SHIPPED, open_bundle
from funduscope.errors import BundleError
from funduscope_export.bundling import export_bundle
from funduscope_export.parity import FP32_TOLERANCE, ParityError, check_parity
from funduscope_train import run
from funduscope_train.recipe import RecipeError


def expected_outputs(trained):
    network = trained.task.network
    with torch.no_grad():
        outputs = network.infer(trained.crops.permute(0, 3, 1, 2).float())
    return {name: output.numpy() for name, output in zip(network.outputs, outputs, strict=True)}


def test_only_the_given_task_is_replaced(tiny_bundle):
    manifest, shipped = tiny_bundle.manifest, open_bundle().manifest
    assert manifest.models.gate == shipped.models.gate
    origin = manifest.models.dr.provenance
    assert (origin.run, origin.exported_in) == ("tiny", "trial")
    assert origin.validation["referable_auc"] is not None
    assert not manifest.calibrated


def test_the_graph_takes_uint8_and_its_weights_load_back(tiny_bundle, tiny_run):
    data = tiny_bundle.graph("dr").onnx
    graph = onnx.load_from_string(data).graph
    image = graph.input[0].type.tensor_type
    assert image.elem_type == onnx.TensorProto.UINT8
    assert [d.dim_param or d.dim_value for d in image.shape.dim] == ["batch", 64, 64, 3]
    assert b"site-packages" not in data
    stored = {t.name: torch.tensor(numpy_helper.to_array(t)) for t in graph.initializer}
    for name, weight in run.load_run(tiny_run).task.network.state_dict().items():
        if weight.is_floating_point():
            expected = weight.half() if name.startswith("backbone") else weight
            torch.testing.assert_close(stored[f"network.{name}"], expected)


def test_a_model_that_overflows_fp16_is_not_exported(tiny_run, tmp_path):
    # Scaling a batch norm up and the next layer down changes nothing, except in half precision.
    trained = run.load_run(tiny_run)
    before = expected_outputs(trained)
    stem = trained.task.network.backbone.conv1
    with torch.no_grad():
        stem[1].weight *= 2**15
        stem[1].bias *= 2**15
        stem[3].weight /= 2**10
        stem[4].running_mean *= 2**5
        stem[4].running_var.add_(stem[4].eps).mul_(2**10)
    assert expected_outputs(trained)["evidence"] == pytest.approx(before["evidence"], abs=1e-3)
    run.save_best(tmp_path / "run", trained)
    with pytest.raises(ParityError, match="the FP16 check failed"):  # FP32 is checked first
        export_bundle([tmp_path / "run"], tmp_path / "bundle", None)
    assert not (tmp_path / "bundle").exists()


def test_a_backbone_that_fp16_would_blur_is_exported_in_fp32(tiny_run, tmp_path, caplog):
    # Two large shifts that cancel, until each is rounded.
    trained = run.load_run(tiny_run)
    network = trained.task.network
    norm = network.backbone.layer4[0].downsample[-1]
    with torch.no_grad():
        network.head.weight *= 50
        norm.running_mean += 3000 * (norm.running_var + norm.eps).sqrt()
        norm.bias += 3000 * norm.weight
    run.save_best(tmp_path / "run", trained)
    graph = export_bundle([tmp_path / "run"], tmp_path / "bundle", None).graph("dr")
    assert "the FP32 check failed" in caplog.text
    assert graph.model.provenance.parity["fp32"] <= FP32_TOLERANCE == 0.01
    stored = onnx.load_from_string(graph.onnx).graph.initializer
    assert onnx.TensorProto.FLOAT16 not in {tensor.data_type for tensor in stored}


@pytest.mark.parametrize("output", ["probabilities", "evidence"])
def test_a_graph_that_differs_from_pytorch_fails(tiny_bundle, tiny_run, output):
    trained = run.load_run(tiny_run)
    expected = expected_outputs(trained)
    expected[output] = 1.05 * expected[output] + 0.02
    with pytest.raises(ParityError, match="the FP32 check failed"):
        check_parity(tiny_bundle.graph("dr"), trained.crops.numpy(), expected)


def test_a_bundle_is_updated_in_place_without_leftovers(tiny_run, tmp_path):
    folder = shutil.copytree(SHIPPED, tmp_path / "site")
    updated = export_bundle([tiny_run], folder, open_bundle(folder), None, ["urgent_sensitivity=1"])
    assert updated.manifest.models.dr.provenance.recipe["urgent_sensitivity"] == 1
    files = {model.file for model in updated.manifest.tasks.values()}
    assert {file.name for file in folder.glob("*.onnx")} == files
    assert updated.manifest.models.dr.input_size == 64


def test_export_refuses_to_guess(tiny_run, tmp_path):
    with pytest.raises(BundleError, match="one run for each task"):
        export_bundle([tiny_run, tiny_run], tmp_path, None)
    with pytest.raises(RecipeError, match="can only change referable_sensitivity"):
        export_bundle([tiny_run], tmp_path, None, overrides=["size=128"])
    (tmp_path / "thesis.docx").touch()
    with pytest.raises(BundleError, match="is not a bundle"):
        export_bundle([tiny_run], tmp_path, None)
