"""Trains the digit classifier in this folder. Needs tensorflow-cpu, ai-edge-litert and scikit-learn.

The data is the UCI optical digits set (E. Alpaydin and C. Kaynak, CC BY 4.0), as scikit-learn ships it.
"""

from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

FOLDER = Path(__file__).parent


def train(images, labels):
    keras.utils.set_random_seed(0)
    model = keras.Sequential(
        [
            keras.Input((8, 8, 1)),
            keras.layers.Conv2D(16, 3, padding="same", activation="relu"),
            keras.layers.SeparableConv2D(32, 3, strides=2, padding="same", activation="relu6"),
            keras.layers.MaxPool2D(),
            keras.layers.Flatten(),
            keras.layers.Dense(10, activation="softmax"),
        ]
    )
    model.compile(keras.optimizers.Adam(0.01), "sparse_categorical_crossentropy")
    model.fit(images, labels, epochs=20, verbose=0)
    return model


def export(model):
    classify = tf.function(model).get_concrete_function(tf.TensorSpec([None, 8, 8, 1], name="image"))
    return tf.lite.TFLiteConverter.from_concrete_functions([convert_variables_to_constants_v2(classify)]).convert()


def run(flatbuffer, images):
    """LiteRT's inputs and outputs, by name."""
    interpreter = Interpreter(model_content=flatbuffer)
    (given,), (result,) = interpreter.get_input_details(), interpreter.get_output_details()
    interpreter.resize_tensor_input(given["index"], images.shape)
    interpreter.allocate_tensors()
    interpreter.set_tensor(given["index"], images)
    interpreter.invoke()
    return {given["name"]: images}, {result["name"]: interpreter.get_tensor(result["index"])}


def main():
    digits = load_digits()
    images = (digits.images[..., None] / 16).astype(np.float32)
    seen, unseen, seen_labels, unseen_labels = train_test_split(images, digits.target, test_size=0.2, random_state=0)
    flatbuffer = export(train(seen, seen_labels))
    (FOLDER / "digits.tflite").write_bytes(flatbuffer)

    (probabilities,) = run(flatbuffer, unseen)[1].values()
    print(f"accuracy on {len(unseen)} unseen digits: {np.mean(probabilities.argmax(1) == unseen_labels):.1%}")
    inputs, outputs = run(flatbuffer, unseen[:4])
    np.savez(FOLDER / "input.npz", **inputs)
    np.savez(FOLDER / "expected.npz", **outputs)


if __name__ == "__main__":
    main()
