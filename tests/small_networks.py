"""Networks of a few nodes, whose results can be worked out by hand."""

import onnx

MEAN = "(float[B, T, 80] x) => (float[B, 80] y) { y = ReduceMean <axes = [1], keepdims = 0> (x) }"
SPREAD = """(float[B, T, 80] x) => (float[B, 80] y) {
    size = Abs (x)
    y = ReduceMean <axes = [1], keepdims = 0> (size)
}"""
RECTIFIED = """(float[B, T, 80] x) => (float[B, 80] y) {
    mean = ReduceMean <axes = [1], keepdims = 0> (x)
    lift = Constant <value = float {6}> ()
    raised = Add (mean, lift)
    y = Relu (raised)
}"""


def small_network(graph, **metadata):
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 14]> small {graph}')
    onnx.helper.set_model_props(model, metadata)
    return model.SerializeToString()
