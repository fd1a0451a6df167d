"""Derive an INT8 graph from an FP32 one and the activation ranges that export measured.

Only a backbone's convolutions and sums become integers. Normalisation, pooling and the heads stay
in float. The result is in ONNX's quantise-dequantise form, which the runtimes fuse.
"""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np
import onnx
from onnx import helper, numpy_helper

from funduscope.system.arrays import Floats

_BACKBONE = "network.backbone."
# Processors without VNNI add pairs of products in 16 bits, which full 8-bit weights would overflow.
WEIGHT_LEVELS = 63


def fold_batch_norms(model: onnx.ModelProto) -> onnx.ModelProto:
    """Merge each of the backbone's batch norms into the convolution before it, in place."""
    graph, readers = model.graph, _readers(model)
    stored = {tensor.name: tensor for tensor in graph.initializer}
    merged = set()
    for conv in _convolutions(model):
        norm, *others = readers[conv.output[0]]
        if others or norm.op_type != "BatchNormalization" or not set(norm.input[1:]) <= set(stored):
            continue
        gain, shift, mean, variance = (numpy_helper.to_array(stored[n]) for n in norm.input[1:])
        epsilon = next((a.f for a in norm.attribute if a.name == "epsilon"), 1e-5)
        gain = gain / np.sqrt(variance + np.float32(epsilon))
        if len(conv.input) > 2 and conv.input[2] in stored:
            mean = mean - numpy_helper.to_array(stored[conv.input[2]])
        weight = stored[conv.input[1]]
        scaled = numpy_helper.to_array(weight) * gain[:, None, None, None]
        weight.CopyFrom(numpy_helper.from_array(scaled, weight.name))
        conv.input[2:] = [_add(model, f"{weight.name}/bias", shift - mean * gain)]
        conv.output[0], norm.output[0] = norm.output[0], f"{weight.name}/merged"
        merged.add(norm.output[0])
    _keep_nodes(model, [node for node in graph.node if node.output[0] not in merged])
    return model


def integer_tensors(
    model: onnx.ModelProto, float_stages: int = 0, float_tail: int = 0
) -> list[str]:
    """The activations of a folded graph that are to be held in INT8, in the graph's order.

    A stage starts at each strided convolution. The first `float_stages` of them are left out, and
    so are the last `float_tail` convolutions.
    """
    readers = _readers(model)
    convolutions = {conv.output[0] for conv in _convolutions(model)}
    chosen: dict[str, None] = {}
    for node in model.graph.node:
        if node.output[0] in convolutions:
            chosen[node.input[0]] = None
        elif node.op_type not in ("Add", "MaxPool") or not all(n in chosen for n in node.input):
            continue
        following = readers[node.output[0]]
        rectified = [reader.op_type for reader in following] == ["Relu"]
        chosen[following[0].output[0] if rectified else node.output[0]] = None
    strided = {c.input[0] for c in _convolutions(model) if _attributes(c).get("strides") == [2, 2]}
    starts = [0, *(i for i, name in enumerate(chosen) if i and name in strided)]
    names, spared = list(chosen), _convolutions(model)[::-1][:float_tail]
    end = min((names.index(conv.input[0]) for conv in spared), default=None)
    return names[starts[float_stages] : end] if float_stages < len(starts) else []


def rectified_sums(model: onnx.ModelProto) -> dict[str, str]:
    """Each activation that is only added to another and then rectified, with that other one."""
    readers = _readers(model)
    return {
        name: other
        for node in model.graph.node
        if node.op_type == "Add" and [r.op_type for r in readers[node.output[0]]] == ["Relu"]
        for name, other in (node.input, node.input[::-1])
        if len(readers[name]) == 1
    }


def deepen_stem(model: onnx.ModelProto) -> onnx.ModelProto:
    """Turn a ResNet's 7 x 7 stem into the same sums over 2 x 2 blocks of pixels, in place.

    Integer kernels take four channels at a time, so twelve channels are far quicker than three.
    """
    stem, *_ = _convolutions(model)
    weight = next(tensor for tensor in model.graph.initializer if tensor.name == stem.input[1])
    size, settings = model.graph.input[0].type.tensor_type.shape.dim[1].dim_value, _attributes(stem)
    if (
        (weight.dims[1:], settings.get("strides"), settings.get("pads"))
        != ([3, 7, 7], [2, 2], [3] * 4)
        or size % 2
        or len(_readers(model)[stem.input[0]]) > 1
    ):
        return model
    padded = np.pad(numpy_helper.to_array(weight), ((0, 0), (0, 0), (1, 0), (1, 0)))
    blocks = padded.reshape(-1, 3, 4, 2, 4, 2).transpose(0, 3, 5, 1, 2, 4).reshape(-1, 12, 4, 4)
    weight.CopyFrom(numpy_helper.from_array(blocks, weight.name))
    del stem.attribute[:]
    stem.attribute.append(helper.make_attribute("pads", [2, 2, 1, 1]))
    name, nodes = stem.input[0], list(model.graph.node)  # it keeps its name, and so its range
    source = next(position for position, node in enumerate(nodes) if name in node.output)
    nodes[source].output[0] = whole = f"{name}/whole"
    nodes.insert(source + 1, helper.make_node("SpaceToDepth", [whole], [name], blocksize=2))
    _keep_nodes(model, nodes)
    return model


def to_int8(model: onnx.ModelProto, ranges: Mapping[str, tuple[float, float]]) -> onnx.ModelProto:
    """Quantise a folded graph in place. A tensor with no range stays in float."""
    stored = {tensor.name: tensor for tensor in model.graph.initializer}
    convolutions = {conv.output[0] for conv in _convolutions(model)}
    steps: dict[str, np.float32] = {}
    ranges, nodes = dict(ranges), []
    for node in model.graph.node:
        if node.op_type == "MaxPool" and node.input[0] in steps:  # it fuses only at equal scales
            ranges[node.output[0]] = ranges[node.input[0]]
        if node.output[0] in convolutions and node.input[0] in steps:
            nodes += _quantise_weights(model, node, stored, steps[node.input[0]])
        nodes.append(node)
        if (name := node.output[0]) in ranges:
            low, high = min(0.0, ranges[name][0]), max(1e-6, ranges[name][1])
            steps[name] = np.float32((high - low) / 255)
            scale = _add(model, f"{name}/scale", np.array(steps[name]))
            zero = _add(model, f"{name}/zero", np.array(round(-low / steps[name]), np.uint8))
            node.output[0] = f"{name}/float"
            nodes += [
                helper.make_node("QuantizeLinear", [node.output[0], scale, zero], [f"{name}/int"]),
                helper.make_node("DequantizeLinear", [f"{name}/int", scale, zero], [name]),
            ]
    _keep_nodes(model, nodes)
    return model


def _quantise_weights(
    model: onnx.ModelProto,
    conv: onnx.NodeProto,
    stored: Mapping[str, onnx.TensorProto],
    input_step: np.float32,
) -> list[onnx.NodeProto]:
    """Give each output channel its own scale."""

    def integers(position: int, values: Floats, steps: Floats, kind: type) -> onnx.NodeProto:
        name = conv.input[position]
        exact = values / steps.reshape(-1, *[1] * (values.ndim - 1))
        rounded: np.ndarray = (_round_kernels(exact) if exact.ndim == 4 else exact.round()).astype(
            kind
        )
        parts = {"int": rounded, "scale": steps, "zero": np.zeros(len(steps), kind)}
        inputs = [_add(model, f"{name}/{part}", array) for part, array in parts.items()]
        conv.input[position] = f"{name}/restored"
        return helper.make_node("DequantizeLinear", inputs, [conv.input[position]], axis=0)

    weight = numpy_helper.to_array(stored[conv.input[1]])
    steps = np.abs(weight).max(axis=(1, 2, 3)) / np.float32(WEIGHT_LEVELS)
    bias = stored.get(conv.input[2]) if len(conv.input) > 2 else None
    offsets = np.zeros_like(steps) if bias is None else numpy_helper.to_array(bias)
    # A dead channel has next to no weights, and its bias must still fit in 32 bits.
    steps = np.maximum(steps, np.maximum(np.abs(offsets) / input_step / 2**24, 1e-12))
    nodes = [integers(1, weight, steps, np.int8)]
    return nodes + ([] if bias is None else [integers(2, offsets, steps * input_step, np.int32)])


def _round_kernels(weights: Floats) -> Floats:
    """Round so that each kernel keeps its sum, as in SQuant (Guo et al., ICLR 2022).

    Neighbouring activations are alike, so it is the error of that sum that reaches the output.
    """
    exact = weights.reshape(*weights.shape[:2], -1)
    lower = np.floor(exact)
    raised = np.round((exact - lower).sum(axis=2, keepdims=True))
    nearness = np.argsort(np.argsort(lower - exact, axis=2, kind="stable"), axis=2)
    rounded = np.clip(lower + (nearness < raised), -WEIGHT_LEVELS, WEIGHT_LEVELS)
    return np.asarray(rounded.reshape(weights.shape))


def _convolutions(model: onnx.ModelProto) -> list[onnx.NodeProto]:
    return [n for n in model.graph.node if n.op_type == "Conv" and n.input[1].startswith(_BACKBONE)]


def _attributes(node: onnx.NodeProto) -> dict[str, object]:
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


def _readers(model: onnx.ModelProto) -> dict[str, list[onnx.NodeProto]]:
    """The nodes that read each tensor's values."""
    readers = defaultdict(list)
    for node in model.graph.node:
        for name in node.input if node.op_type != "Shape" else ():
            readers[name].append(node)
    return readers


def _add(model: onnx.ModelProto, name: str, values: np.ndarray) -> str:
    model.graph.initializer.append(numpy_helper.from_array(values, name))
    return name


def _keep_nodes(model: onnx.ModelProto, nodes: list[onnx.NodeProto]) -> None:
    """Make these the graph, less the nodes and weights that no output depends on."""
    graph = model.graph
    needed, kept = {output.name for output in graph.output}, []
    for node in reversed(nodes):
        if needed.intersection(node.output):
            needed.update(node.input)
            kept.append(node.SerializeToString())
    del graph.node[:]
    graph.node.extend(onnx.NodeProto.FromString(node) for node in reversed(kept))
    for position in reversed(range(len(graph.initializer))):
        if graph.initializer[position].name not in needed:
            del graph.initializer[position]
