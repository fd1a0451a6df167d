"""Derive the CPU's graph from the stored FP16 one."""

import math
from collections import Counter

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

_ONNX_RUNTIME = "com.microsoft"  # the domain of its own operators


def derive(stored: bytes) -> bytes:
    """In FP32, with the operations fused that ONNX Runtime would leave apart."""
    model = _fuse_gelus(_fuse_clamps(to_float32(onnx.load_from_string(stored))))
    return bytes(model.SerializeToString())


def to_float32(model: onnx.ModelProto) -> onnx.ModelProto:
    """Widen every half-precision weight, constant and cast, in place."""
    tensors = list(model.graph.initializer)
    for node in model.graph.node:
        for attribute in node.attribute:
            if attribute.type == onnx.AttributeProto.TENSOR:
                tensors.append(attribute.t)
            elif node.op_type == "Cast" and attribute.name == "to":
                attribute.i = (
                    TensorProto.FLOAT if attribute.i == TensorProto.FLOAT16 else attribute.i
                )
    for tensor in tensors:
        if tensor.data_type == TensorProto.FLOAT16:
            values = numpy_helper.to_array(tensor).astype(np.float32)
            tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))
    del model.graph.value_info[:]
    return model


def _scalars(graph: onnx.GraphProto) -> dict[str, float]:
    tensors = {tensor.name: tensor for tensor in graph.initializer} | {
        node.output[0]: node.attribute[0].t
        for node in graph.node
        if node.op_type == "Constant" and node.attribute[0].name == "value"
    }
    return {name: float(numpy_helper.to_array(t)) for name, t in tensors.items() if not t.dims}


def _uses(graph: onnx.GraphProto) -> Counter[str]:
    read = (name for node in graph.node for name in node.input)
    return Counter([*read, *(output.name for output in graph.output)])


def _fuse_clamps(model: onnx.ModelProto) -> onnx.ModelProto:
    """PyTorch exports a clamp as Max and then Min, which are far slower than Clip."""
    graph, scalars, uses = model.graph, _scalars(model.graph), _uses(model.graph)
    bounded = [node for node in graph.node if len(node.input) == 2 and node.input[1] in scalars]
    floors = {node.output[0]: node for node in bounded if node.op_type == "Max"}
    for node in bounded:
        if node.op_type == "Min" and uses[node.input[0]] == 1 and node.input[0] in floors:
            floor = floors[node.input[0]]
            node.op_type, node.input[:] = "Clip", [*floor.input, node.input[1]]
            graph.node.remove(floor)
    return model


def _fuse_gelus(model: onnx.ModelProto) -> onnx.ModelProto:
    """PyTorch exports x * (0.5 * (erf(x / √2) + 1)), an order that ONNX Runtime does not fuse."""
    graph, scalars, uses = model.graph, _scalars(model.graph), _uses(model.graph)
    makers = {node.output[0]: node for node in graph.node}
    steps = (("Mul", 0.5), ("Add", 1.0), ("Erf", None), ("Div", math.sqrt(2)))
    for product in [node for node in graph.node if node.op_type == "Mul"]:
        (x, name), chain = product.input, []
        for op_type, constant in steps:
            if (node := makers.get(name)) is None or node.op_type != op_type or uses[name] > 1:
                break
            given = next((scalars[each] for each in node.input if each in scalars), 0)
            if constant and np.float16(given) != np.float16(constant):
                break
            name = next(each for each in node.input if each not in scalars)
            chain.append(node)
        if len(chain) == len(steps) and name == x:
            product.op_type, product.domain, product.input[:] = "Gelu", _ONNX_RUNTIME, [x]
            for node in chain:
                graph.node.remove(node)
    model.opset_import.append(helper.make_opsetid(_ONNX_RUNTIME, 1))
    return model
