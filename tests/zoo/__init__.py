"""Checks a folder of models in the ONNX Model Zoo's layout against their data sets."""
