"""onnxruntime's exceptions. As there, they share no base but Exception."""

from ._bridge import whittle


class Fail(Exception): ...


class InvalidArgument(Exception): ...


class NoSuchFile(Exception): ...


class NoModel(Exception): ...


class EngineError(Exception): ...


class RuntimeException(Exception): ...


class InvalidProtobuf(Exception): ...


class ModelLoaded(Exception): ...


class NotImplemented(Exception): ...


class InvalidGraph(Exception): ...


class EPFail(Exception): ...


class NotFound(Exception): ...


_CODES: dict[type[Exception], str] = {
    Fail: "1 : FAIL",
    InvalidArgument: "2 : INVALID_ARGUMENT",
    NoSuchFile: "3 : NO_SUCHFILE",
    InvalidProtobuf: "7 : INVALID_PROTOBUF",
    NotImplemented: "9 : NOT_IMPLEMENTED",
    InvalidGraph: "10 : INVALID_GRAPH",
}
_KINDS: dict[whittle.ErrorCode, type[Exception]] = {
    whittle.ErrorCode.INVALID_ARGUMENT: InvalidArgument,
    whittle.ErrorCode.IO_ERROR: NoSuchFile,
    whittle.ErrorCode.INVALID_MODEL: InvalidGraph,
    whittle.ErrorCode.NOT_IMPLEMENTED: NotImplemented,
    whittle.ErrorCode.NOT_IN_PACKAGE: NotImplemented,
}


def error(kind: type[Exception], message: str) -> Exception:
    return kind(f"[ONNXRuntimeError] : {_CODES[kind]} : {message}")


def translated(ours: whittle.Error) -> Exception:
    is_unreadable = ours.code == whittle.ErrorCode.INVALID_MODEL and "not an ONNX model" in str(ours)
    return error(InvalidProtobuf if is_unreadable else _KINDS.get(ours.code, Fail), str(ours))


def refusal(what: str) -> Exception:
    return error(NotImplemented, f"Whittle, which stands in for onnxruntime here, has no {what}")
