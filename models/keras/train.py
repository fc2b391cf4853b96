"""Trains the digit classifier in this folder. Needs tensorflow-cpu and scikit-learn.

The data is the UCI optical digits set (E. Alpaydin and C. Kaynak, CC BY 4.0), as scikit-learn ships it.
"""

from pathlib import Path

import keras
import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

FOLDER = Path(__file__).parent


def train(images, labels):
    keras.utils.set_random_seed(0)
    layers = [
        keras.Input((8, 8, 1), name="image"),
        keras.layers.Rescaling(1 / 16, name="rescale"),
        keras.layers.Conv2D(16, 3, padding="same", use_bias=False, name="conv"),
        keras.layers.BatchNormalization(momentum=0.9, name="norm"),
        keras.layers.ReLU(name="relu"),
        keras.layers.MaxPool2D(name="pool"),
        keras.layers.Flatten(name="features"),
        keras.layers.Dense(10, activation="softmax", name="digit"),
    ]
    model = keras.Sequential(layers)
    model.compile(keras.optimizers.Adam(0.01), "sparse_categorical_crossentropy")
    model.fit(images, labels, epochs=8, verbose=0)
    return keras.Sequential(layers)  # without the optimizer's state


def main():
    digits = load_digits()
    images = digits.images[..., None].astype(np.float32)
    seen, unseen, seen_labels, unseen_labels = train_test_split(images, digits.target, test_size=0.2, random_state=0)
    model = train(seen, seen_labels)
    model.save(FOLDER / "digits.keras")

    probabilities = model.predict_on_batch(unseen)
    print(f"accuracy on {len(unseen)} unseen digits: {np.mean(probabilities.argmax(1) == unseen_labels):.1%}")
    np.savez(FOLDER / "input.npz", image=unseen[:4])
    np.savez(FOLDER / "expected.npz", digit=probabilities[:4])


if __name__ == "__main__":
    main()
