"""Writes the fuzzers' first inputs into FOLDER/<target>: python -m seeds FOLDER.

As a pytest plugin (-p seeds), it adds each small model that a test runs to $WHITTLE_SEEDS/model.
"""

import hashlib
import io
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

import whittle

REPO = Path(__file__).resolve().parents[1]
LARGEST = 6000


def save(folder: Path, content: bytes) -> None:
    if len(content) <= LARGEST:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / hashlib.sha1(content).hexdigest()).write_bytes(content)


def with_constant_inputs(model: onnx.ModelProto, feeds: dict[str, Any]) -> Iterator[bytes]:
    """Inputs become initializers, which the mutator can edit. With one left as it is, nothing is folded."""
    arrays = {name: value for name, value in feeds.items() if isinstance(value, np.ndarray)}
    if sum(array.nbytes for array in arrays.values()) > LARGEST:
        return
    for fed in (0, 1):
        seed = onnx.ModelProto()
        seed.CopyFrom(model)
        del seed.graph.input[:]
        for position, port in enumerate(model.graph.input):
            array = arrays.get(port.name)
            if array is None:
                seed.graph.input.append(port)
            elif position < fed:
                kind = helper.np_dtype_to_tensor_dtype(array.dtype)
                seed.graph.input.append(helper.make_tensor_value_info(port.name, kind, array.shape))
            else:
                seed.graph.initializer.append(numpy_helper.from_array(array, port.name))
        yield seed.SerializeToString()


def pytest_configure() -> None:
    session: Any = whittle.InferenceSession
    load, run = session.__init__, session.run

    def remember(self: Any, model: Any, *arguments: Any, **options: Any) -> None:
        load(self, model, *arguments, **options)
        self.seed = model if isinstance(model, bytes) and len(model) <= LARGEST else None

    def record(self: Any, names: Any, feeds: Any, *arguments: Any) -> Any:
        outputs = run(self, names, feeds, *arguments)
        for seed in with_constant_inputs(onnx.load_from_string(self.seed), feeds) if self.seed else ():
            save(Path(os.environ["WHITTLE_SEEDS"], "model"), seed)
        return outputs

    session.__init__, session.run = remember, record


def models() -> Iterator[bytes]:
    for file in sorted(Path(onnx.__file__).parent.glob("backend/test/data/*/*/model.onnx")):
        model = onnx.load(file)
        ports = [port for port in model.graph.input if port.type.HasField("tensor_type")]
        files = [file.with_name("test_data_set_0") / f"input_{index}.pb" for index in range(len(ports))]
        if len(ports) == len(model.graph.input) and all(map(Path.exists, files)):
            arrays = [numpy_helper.to_array(onnx.load_tensor(path)) for path in files]
            yield from with_constant_inputs(model, {p.name: a for p, a in zip(ports, arrays, strict=True)})
        else:
            yield file.read_bytes()


def arrays() -> Iterator[bytes]:
    for dtype in ("<f4", ">f8", "<f2", ">i2", "u1", "?", "<c8", "<U3", ">U2", "S3"):
        array = np.asfortranarray(np.arange(6).reshape(2, 3).astype(dtype))
        plain, stored, compressed = io.BytesIO(), io.BytesIO(), io.BytesIO()
        np.save(plain, array)
        np.savez(stored, a=array, b=array.T)
        np.savez_compressed(compressed, a=array)
        yield from (stream.getvalue() for stream in (plain, stored, compressed))


def stats() -> Iterator[bytes]:
    text = (REPO / "tests/compatibility/samples/stats-1.csv").read_text()
    yield from (text.encode(), text.encode("utf-16"), text.replace(",", ";").replace("\n", "\r\n").encode())


def main() -> None:
    manifest = (REPO / "tests/compatibility/samples/manifest-1.json").read_bytes()
    for target, seeds in {
        "model": models(),
        "arrays": arrays(),
        "stats": stats(),
        "manifest": [manifest],
    }.items():
        for seed in seeds:
            save(Path(sys.argv[1], target), seed)


if __name__ == "__main__":
    main()
