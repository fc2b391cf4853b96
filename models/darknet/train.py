"""Trains the sample digit classifier, and writes it as Darknet's files, with an input and OpenCV's answer.

Needs OpenCV 4 and scikit-learn, whose 8x8 digits come from the UCI "Optical Recognition of Handwritten Digits"
data (E. Alpaydin and C. Kaynak, CC BY 4.0).
"""

from pathlib import Path

import cv2
import numpy as np
from sklearn.datasets import load_digits
from sklearn.neural_network import MLPClassifier

HERE = Path(__file__).resolve().parent
FILTERS, HELD_OUT = 32, 300
HEADER = np.array([0, 2, 5, 0, 0], "<i4")  # the version, and a 64-bit count of the images seen
CFG = f"""[net]
width=8
height=8
channels=1

# Each filter covers the whole image.
[convolutional]
filters={FILTERS}
size=8
activation=relu

[connected]
output=10
activation=linear

[softmax]
"""


def main():
    digits = load_digits()
    pixels = (digits.data / 16).astype(np.float32)
    model = MLPClassifier([FILTERS], max_iter=1000, random_state=0).fit(pixels[HELD_OUT:], digits.target[HELD_OUT:])
    print(f"held-out accuracy: {model.score(pixels[:HELD_OUT], digits.target[:HELD_OUT]):.3f}")

    arrays = [array for biases, weights in zip(model.intercepts_, model.coefs_) for array in (biases, weights.T)]
    (HERE / "digits.weights").write_bytes(HEADER.tobytes() + b"".join(a.astype("<f4").tobytes() for a in arrays))
    (HERE / "digits.cfg").write_text(CFG)
    (HERE / "digits.names").write_text("zero\none\ntwo\nthree\nfour\nfive\nsix\nseven\neight\nnine\n")

    net = cv2.dnn.readNetFromDarknet(str(HERE / "digits.cfg"), str(HERE / "digits.weights"))
    image = pixels[7].reshape(1, 1, 8, 8)
    net.setInput(image)
    np.savez(HERE / "input.npz", data=image)
    np.savez(HERE / "expected.npz", output=net.forward().reshape(1, 10))


if __name__ == "__main__":
    main()
