"""Every way to write one model in protobuf's wire format gives the same session."""

import random
import struct

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper

import whittle
from operators.harness import assert_same
from operators.text_models import function, parsed
from session.wire_format import (
    BYTES,
    FIXED32,
    FIXED64,
    GROUP_END,
    GROUP_START,
    VARINT,
    encoding_of,
    field,
    varint,
)


class Scrambler:
    """Writes a message in a random one of the encodings that mean the same."""

    def __init__(self, seed):
        self.rng = random.Random(seed)

    def sometimes(self):
        return self.rng.random() < 0.3

    def field(self, number, payload, encoding=BYTES):
        return field(number, payload, encoding, self.rng.choice([1, 1, 2, 5]))

    def payload(self, descriptor, value):
        encoding = encoding_of(descriptor)
        if encoding == VARINT:
            return varint(value, self.rng.choice([1, 1, 3, 10]))
        if encoding == BYTES:
            return value.encode() if isinstance(value, str) else value
        return struct.pack("<f" if encoding == FIXED32 else "<d", value)

    def junk(self, number, encoding):
        if encoding == GROUP_START:
            inside = [self.junk(self.rng.randint(1, 9), self.rng.choice([0, 1, 2, 3, 5])) for _ in range(2)]
            return field(number, b"".join(inside), GROUP_START) + field(number, b"", GROUP_END)
        payloads = {VARINT: varint(77), FIXED64: b"\xff" * 8, BYTES: b"\xff\x0b", FIXED32: b"\xff" * 4}
        return self.field(number, payloads[encoding], encoding)

    def unknown(self, message):
        """A field of an unknown number, or of a known one with an encoding that it cannot have."""
        encodings = {VARINT, FIXED64, BYTES, GROUP_START, FIXED32}
        if self.sometimes():
            return self.junk(self.rng.choice([100, 257, 2**29 - 1]), self.rng.choice(sorted(encodings)))
        known = self.rng.choice(message.DESCRIPTOR.fields)
        encodings -= {encoding_of(known), BYTES} if known.is_repeated else {encoding_of(known)}
        return self.junk(known.number, self.rng.choice(sorted(encodings)))

    def runs_of(self, items):
        cuts = sorted(self.rng.randint(0, len(items)) for _ in range(self.rng.choice([0, 0, 1, 2])))
        return [items[start:end] for start, end in zip([0, *cuts], [*cuts, len(items)], strict=True)]

    def one(self, descriptor, value):
        number, encoding = descriptor.number, encoding_of(descriptor)
        if descriptor.message_type and descriptor.is_repeated:
            return [self.field(number, b"".join(self.fields(item))) for item in value]
        if descriptor.message_type:
            return [self.field(number, b"".join(part)) for part in self.runs_of(self.fields(value))]
        if not descriptor.is_repeated:
            earlier = [self.junk(number, encoding)] if self.sometimes() else []
            # No enumeration has this value, so it changes nothing.
            later = [self.junk(number, VARINT)] if descriptor.enum_type and self.sometimes() else []
            return [*earlier, self.field(number, self.payload(descriptor, value), encoding), *later]
        fields = []
        for run in self.runs_of([self.payload(descriptor, item) for item in value]):
            packed = encoding != BYTES and self.sometimes()
            fields += (
                [self.field(number, b"".join(run))]
                if packed
                else [self.field(number, item, encoding) for item in run]
            )
        return fields

    def fields(self, message):
        queues = []
        for descriptor, value in message.ListFields():
            queue = self.one(descriptor, value)
            if descriptor.containing_oneof and self.sometimes():
                # The last member of a oneof clears the others, and its own earlier parts.
                rival = self.rng.choice([f for f in descriptor.containing_oneof.fields if f != descriptor])
                cleared = field(
                    rival.number, b"\5" if encoding_of(rival) == VARINT else b"", encoding_of(rival)
                )
                queue = [*self.one(descriptor, value), cleared, *queue]
            queues.append(queue)
        queues += [[self.unknown(message)] for _ in range(self.rng.choice([0, 1, 3]))]
        turns = [queue for queue in queues for _ in queue]
        self.rng.shuffle(turns)
        return [queue.pop(0) for queue in turns]


def rich_case():
    case = parsed(
        """g (float[N, 1500] x, bool c, optional(seq(float[2])) o)
        => (float[N, 1500] y, float[1500, N] t, s, h, k, d)
        <int64[2] k = {-1, 300}, double[1] d = {0.1}> {
          a = Add(x, w)
          b = local.f<slope = 0.25>(a)
          y = If(c) <then_branch = u () => (float[N, 1500] r) {
                       q = Constant<value = float[1] {2}>()  r = Mul(b, q) },
                     else_branch = v () => (float[N, 1500] r) { r = Neg(b) }>
          p = Pad<mode = "edge">(y, pads)
          t = Transpose<perm = [1, 0]>(p)
          e = Constant<value_floats = [1.5, 2.5, 3.5]>()
          s = Add(e, sparse)
          h = OptionalHasElement(o)
        }"""
        + function("f <slope> (a) => (b) { b = LeakyRelu<alpha: float = @slope>(a) }"),
        x=np.linspace(-9, 9, 3000, dtype=np.float32).reshape(2, 1500),
        c=True,
    )
    graph = case.model.graph
    graph.initializer.append(numpy_helper.from_array(np.linspace(0, 1, 1500, dtype=np.float32), "w"))
    graph.initializer.append(numpy_helper.from_array(np.zeros(4, np.int64), "pads"))
    values, indices = (
        numpy_helper.from_array(np.float32([7]), "sparse"),
        numpy_helper.from_array(np.int64([1])),
    )
    graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [3]))
    return case


@pytest.mark.parametrize("seed", range(60))
def test_scrambled_files(seed, tmp_path):
    case = rich_case()
    content = b"".join(Scrambler(seed).fields(case.model))
    understood = onnx.load_from_string(content)
    understood.DiscardUnknownFields()
    assert understood == case.model
    (tmp_path / "model.onnx").write_bytes(content)
    peer = onnxruntime.InferenceSession(content)

    for model in content, tmp_path / "model.onnx":
        session = whittle.InferenceSession(model, threads=1)
        assert_same(session.run(None, case.feeds), peer.run(None, case.feeds))
        assert [(port.name, port.type, port.shape) for port in session.get_inputs()] == [
            ("x", "tensor(float)", ["N", 1500]),
            ("c", "tensor(bool)", []),
            ("o", "optional(seq(tensor(float)))", [2]),
        ]


@pytest.mark.parametrize(
    "tail", [b"\0", field(9, b"", GROUP_END), field(9, b"", GROUP_START), b"\x4e", b"\x48" + b"\xff" * 10]
)
def test_what_protobuf_refuses_is_refused(tail):
    with pytest.raises(whittle.Error, match="not an ONNX model"):
        whittle.InferenceSession(rich_case().model.SerializeToString() + tail)
