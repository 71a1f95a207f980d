"""InferenceSession."""

import os
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from ._binding import IOBinding
from ._bridge import _session, whittle
from ._errors import Fail, InvalidArgument, error, refusal, translated
from ._options import RunOptions, SessionOptions
from ._values import OrtValue

CPU = "CPUExecutionProvider"
NodeArg = whittle.NodeArg
Feed = Mapping[str, Any]
Names = Sequence[str] | None

_LIBRARY = Path(__file__).parent / "capi/libonnxruntime.so"
_DATA_FOLDER = "session.model_external_initializers_file_folder_path"
_process_settings: dict[str, object] = {}


def set_seed(seed: int) -> None:
    _process_settings["seed"] = seed % 2**64


class ModelMetadata(SimpleNamespace):
    """What get_modelmeta returns, with fields such as producer_name and custom_metadata_map."""


class _Engine(_session.InferenceSession):
    @staticmethod
    def _library_file(_package: object) -> Path:
        return _LIBRARY.resolve()


def _check_providers(providers: Sequence[Any] | None, provider_options: Sequence[Any] | None) -> None:
    providers = [providers] if isinstance(providers, str) else providers
    names = [one if isinstance(one, str) else one[0] for one in providers or ()]
    if provider_options and len(provider_options) != len(names):
        raise ValueError("'providers' and 'provider_options' should be the same length")
    if names and CPU not in names:
        raise refusal(f"provider but {CPU}, which is not among {names}")
    for name in set(names) - {CPU, "AzureExecutionProvider"}:
        message = (
            f"Specified provider '{name}' is not in available provider names.Available providers: '{CPU}'"
        )
        warnings.warn(message, stacklevel=3)


def _settings_of(options: SessionOptions) -> dict[str, object]:
    if options.enable_profiling:
        raise refusal("profiler. Turn enable_profiling off, and use cc-stats show --profile")
    if options.optimized_model_filepath:
        raise refusal("optimized model to save. Leave optimized_model_filepath empty")
    settings = {"threads": max(options.intra_op_num_threads, 0), **_process_settings}
    if folder := options._entries.get(_DATA_FOLDER):
        settings["data_dir"] = folder
    return settings


def _with_texts(value: Any) -> Any:
    """Among objects, onnxruntime spells out whatever is no text, such as the NaN of a missing cell."""
    if not isinstance(value, np.ndarray) or value.dtype != object:
        return value
    texts = [item if isinstance(item, str | bytes) else str(item) for item in value.flat]
    return np.array(texts, object).reshape(value.shape)


class InferenceSession:
    def __init__(
        self,
        path_or_bytes: str | bytes | os.PathLike[str],
        sess_options: SessionOptions | None = None,
        providers: Sequence[Any] | None = None,
        provider_options: Sequence[Any] | None = None,
        **_tuning: object,
    ) -> None:
        if not isinstance(path_or_bytes, str | bytes | os.PathLike):
            raise TypeError(f"Unable to load from type '{type(path_or_bytes)}'")
        is_bytes = isinstance(path_or_bytes, bytes)
        # Libraries read these private attributes of onnxruntime's too.
        self._model_path = None if is_bytes else os.fspath(path_or_bytes)
        self._model_bytes = path_or_bytes if is_bytes else None
        self._sess_options = sess_options or SessionOptions()
        self._providers = [CPU]
        _check_providers(providers, provider_options)
        try:
            self._engine = _Engine(path_or_bytes, options=_settings_of(self._sess_options))
        except whittle.Error as ours:
            raise translated(ours) from None
        self._fast_run = self._engine._fast_run
        self._inputs_meta = self._with_fixed_dimensions(self._engine.get_inputs())
        self._outputs_meta = self._with_fixed_dimensions(self._engine.get_outputs())

    def _with_fixed_dimensions(self, ports: list[NodeArg]) -> list[NodeArg]:
        fixed: dict[Any, int] = self._sess_options._dimensions
        return [
            NodeArg(port.name, port.type, [fixed.get(size, size) for size in port.shape]) for port in ports
        ]

    def get_inputs(self) -> list[NodeArg]:
        return list(self._inputs_meta)

    def get_outputs(self) -> list[NodeArg]:
        return list(self._outputs_meta)

    def get_overridable_initializers(self) -> list[NodeArg]:
        return self._engine.get_overridable_initializers()

    def get_modelmeta(self) -> ModelMetadata:
        return ModelMetadata(**vars(self._engine.get_modelmeta()))

    def get_session_options(self) -> SessionOptions:
        return self._sess_options

    def get_providers(self) -> list[str]:
        return [CPU]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {CPU: {}}

    def set_providers(
        self, providers: Sequence[Any] | None = None, provider_options: Sequence[Any] | None = None
    ) -> None:
        _check_providers(providers, provider_options)

    def enable_fallback(self) -> None: ...

    def disable_fallback(self) -> None: ...

    def end_profiling(self) -> str:
        return ""

    def run(self, output_names: Names, input_feed: Feed, run_options: RunOptions | None = None) -> list[Any]:
        if run_options is None:
            try:
                results = self._fast_run(output_names, input_feed)
            except whittle.Error as ours:
                raise translated(ours) from None
            if results is not None:
                return results
        return [
            output and output.to_python() for output in self._execute(output_names, input_feed, run_options)
        ]

    def run_with_ort_values(
        self, output_names: Names, input_dict_ort_values: Feed, run_options: RunOptions | None = None
    ) -> list[OrtValue]:
        return list(map(OrtValue, self._execute(output_names, input_dict_ort_values, run_options)))

    def run_async(
        self,
        output_names: Names,
        input_feed: Feed,
        callback: Callable[[list[Any], Any, str], object],
        user_data: object,
        run_options: RunOptions | None = None,
    ) -> None:
        feed = dict(input_feed)
        self._check_feed(feed)

        def work() -> None:
            try:
                results, message = self.run(output_names, feed, run_options), ""
            except Exception as failure:
                results, message = [], str(failure)
            callback(results, user_data, message)

        threading.Thread(target=work).start()

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(self, iobinding: IOBinding, run_options: RunOptions | None = None) -> None:
        bound = iobinding._destinations
        if not bound:
            raise RuntimeError("Error in execution: At least one output should be requested.")
        memory = [value and value.numpy() for value in bound.values()]
        try:
            outputs = self._execute(list(bound), iobinding._inputs, run_options, memory)
        except (ValueError, InvalidArgument, Fail) as failure:
            raise RuntimeError(f"Error in execution: {failure}") from None
        iobinding._outputs = [
            value or OrtValue(made) for value, made in zip(bound.values(), outputs, strict=True)
        ]

    def _check_feed(self, feed: Feed) -> None:
        ports = self._inputs_meta
        if missing := [port.name for port in ports if port.name not in feed and "optional" not in port.type]:
            raise ValueError(f"Required inputs ({missing}) are missing from input feed ({list(feed)}).")

    def _execute(
        self, names: Names, feed: Feed, run_options: RunOptions | None, memory: Sequence[Any] = ()
    ) -> list[Any]:
        self._check_feed(feed)
        if run_options and run_options.terminate:
            raise error(Fail, "Exiting due to terminate flag being set to true.")
        feed = {name: _with_texts(value) for name, value in feed.items() if value is not None}
        try:
            return self._engine._execute(names, feed, memory, run_options._stop if run_options else None)
        except whittle.Error as ours:
            raise translated(ours) from None
