"""The exceptions, and whatever the package itself has."""

import importlib

from .. import _errors


def __getattr__(name: str) -> object:
    if name.startswith("__"):
        raise AttributeError(name)
    return getattr(_errors, name, None) or getattr(importlib.import_module("...", __name__), name)
