"""Small models from ONNX's text syntax."""

import numpy as np
from onnx import parser

from operators.harness import graph, random

SCALARS = {"zero": 0, "half": 0.5, "one": 1, "two": 2, "three": 3, "six": 6, "eps": 1e-5, "root2": 2**0.5}
SCALARS |= {"cubic": 0.044715, "slope": (2 / np.pi) ** 0.5}


def model(body, feeds, weights=None, opset=18, outputs="y"):
    """`body` is in ONNX's text syntax. Feeds and weights are arrays, or shapes to fill with seeded values."""
    rng = np.random.default_rng(0)

    def arrays(values, scale):
        return {
            name: random(rng, value, low=-scale, high=scale)
            if isinstance(value, tuple)
            else np.asarray(value)
            for name, value in values.items()
        }

    nodes = parser.parse_graph(f"g () => () {{ {body} }}").node
    scalars = {name: np.float32(value) for name, value in SCALARS.items() if name in body}
    initializers = arrays(scalars | (weights or {}), 0.3)
    return graph(nodes, arrays(feeds, 2), outputs.split(), opset=opset, initializers=initializers)
