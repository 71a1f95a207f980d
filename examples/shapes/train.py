"""Train shapes.onnx, which tells circles, squares, triangles and crosses apart in 28 x 28 pictures.

The pictures are drawn here, so nothing is downloaded. To run it:

    "$(scripts/setup-torch)" examples/shapes/train.py
"""

from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
from numpy.typing import NDArray
from torch import nn

HERE = Path(__file__).parent
CLASSES = ("circle", "square", "triangle", "cross")
SIDE = 28
STEPS, BATCH = 1500, 64


def draw(labels: NDArray[np.int64], random: np.random.Generator) -> NDArray[np.float32]:
    """Bright outlines on a dark, noisy ground, at random places, sizes and angles."""

    def uniform(low: float, high: float) -> NDArray[np.float64]:
        return random.uniform(low, high, (len(labels), 1, 1))

    rows, columns = np.mgrid[:SIDE, :SIDE] - (SIDE - 1) / 2
    y, x = rows - uniform(-3, 3), columns - uniform(-3, 3)
    radius, angle = np.hypot(x, y), np.arctan2(y, x) - uniform(0, 2 * np.pi)
    size = uniform(6, 11)

    def to_polygon(sides: int, inradius: Any) -> Any:
        sector = 2 * np.pi / sides
        return np.abs(radius * np.cos(angle % sector - sector / 2) - inradius)

    along, across = np.abs(radius * np.cos(angle)), np.abs(radius * np.sin(angle))
    to_cross = np.maximum(np.minimum(along, across), np.maximum(along, across) - size)
    outlines = [
        np.abs(radius - size),
        to_polygon(4, size * uniform(0.7, 1)),
        to_polygon(3, size * 0.55),
        to_cross,
    ]
    distance = np.choose(labels[:, None, None], outlines)
    ink = np.clip(uniform(1, 2.5) / 2 + 0.5 - distance, 0, 1) * uniform(0.6, 1)
    pixels = ink + uniform(0, 0.15) * random.standard_normal(ink.shape)
    return np.asarray(pixels.clip(0, 1)[:, None], np.float32)


def train(random: np.random.Generator) -> Any:
    network = nn.Sequential(
        *(nn.Conv2d(1, 12, 5, padding=2), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(12, 16, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(16, 24, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(24 * 3 * 3, len(CLASSES))),
    )
    optimizer = torch.optim.Adam(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, total_steps=STEPS)
    for _ in range(STEPS):
        labels = random.integers(len(CLASSES), size=BATCH)
        logits = network(torch.from_numpy(draw(labels, random)))
        optimizer.zero_grad()
        nn.functional.cross_entropy(logits, torch.from_numpy(labels)).backward()
        optimizer.step()
        schedule.step()
    return network.append(nn.Softmax(dim=1)).eval()


def main() -> None:
    torch.manual_seed(0)
    random = np.random.default_rng(0)
    network = train(random)

    one_of_each = draw(np.arange(len(CLASSES)), random)
    np.savez(HERE / "shapes.npz", image=one_of_each)
    torch.onnx.export(
        network,
        (torch.from_numpy(one_of_each),),
        HERE / "shapes.onnx",
        input_names=["image"],
        output_names=["probabilities"],
        dynamic_axes={"image": {0: "batch"}, "probabilities": {0: "batch"}},
        opset_version=17,
        dynamo=False,
    )

    labels = random.integers(len(CLASSES), size=4000)
    (scores,) = onnxruntime.InferenceSession(HERE / "shapes.onnx").run(None, {"image": draw(labels, random)})
    print(f"accuracy on {len(labels)} new pictures: {np.mean(scores.argmax(axis=1) == labels):.1%}")


if __name__ == "__main__":
    main()
