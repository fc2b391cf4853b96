"""TensorFlow's own operators, whose names start with Flex. Importing a family enters it in the table."""

from converter_from_tflite.flex import arithmetic, arrays, boxes, builtins, images, signals, tensor_lists  # noqa: F401
