"""Run a network's layers over time as layers over images, for which ONNX Runtime is faster.

Each (B, C, T) tensor gets a (B, C, 1, T) twin, for as long as the nodes can work on twins.
"""

import numpy as np
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, helper, numpy_helper

from dfasv.systems.network_graph import attribute, replace_nodes

TO_IMAGE, FROM_IMAGE = "shape-of-an-image", "shape-of-frames"
SHAPES = {TO_IMAGE: [0, 0, 1, -1], FROM_IMAGE: [0, 0, -1]}  # In a Reshape, 0 keeps a size.
WEIGHTS_APART = 4  # the first version of ONNX in which weights need not be inputs
USUAL_EPSILON = 1e-5  # of a batch normalization


def as_images(model: ModelProto) -> None:
    """The result stays the same."""
    graph = model.graph
    stored = {tensor.name: tensor for tensor in graph.initializer}
    # Some exports also list their weights as inputs, with the shapes that are changed below.
    for weights in [each for each in graph.input if each.name in stored]:
        graph.input.remove(weights)
    model.ir_version = max(model.ir_version, WEIGHTS_APART)
    for name, shape in SHAPES.items():
        graph.initializer.append(numpy_helper.from_array(np.array(shape), name))
    twins: dict[str, str] = {}
    nodes = []
    for node in graph.node:
        frames = _frames_of(node, stored)
        if frames and node.op_type == "Conv" and frames[0] not in twins:
            twins[frames[0]] = f"{frames[0]}/image"
            nodes.append(helper.make_node("Reshape", [frames[0], TO_IMAGE], [twins[frames[0]]]))
        if not frames or any(name not in twins for name in frames):
            nodes.append(node)
            continue
        twin = NodeProto()
        twin.CopyFrom(node)
        twin.input[: len(frames)] = [twins[name] for name in frames]
        twin.output[0] = f"{node.output[0]}/image"
        twins[node.output[0]] = twin.output[0]
        if node.op_type == "Conv":
            _add_height(twin, stored[node.input[1]])
        elif node.op_type == "BatchNormalization":
            twin = _as_layer(twin, graph, stored)
        # The way back is dropped again if no node needs it.
        nodes += [twin, helper.make_node("Reshape", [twin.output[0], FROM_IMAGE], node.output)]
    replace_nodes(graph, nodes)


def _frames_of(node: NodeProto, stored: dict[str, TensorProto]) -> list[str]:
    """The inputs that twins can stand for. There are none if the node cannot work on twins."""
    has_weights = all(name in stored for name in node.input[1:])
    match node.op_type:
        case "Conv" if has_weights and len(attribute(node, "kernel_shape", [])) == 1:
            return node.input[:1]
        case "BatchNormalization" if has_weights:
            return node.input[:1]
        case "Relu" | "Sigmoid" | "MatMul":
            return node.input[:1]
        case "Mul":
            return node.input[:]
        case "Concat" if attribute(node, "axis") == 1:
            return node.input[:]
    return []


def _add_height(layer: NodeProto, weights: TensorProto) -> None:
    if len(weights.dims) == 3:  # Another layer may share them, and have done this already.
        weights.dims.insert(2, 1)
    for each in layer.attribute:
        if each.name == "pads":
            before, after = each.ints
            each.ints[:] = [0, before, 0, after]
        elif each.name in ("kernel_shape", "strides", "dilations"):
            each.ints.insert(0, 1)


def _as_layer(norm: NodeProto, graph: GraphProto, stored: dict[str, TensorProto]) -> NodeProto:
    """A batch normalization as a convolution, which ONNX Runtime joins with the ReLU after it."""
    gamma, beta, mean, variance = (numpy_helper.to_array(stored[name]) for name in norm.input[1:])
    gain = gamma / np.sqrt(variance + attribute(norm, "epsilon", USUAL_EPSILON))
    weights = numpy_helper.from_array(gain.reshape(-1, 1, 1, 1), f"{norm.output[0]}/weights")
    bias = numpy_helper.from_array(beta - gain * mean, f"{norm.output[0]}/bias")
    graph.initializer.extend([weights, bias])
    inputs = [norm.input[0], weights.name, bias.name]
    return helper.make_node("Conv", inputs, norm.output, kernel_shape=[1, 1], group=len(gain))
