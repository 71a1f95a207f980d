"""What cc-runner is to a library, for the onnxruntime that this Python imports.

It takes the steps of protocol.hpp as its arguments, and its files are those of value_file.cpp.
"""

from __future__ import annotations

import ctypes
import io
import math
import re
import struct
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

TENSOR, SEQUENCE, EMPTY_OPTIONAL, MAP, MAP_SEQUENCE = range(5)
RUN_FAILED = 8
STRING = 8

# By ONNX's number of the type.
NUMPY_TYPES = {
    1: "float32", 2: "uint8", 3: "int8", 4: "uint16", 5: "int16", 6: "int32", 7: "int64", 9: "bool",
    10: "float16", 11: "float64", 12: "uint32", 13: "uint64", 14: "complex64", 15: "complex128",
}  # fmt: skip
BITS_OF_OTHER_TYPES = {16: 16, 17: 8, 18: 8, 19: 8, 20: 8, 21: 4, 22: 4, 23: 4, 24: 8, 25: 2, 26: 2}
MAP_TYPES = {"string": "object", "int64": "int64", "float": "float32", "double": "float64"}
# How onnxruntime's names for those other types start.
OTHER_TYPE_NAMES = ("bfloat16", "float8", "float4", "int4", "uint4", "int2", "uint2")


class Tensor(NamedTuple):
    type: int
    shape: list[int]
    data: bytes
    strings: list[bytes]


class Value(NamedTuple):
    name: str
    kind: int
    type: int
    tensors: list[Tensor]


def answer(line: str) -> None:
    sys.stdout.buffer.write(line.replace("\n", "\x1e").encode(errors="surrogateescape") + b"\n")
    sys.stdout.buffer.flush()


def load_values(file: str) -> list[Value]:
    stream = io.BytesIO(Path(file).read_bytes())

    def number() -> int:
        return int(struct.unpack("q", stream.read(8))[0])

    def text() -> bytes:
        return stream.read(number())

    def tensor() -> Tensor:
        return Tensor(
            number(), [number() for _ in range(number())], text(), [text() for _ in range(number())]
        )

    return [
        Value(text().decode(), number(), number(), [tensor() for _ in range(number())])
        for _ in range(number())
    ]


def save_values(file: str, values: list[Value]) -> None:
    with Path(file).open("wb") as stream:

        def put(*items: int | bytes) -> None:
            for item in items:
                stream.write(struct.pack("q", item if isinstance(item, int) else len(item)))
                stream.write(b"" if isinstance(item, int) else item)

        put(len(values))
        for value in values:
            put(value.name.encode(), value.kind, value.type, len(value.tensors))
            for tensor in value.tensors:
                put(tensor.type, len(tensor.shape), *tensor.shape, tensor.data)
                put(len(tensor.strings), *tensor.strings)


class Engine:
    def __init__(self) -> None:
        import numpy
        import onnxruntime

        if hasattr(onnxruntime, "whittle_version") or "whittle" in sys.modules:
            raise ImportError("its onnxruntime is Whittle, which cannot vouch for itself")
        onnxruntime.set_default_logger_severity(4)
        onnxruntime.disable_telemetry_events()
        self.np: Any = numpy
        self.ort: Any = onnxruntime
        self.session: Any = None

    def load(self, model: str, options: dict[str, str]) -> None:
        settings = self.ort.SessionOptions()
        settings.intra_op_num_threads = int(options.get("threads", 0))
        if options.get("optimize") == "0":
            settings.graph_optimization_level = self.ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        self.session = self.ort.InferenceSession(model, settings, providers=["CPUExecutionProvider"])

    def run(self, inputs: list[Value]) -> list[Value]:
        feed = {value.name: self.give(value) for value in inputs if value.kind != EMPTY_OPTIONAL}
        ports = self.session.get_outputs()
        if any(port.type.removeprefix("tensor(").startswith(OTHER_TYPE_NAMES) for port in ports):
            # Only this call gives the types that numpy lacks.
            wrap = self.ort.OrtValue.ortvalue_from_numpy
            feed = {name: wrap(x) if isinstance(x, self.np.ndarray) else x for name, x in feed.items()}
            outputs = self.session.run_with_ort_values(None, feed)
        else:
            outputs = self.session.run(None, feed)
        return [self.take(port, outputs[index]) for index, port in enumerate(ports)]

    def give(self, value: Value) -> Any:
        items = [self.give_tensor(tensor) for tensor in value.tensors]
        if value.kind in (MAP, MAP_SEQUENCE):
            values, keys = items
            maps = [dict(zip(keys.tolist(), row, strict=True)) for row in self.np.atleast_2d(values).tolist()]
            return maps[0] if value.kind == MAP else maps
        return items if value.kind == SEQUENCE else items[0]

    def give_tensor(self, tensor: Tensor) -> Any:
        if tensor.type == STRING:
            return self.np.array([text.decode() for text in tensor.strings], object).reshape(tensor.shape)
        if tensor.type in NUMPY_TYPES:
            return self.np.frombuffer(tensor.data, NUMPY_TYPES[tensor.type]).reshape(tensor.shape)
        data, bits = tensor.data, BITS_OF_OTHER_TYPES[tensor.type]
        if bits < 8:
            rows = self.np.unpackbits(self.np.frombuffer(data, "uint8")[:, None], 1, bits, "little")
            data = self.np.packbits(rows, bitorder="little").tobytes()
        value = self.ort.OrtValue.ortvalue_from_shape_and_type(tensor.shape, tensor.type)
        if data:
            ctypes.memmove(value.data_ptr(), data, len(data))
        return value

    def take(self, port: Any, output: Any) -> Value:
        name = port.name
        if output is None:
            return Value(name, EMPTY_OPTIONAL, 0, [])
        if types := re.search(r"map\((\w+),tensor\((\w+)", port.type):
            return self.take_maps(name, output, *(MAP_TYPES[word] for word in types.groups()))
        is_sequence = isinstance(output, list)
        tensors = [self.take_tensor(item) for item in (output if is_sequence else [output])]
        return Value(name, SEQUENCE if is_sequence else TENSOR, tensors[0].type if tensors else 0, tensors)

    def take_maps(self, name: str, output: Any, key_type: str, value_type: str) -> Value:
        maps = [output] if isinstance(output, dict) else output
        keys = list(maps[0]) if maps else []
        table = self.np.array([[item[key] for key in keys] for item in maps], value_type)
        kind, shape = (
            (MAP, [len(keys)]) if isinstance(output, dict) else (MAP_SEQUENCE, [len(maps), len(keys)])
        )
        values = self.take_tensor(table.reshape(shape))
        return Value(name, kind, values.type, [values, self.take_tensor(self.np.array(keys, key_type))])

    def take_tensor(self, output: Any) -> Tensor:
        if not isinstance(output, self.np.ndarray):
            if output.element_type() in BITS_OF_OTHER_TYPES:
                return self.take_other_type(output)
            output = output.numpy()
        if output.dtype == object:
            return Tensor(STRING, list(output.shape), b"", [text.encode() for text in output.flat])
        number = next(number for number, dtype in NUMPY_TYPES.items() if output.dtype == dtype)
        return Tensor(number, list(output.shape), output.tobytes(), [])

    def take_other_type(self, output: Any) -> Tensor:
        count, bits = math.prod(output.shape()), BITS_OF_OTHER_TYPES[output.element_type()]
        data = ctypes.string_at(output.data_ptr(), (count * bits + 7) // 8) if count else b""
        if bits < 8:
            rows = self.np.unpackbits(self.np.frombuffer(data, "uint8"), None, count * bits, "little")
            data = self.np.packbits(rows.reshape(count, bits), 1, "little").tobytes()
        return Tensor(output.element_type(), output.shape(), data, [])


def take_steps(engine: Engine, arguments: list[str]) -> None:
    words = iter(arguments)
    options: dict[str, str] = {}
    loaded = ran = False
    for step in words:
        start = time.perf_counter_ns()
        try:
            if step == "option":
                key, _, setting = next(words).partition("=")
                options[key] = setting
            elif step == "load":
                loaded = ran = False
                engine.load(next(words), options)
                answer(f"loaded {time.perf_counter_ns() - start}")
                loaded = True
            else:
                input_file, output_file = next(words), next(words)
                if loaded and (step == "run" or not ran):
                    ran = False
                    save_values(output_file, engine.run(load_values(input_file)))
                    answer(f"ran {time.perf_counter_ns() - start}")
                    ran = True
        except Exception as error:  # onnxruntime's errors have no base class of their own
            answer(f"failed {RUN_FAILED} {error}")


def main() -> int:
    try:
        engine = Engine()
        answer(f"version {engine.ort.__version__}")
        answer(f"library {engine.ort.__file__}")
    except Exception as error:  # a broken installation raises anything
        answer(f"fatal {error}")
        return 2
    take_steps(engine, sys.argv[1:])
    return 0


if __name__ == "__main__":
    sys.exit(main())
