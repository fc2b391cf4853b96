"""Random models with int8 weights and float activations, answered by LiteRT. Needs `ai-edge-litert` and `tflite`."""
