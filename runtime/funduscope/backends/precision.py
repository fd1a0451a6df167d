"""Derive an FP32 graph from the stored FP16 one."""

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper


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
