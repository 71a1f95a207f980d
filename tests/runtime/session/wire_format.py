"""Protobuf's wire format by hand, for files that its own writers never make."""

from google.protobuf.descriptor import FieldDescriptor

VARINT, FIXED64, BYTES, GROUP_START, GROUP_END, FIXED32 = range(6)
_ENCODINGS = {
    FieldDescriptor.TYPE_FLOAT: FIXED32,
    FieldDescriptor.TYPE_DOUBLE: FIXED64,
    FieldDescriptor.TYPE_STRING: BYTES,
    FieldDescriptor.TYPE_BYTES: BYTES,
    FieldDescriptor.TYPE_MESSAGE: BYTES,
}


def encoding_of(descriptor):
    return _ENCODINGS.get(descriptor.type, VARINT)


def varint(number, length=1):
    """At least `length` bytes long."""
    number %= 1 << 64
    groups = [number >> shift & 0x7F for shift in range(0, max(number.bit_length(), 7 * length), 7)]
    return bytes([group | 0x80 for group in groups[:-1]] + groups[-1:])


def field(number, payload, encoding=BYTES, length=1):
    """`length` is the least size of the tag and of the payload's length."""
    size = varint(len(payload), length) if encoding == BYTES else b""
    return varint(number << 3 | encoding, length) + size + payload
