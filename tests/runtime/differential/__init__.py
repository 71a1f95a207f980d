"""Compares Whittle with onnxruntime on random graphs and on rewritten test cases."""
