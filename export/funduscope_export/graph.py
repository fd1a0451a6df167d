"""Export a network to ONNX, with its backbone in FP16 unless that is too coarse for it."""

import copy
import logging
import warnings

import onnx
import torch
from onnxscript import optimizer
from torch import Tensor, nn

from funduscope.backends.session import INPUT
from funduscope_train.models.network import Network

_OPSET = 18  # pinned: onnx's own default is newer than ONNX Runtime accepts
_LARGEST_FOLDED = 16  # elements; folding anything larger would merge or rename weights


class _FromPixels(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        # TensorRT allows nothing but a cast on a uint8 input, so that comes first.
        return self.network.infer(image.float().permute(0, 3, 1, 2))


def export_graph(network: Network, size: int, half: bool = True) -> bytes:
    """PyTorch's names are kept and batch norm stays unfolded, so that the weights load back."""
    network = copy.deepcopy(network)
    for backbone in network.backbones if half else ():
        backbone.half()
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            _FromPixels(network).eval(),
            (torch.zeros(2, size, size, 3, dtype=torch.uint8),),
            input_names=[INPUT],
            output_names=list(network.outputs),
            dynamic_shapes=({0: torch.export.Dim("batch")},),
            opset_version=_OPSET,
            optimize=False,
            verbose=False,
        )
    assert program is not None
    optimizer.fold_constants(
        program.model, onnx_shape_inference=True, input_size_limit=_LARGEST_FOLDED
    )
    optimizer.remove_unused_nodes(program.model)
    model = program.model_proto
    graph = model.graph
    del graph.value_info[:]
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        del part.metadata_props[:]  # stack traces, with the exporting machine's paths
    onnx.checker.check_model(model)
    return bytes(model.SerializeToString())
