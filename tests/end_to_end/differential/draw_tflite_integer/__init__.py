"""Random integer TFLite models, answered by LiteRT's reference kernels. Needs `ai-edge-litert` and `tflite`."""
