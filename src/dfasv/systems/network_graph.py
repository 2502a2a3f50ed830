"""Changes to an ONNX speaker network that are made in memory, before it is run."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import GraphProto, ModelProto, NodeProto, helper, numpy_helper

REPEATING = {"Slice", "Reshape", "Expand", "Unsqueeze"}  # how an export repeats a segment's mean
SMALLEST_INTEGER_LAYER = 128  # outputs; a smaller layer loses more by converting than it gains

# For T frames in S segments, `spread` is the (S, T) table of which frame lies in which segment.
# A product with the (T, S) `pool` gives each segment's mean plus the mean of all frames.
SEGMENT_TABLES = """
tables (float[B, C, T] frames) => (float[T, S] pool, float[S, T] spread) {{
    zero = Constant <value = int64 {{0}}> ()
    one = Constant <value = int64 {{1}}> ()
    two = Constant <value = int64 {{2}}> ()
    length = Constant <value = int64 {{{length}}}> ()
    column = Constant <value = int64[2] {{-1, 1}}> ()
    shape = Shape (frames)
    count = Gather (shape, two)
    times = Range (zero, count, one)
    starts = Range (zero, count, length)
    segment_of_time = Div (times, length)
    segments = Div (starts, length)
    segment_column = Reshape (segments, column)
    inside = Equal (segment_column, segment_of_time)
    spread = Cast <to = 1> (inside)
    members = Transpose (spread)
    segment_mean = LpNormalization <axis = 0, p = 1> (members)
    real_count = Cast <to = 1> (count)
    whole_mean = Reciprocal (real_count)
    pool = Add (segment_mean, whole_mean)
}}
"""


class Mask(NamedTuple):
    """One context-aware mask of CAM++ (Wang et al., 2023)."""

    frames: str  # the tensor whose means are the context
    segment_length: int
    layers: list[NodeProto]  # from the context to the mask: Conv, Relu, Conv, Sigmoid


def drop_final_relu(model: ModelProto) -> bool:
    """Returns whether the embedding layer had a ReLU after it, which zeroes half of a vector."""
    for node in model.graph.node:
        if node.op_type == "Relu" and node.output[0] == model.graph.output[0].name:
            node.op_type = "Identity"
            return True
    return False


def mask_by_segment(model: ModelProto) -> bool:
    """CAM++ computes a mask for every frame, from a context that changes only once a segment.
    This computes it once a segment, with the same result. Other networks are left as they are.

    Returns whether the network has such masks.
    """
    graph = model.graph
    makers = {name: node for node in graph.node for name in node.output}
    nodes: list[NodeProto] = []
    lengths: set[int] = set()
    for node in graph.node:
        mask = _mask_ending_at(node, makers)
        if mask is None:
            nodes.append(node)
            continue
        prefix = f"segments-of-{mask.segment_length}/"
        if mask.segment_length not in lengths:
            lengths.add(mask.segment_length)
            nodes += _segment_tables(mask, prefix)
        value = f"{node.output[0]}/context"
        nodes.append(helper.make_node("MatMul", [mask.frames, f"{prefix}pool"], [value]))
        for layer in mask.layers:
            short = NodeProto()
            short.CopyFrom(layer)
            short.name = short.output[0] = f"{layer.output[0]}/by-segment"
            short.input[0] = value
            value = short.output[0]
            nodes.append(short)
        nodes.append(helper.make_node("MatMul", [value, f"{prefix}spread"], node.output))
    if lengths:
        replace_nodes(graph, nodes)
    return bool(lengths)


def use_integers(model: ModelProto) -> None:
    """Run the large frame-by-frame layers on 8-bit integers. Each output has its own scale for
    the weights, and ONNX Runtime scales the inputs by their range in the recording."""
    graph = model.graph
    stored = {tensor.name: tensor for tensor in graph.initializer}
    nodes = []
    for node in graph.node:
        tensor = stored.get(node.input[1]) if _is_pointwise(node) else None
        if tensor is None or tensor.dims[0] < SMALLEST_INTEGER_LAYER:
            nodes.append(node)
            continue
        weights = numpy_helper.to_array(tensor)[:, :, 0].T
        scale = np.maximum(abs(weights).max(axis=0), 1e-12) / 127
        rows, integers, scales, product = (
            f"{node.output[0]}/{part}" for part in ("rows", "integers", "scales", "product")
        )
        graph.initializer.extend(
            [
                numpy_helper.from_array(np.round(weights / scale).astype(np.int8), integers),
                numpy_helper.from_array(scale, scales),
            ]
        )
        no_zero_point = ""
        bias = node.input[2:]
        inputs = [rows, integers, scales, no_zero_point, *bias]
        nodes += [
            helper.make_node("Transpose", node.input[:1], [rows], perm=[0, 2, 1]),
            helper.make_node("DynamicQuantizeMatMul", inputs, [product], domain="com.microsoft"),
            helper.make_node("Transpose", [product], node.output, perm=[0, 2, 1]),
        ]
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    replace_nodes(graph, nodes)


def attribute(node: NodeProto, name: str, default: object = None) -> Any:
    found = (helper.get_attribute_value(each) for each in node.attribute if each.name == name)
    return next(found, default)


def _is_pointwise(node: NodeProto) -> bool:
    """Whether the node is a convolution over time that sees one frame at a time."""
    return (
        node.op_type == "Conv"
        and attribute(node, "kernel_shape") == [1]
        and attribute(node, "strides", [1]) == [1]
        and attribute(node, "pads", [0, 0]) == [0, 0]
        and attribute(node, "group", 1) == 1
    )


def _mask_ending_at(last: NodeProto, makers: dict[str, NodeProto]) -> Mask | None:
    def maker(node: NodeProto, position: int = 0) -> NodeProto:
        """The node that makes one of this node's inputs, or an empty node."""
        name = node.input[position] if position < len(node.input) else ""
        return makers.get(name, NodeProto())

    if last.op_type != "Sigmoid":
        return None
    second = maker(last)
    relu = maker(second)
    first = maker(relu)
    context = maker(first)
    whole, pool = maker(context), maker(context, 1)
    while pool.op_type in REPEATING:
        pool = maker(pool)
    kinds = [node.op_type for node in (relu, context, whole, pool)]
    if kinds != ["Relu", "Add", "ReduceMean", "AveragePool"]:
        return None
    # Older exports put a Pad of no frames before the pooling.
    pooled = maker(pool).input[0] if maker(pool).op_type == "Pad" else pool.input[0]
    if pooled != whole.input[0] or not (_is_pointwise(first) and _is_pointwise(second)):
        return None
    match attribute(pool, "kernel_shape"):
        case [int(length)] if attribute(pool, "strides") == [length]:
            return Mask(pooled, length, [first, relu, second, last])
    return None


def _segment_tables(mask: Mask, prefix: str) -> list[NodeProto]:
    tables = onnx.parser.parse_graph(SEGMENT_TABLES.format(length=mask.segment_length))
    tables = onnx.compose.add_prefix_graph(tables, prefix)
    return [helper.make_node("Identity", [mask.frames], [f"{prefix}frames"]), *tables.node]


def _inputs(nodes: Iterable[NodeProto]) -> Iterator[str]:
    """The names that the nodes read, in the branches of an If too."""
    for node in nodes:
        yield from node.input
        for each in node.attribute:
            yield from _inputs(each.g.node)


def replace_nodes(graph: GraphProto, nodes: list[NodeProto]) -> None:
    """Only nodes that lead to an output are kept, as ONNX Runtime would run the others too."""
    needed = {output.name for output in graph.output}
    kept = []
    for node in reversed(nodes):
        if needed.intersection(node.output):
            kept.append(node)
            needed.update(_inputs([node]))
    graph.ClearField("node")
    graph.node.extend(reversed(kept))
