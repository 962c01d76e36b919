"""Keras to a clean ONNX graph, and the precision of that graph."""
