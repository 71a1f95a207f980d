"""Runs ONNX's backend test suite on a Whittle library. `scripts/conformance` is the command."""
