"""Random models of Flex operators, answered by TensorFlow itself. Needs `tensorflow` and `tflite`."""
