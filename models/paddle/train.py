"""Trains a small digit classifier with Paddle 3, and saves it beside this script with a sample input and answer.

Needs `paddlepaddle` and `scikit-learn`. The data is scikit-learn's copy of the UCI set "Optical Recognition of
Handwritten Digits", by E. Alpaydin and C. Kaynak.
"""

from pathlib import Path

import numpy as np
import paddle
from paddle import nn
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

HERE = Path(__file__).parent
EPOCHS, BATCH, SAMPLES = 20, 64, 10


def build_network():
    return nn.Sequential(
        nn.Conv2D(1, 16, 3, padding=1, bias_attr=False),
        nn.BatchNorm2D(16),
        nn.Hardswish(),
        nn.MaxPool2D(2),
        nn.Conv2D(16, 32, 3, padding=1),
        nn.ReLU(),
        nn.AdaptiveAvgPool2D(1),
        nn.Flatten(),
        nn.Linear(32, 10),
    )


def train(network, images, labels):
    optimizer = paddle.optimizer.Adam(0.01, parameters=network.parameters())
    for _ in range(EPOCHS):
        for start in range(0, len(images), BATCH):
            rows = slice(start, start + BATCH)
            logits = network(paddle.to_tensor(images[rows]))
            nn.functional.cross_entropy(logits, paddle.to_tensor(labels[rows])).backward()
            optimizer.step()
            optimizer.clear_grad()


def save(network):
    classifier = nn.Sequential(network, nn.Softmax())
    classifier.eval()
    image = paddle.static.InputSpec([None, 1, 8, 8], "float32", "image")
    paddle.jit.save(classifier, str(HERE / "inference"), input_spec=[image])
    (HERE / "inference.pdiparams.info").unlink(missing_ok=True)


def predict(images):
    """Runs the saved files, and returns the output's name and value."""
    config = paddle.inference.Config(str(HERE / "inference.json"), str(HERE / "inference.pdiparams"))
    config.switch_ir_optim(False)
    config.disable_mkldnn()
    predictor = paddle.inference.create_predictor(config)
    predictor.get_input_handle("image").copy_from_cpu(images)
    predictor.run()
    (name,) = predictor.get_output_names()
    return name, predictor.get_output_handle(name).copy_to_cpu()


def main():
    paddle.seed(0)
    digits = load_digits()
    images = (digits.images[:, None] / 16).astype(np.float32)
    train_images, test_images, train_labels, test_labels = train_test_split(images, digits.target, random_state=0)
    network = build_network()
    train(network, train_images, train_labels)
    save(network)
    print(f"accuracy on held-out digits: {np.mean(predict(test_images)[1].argmax(1) == test_labels):.3f}")
    name, answer = predict(test_images[:SAMPLES])
    np.savez(HERE / "input.npz", image=test_images[:SAMPLES])
    np.savez(HERE / "expected.npz", **{name: answer})


if __name__ == "__main__":
    main()
