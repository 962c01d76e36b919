"""What TensorRT's ONNX parser documents that it takes, for the operators that our graphs may hold."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

# From the support matrix in onnx-tensorrt's docs/operators.md.
OPERATORS = {
    *(
        "Add",
        "BatchNormalization",
        "Cast",
        "Clip",
        "Concat",
        "Conv",
        "ConvTranspose",
        "DequantizeLinear",
        "Div",
        "Erf",
        "Gather",
        "Gemm",
    ),
    *(
        "GlobalAveragePool",
        "GlobalMaxPool",
        "Identity",
        "MatMul",
        "Max",
        "Mul",
        "Neg",
        "Pad",
        "QuantizeLinear",
        "Reciprocal",
    ),
    *("ReduceMax", "ReduceMean", "ReduceProd", "ReduceSum", "Relu", "Reshape", "Resize", "Shape", "Sigmoid", "Slice"),
    *("Softmax", "Split", "Sqrt", "Squeeze", "Sub", "Transpose", "Unsqueeze"),
}


def check_graph(model, precision):
    graph = model.graph
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    producers = {name: node for node in graph.node for name in node.output}
    assert [(opset.version <= 20) for opset in model.opset_import if not opset.domain] == [True]
    assert {node.op_type for node in graph.node} <= OPERATORS
    assert [(value.name, value.type.tensor_type.elem_type) for value in (*graph.input, *graph.output)] == [
        ("image", TensorProto.FLOAT),
        ("probability", TensorProto.FLOAT),
    ]
    for node in graph.node:
        attributes = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
        if node.op_type == "Resize":
            assert attributes["mode"] in (b"nearest", b"linear")
            assert attributes["coordinate_transformation_mode"] in (b"half_pixel", b"asymmetric")
        if node.op_type == "Conv":
            assert all(name in constants and constants[name].dtype.kind == "f" for name in node.input[2:])
        if node.op_type == "DequantizeLinear":
            source = producers[node.input[0]]
            scale, zero = (constants[name] for name in node.input[1:])
            assert source.op_type == "QuantizeLinear" and source.input[1:] == node.input[1:]
            assert zero.dtype == np.int8 and not zero.any() and (scale > 0).all()
            weights = constants.get(source.input[0])
            assert scale.shape == (() if weights is None else (weights.shape[attributes["axis"]],))
    assert any(node.op_type == "QuantizeLinear" for node in graph.node) == (precision == "int8")
    assert any(value.dtype == np.float16 for value in constants.values()) == (precision == "fp16")
