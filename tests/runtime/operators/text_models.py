"""Cases written in ONNX's text syntax, for models with subgraphs and functions."""

import numpy as np
import onnx

from operators.harness import Case


def parsed(text, opset=21, **feeds):
    """The text is a graph, followed by any functions of the domain `local`."""
    header = f'<ir_version: 10, opset_import: ["" : {opset}, "local" : 1]>'
    arrays = {name: np.asarray(value) if np.isscalar(value) else value for name, value in feeds.items()}
    return Case(onnx.parser.parse_model(header + text), arrays)


def function(text, opset=21):
    return f'<domain: "local", opset_import: ["" : {opset}, "local" : 1]> {text}'
