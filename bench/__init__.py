"""Whittle's packages against onnxruntime and OpenVINO. `bench/run` is the command."""
