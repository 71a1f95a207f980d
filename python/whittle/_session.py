import ctypes
import os
import weakref
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from . import _fast, _library, _locate
from ._errors import Error, ErrorCode
from ._library import MAP, MAP_SEQUENCE, SEQUENCE, TENSOR, Library, Metadata, decode, encode
from ._ort_value import OrtValue
from ._types import NAMES
from ._values import Inputs, Output


@dataclass(frozen=True)
class NodeArg:
    """An input or output as the model declares it, in onnxruntime's notation."""

    name: str
    type: str  # such as "tensor(float)" or "optional(seq(tensor(int64)))"
    shape: list[int | str | None]  # a size, a name or None for each axis; empty if the rank is unknown


class _Port:
    def __init__(self, library: Library, port: int) -> None:
        self.name = decode(library.port_name(port))
        self.element_type: int = library.port_type(port)
        self.kind: int = library.port_kind(port)
        self.key_type: int = library.port_key_type(port) or 0
        self.is_optional = bool(library.port_is_optional(port))
        self.shape = [
            size if size >= 0 else decode(library.port_dim_name(port, axis)) or None
            for axis in range(library.port_rank(port))
            for size in [library.port_dim(port, axis)]
        ]

    def describe(self) -> NodeArg:
        text = f"tensor({NAMES[self.element_type]})"
        text = f"map({NAMES[self.key_type]},{text})" if self.key_type else text
        text = f"seq({text})" if self.kind in (SEQUENCE, MAP_SEQUENCE) else text
        return NodeArg(self.name, f"optional({text})" if self.is_optional else text, list(self.shape))


class InferenceSession:
    """A loaded model. Any number of threads may run it at once.

    model: the path of an ONNX file, or its bytes.
    package: a package's folder or library. Default: the full build. $WHITTLE_PACKAGE overrides both.
    threads: the threads of one run. Default: one for each CPU.
    options: the C API's session options, such as {"optimize": 0, "isa": "baseline"}.
    providers: accepted for code written for onnxruntime. It has to include "CPUExecutionProvider".
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | bytes,
        package: str | os.PathLike[str] | None = None,
        threads: int | None = None,
        *,
        options: Mapping[str, object] | None = None,
        providers: Sequence[object] | None = None,
    ) -> None:
        if providers and "CPUExecutionProvider" not in (
            p[0] if isinstance(p, tuple) else p for p in providers
        ):
            raise _invalid(f"Whittle runs on CPUExecutionProvider only, which is not among {providers}")
        if not isinstance(package, str | os.PathLike | None):
            raise _invalid(f"package is a path, not {type(package).__name__}; settings go in options=")
        settings = {**(options or {}), **({} if threads is None else {"threads": threads})}
        self._library = library = _library.load(self._library_file(package))
        self._session = session = _open(library, model, settings)
        # Not at exit, when a daemon thread may still be inside `run`.
        weakref.finalize(self, library.session_free, session).atexit = False
        self._inputs = [
            _Port(library, library.session_input(session, index))
            for index in range(library.session_input_count(session))
        ]
        self._outputs = [
            _Port(library, library.session_output(session, index))
            for index in range(library.session_output_count(session))
        ]
        self._overridable: list[_Port] = []
        while port := library.session_overridable(session, len(self._overridable)):
            self._overridable.append(_Port(library, port))
        self._overridable_names = {port.name for port in self._overridable}
        self._input_names = {port.name for port in self._inputs} | self._overridable_names
        self._output_indices = {port.name: index for index, port in enumerate(self._outputs)}
        tensors = [(port.name, port.element_type if port.kind == TENSOR else 0) for port in self._inputs]
        self._fast_run, self._fast_plan = _fast.bind(
            library, session.value or 0, tensors, self._output_indices, len(self._outputs)
        )

    @staticmethod
    def _library_file(package: str | os.PathLike[str] | None) -> Path:
        return _locate.library(package)

    def __reduce__(self) -> str:
        raise TypeError("an InferenceSession cannot be copied or pickled; open the model again")

    @property
    def package_id(self) -> str:
        """Which package runs this session: the "id" of its manifest."""
        return decode(self._library.package_id() or b"")

    def get_inputs(self) -> list[NodeArg]:
        return [port.describe() for port in self._inputs]

    def get_overridable_initializers(self) -> list[NodeArg]:
        """The inputs that have a default, and that a run may feed or leave out."""
        return [port.describe() for port in self._overridable]

    def get_outputs(self) -> list[NodeArg]:
        return [port.describe() for port in self._outputs]

    def get_modelmeta(self) -> SimpleNamespace:
        """What the file says of itself, under onnxruntime's names, such as custom_metadata_map."""
        if "session_metadata" in self._library.absent:
            raise Error(ErrorCode.NOT_IN_PACKAGE, "this package is too old to tell a model's metadata")
        metadata = self._library.session_metadata(self._session).contents
        texts = [decode(text) for text in metadata.keys_and_values[: 2 * metadata.entry_count]]
        return SimpleNamespace(
            **{name: decode(getattr(metadata, name)) for name in Metadata.TEXTS},
            version=metadata.version,
            custom_metadata_map=dict(zip(texts[::2], texts[1::2], strict=True)),
        )

    def run(self, output_names: Iterable[str] | None, input_feed: Mapping[str, Any]) -> list[Any]:
        """Return the named outputs, or all of them for None.

        A tensor is a numpy array, a map is a dict, a sequence is a list, and an empty optional is None.
        """
        results = self._fast_run(output_names, input_feed)
        if results is not None:
            return results
        return [output and output.to_python() for output in self._execute(output_names, input_feed)]

    def run_with_ort_values(
        self, output_names: Iterable[str] | None, input_feed: Mapping[str, Any]
    ) -> list[OrtValue]:
        """Like `run`, but the outputs stay in the library. Both take OrtValues as inputs too."""
        return list(map(OrtValue, self._execute(output_names, input_feed)))

    def _execute(
        self,
        output_names: Iterable[str] | None,
        input_feed: Mapping[str, Any],
        memory: Sequence[Any] = (),
        stop: ctypes.c_int | None = None,
    ) -> list[Output | None]:
        """`memory` may have an array for each named output to be written into. The result then has None."""
        wanted = [self._output_index(name) for name in output_names or ()] or range(len(self._outputs))
        for name in input_feed.keys() - self._input_names:
            # The library knows whether this is a misspelling or an initializer, and says so.
            self._library.session_find_input(
                self._session, _c_string(str(name)), ctypes.byref(ctypes.c_size_t())
            )
        inputs = Inputs(self._library)
        outputs = (ctypes.c_void_p * len(self._outputs))()
        try:
            values = [_wrap(inputs, port, input_feed.get(port.name)) for port in self._inputs]
            if not self._overridable_names.isdisjoint(input_feed):
                values += [
                    None if (value := input_feed.get(port.name)) is None else _wrap(inputs, port, value)
                    for port in self._overridable
                ]
            arguments = (ctypes.c_void_p * len(values))(*values)
            for index, array in zip(wanted, memory, strict=False):
                if array is not None:
                    outputs[index] = _destination(inputs, array)
            given = list(outputs)
            if stop is None and not any(given):
                self._library.session_run(self._session, arguments, len(values), outputs, len(outputs))
            else:
                flag = None if stop is None else ctypes.byref(stop)
                self._library.session_run_with(
                    self._session, arguments, len(values), None, outputs, len(outputs), flag
                )
        finally:
            inputs.free()
        made = [
            Output(self._library, new) if new and not old else None
            for new, old in zip(outputs, given, strict=True)
        ]
        return [made[index] for index in wanted]

    def cancel(self) -> None:
        """Make the runs that have begun in other threads raise soon. Later runs are not affected."""
        self._library.session_cancel(self._session)

    def _output_index(self, name: str) -> int:
        if name not in self._output_indices:
            raise _invalid(f"the model has no output '{name}'; it has {', '.join(self._output_indices)}")
        return self._output_indices[name]


def _open(library: Library, model: object, settings: Mapping[str, object]) -> ctypes.c_void_p:
    pairs = [f"{key}={int(value) if isinstance(value, bool) else value}" for key, value in settings.items()]
    options = (ctypes.c_char_p * (len(pairs) + 1))(*map(_c_string, pairs))
    session = ctypes.c_void_p()
    if isinstance(model, str | os.PathLike):
        library.session_open(_c_string(os.fsdecode(model)), options, ctypes.byref(session))
    elif isinstance(model, bytes | bytearray | memoryview):
        content = bytes(model)
        library.session_open_memory(content, len(content), options, ctypes.byref(session))
    else:
        raise _invalid(f"a model is a path or the bytes of an ONNX file, not {type(model).__name__}")
    return session


def _wrap(inputs: Inputs, port: _Port, value: object) -> ctypes.c_void_p | None:
    if isinstance(value, OrtValue):
        if handle := value._handle_in(inputs.library):
            inputs.keep(value)
            return ctypes.c_void_p(handle)
        value = value.numpy()
    if value is None:
        if port.is_optional:
            return None
        raise _invalid(f"input '{port.name}' is missing")
    try:
        if port.key_type:
            return (inputs.map if port.kind == MAP else inputs.maps)(value, port.key_type, port.element_type)
        return (inputs.sequence if port.kind == SEQUENCE else inputs.tensor)(value, port.element_type)
    except (TypeError, ValueError, OverflowError) as error:
        raise _invalid(f"input '{port.name}': {error}") from None


def _destination(inputs: Inputs, array: Any) -> int | None:
    if not (
        array.flags.c_contiguous and array.flags.aligned and array.flags.writeable and array.dtype.isnative
    ):
        raise _invalid("the memory for an output must be contiguous and writable")
    return inputs.tensor(array, 0).value


def _c_string(text: str) -> bytes:
    if "\0" in text:
        raise _invalid(f"{text!r} contains a NUL character")
    return encode(text)


def _invalid(message: str) -> Error:
    return Error(ErrorCode.INVALID_ARGUMENT, message)
