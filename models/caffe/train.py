"""Trains the sample digit classifier with Caffe, and writes it with an input and Caffe's answer.

Needs Caffe 1.0 and scikit-learn, whose 8x8 digits come from the UCI "Optical Recognition of Handwritten Digits"
data (E. Alpaydin and C. Kaynak, CC BY 4.0).
"""

import tempfile
from pathlib import Path

import caffe
import numpy as np
from caffe import layers, params
from sklearn.datasets import load_digits

HERE = Path(__file__).resolve().parent
BATCH, STEPS, HELD_OUT = 32, 1500, 300
LEARNED = {"weight_filler": {"type": "xavier"}}


def classifier(batch):
    net = caffe.NetSpec()
    net.image = layers.Input(shape={"dim": [batch, 1, 8, 8]})
    net.conv1 = layers.Convolution(net.image, num_output=16, kernel_size=3, pad=1, bias_term=False, **LEARNED)
    net.norm1 = layers.BatchNorm(net.conv1, in_place=True, moving_average_fraction=0.95)
    net.scale1 = layers.Scale(net.norm1, in_place=True, bias_term=True)
    net.relu1 = layers.ReLU(net.scale1, in_place=True)
    net.pool1 = layers.Pooling(net.relu1, pool=params.Pooling.MAX, kernel_size=2, stride=2)
    net.conv2 = layers.Convolution(net.pool1, num_output=32, kernel_size=3, pad=1, **LEARNED)
    net.relu2 = layers.ReLU(net.conv2, in_place=True)
    net.logits = layers.InnerProduct(net.relu2, num_output=10, **LEARNED)
    return net


def train(images, labels, folder):
    net = classifier(BATCH)
    net.label = layers.Input(shape={"dim": [BATCH]})
    net.loss = layers.SoftmaxWithLoss(net.logits, net.label)
    settings = f"net_param {{ {net.to_proto()} }} base_lr: 0.02 momentum: 0.9 lr_policy: 'fixed' random_seed: 1"
    (folder / "solver.prototxt").write_text(settings + " solver_mode: CPU")
    solver = caffe.SGDSolver(str(folder / "solver.prototxt"))
    random = np.random.RandomState(0)
    for _ in range(STEPS):
        chosen = random.choice(len(images), BATCH)
        solver.net.blobs["image"].data[...] = images[chosen]
        solver.net.blobs["label"].data[...] = labels[chosen]
        solver.step(1)
    solver.net.save(str(folder / "trained.caffemodel"))
    return folder / "trained.caffemodel"


def main():
    digits = load_digits()
    images = (digits.images[:, None] / 16).astype(np.float32)
    spec = classifier(1)
    spec.probabilities = layers.Softmax(spec.logits)
    (HERE / "digits.prototxt").write_text(f'name: "digits"\n{spec.to_proto()}')
    net = caffe.Net(str(HERE / "digits.prototxt"), caffe.TEST)
    with tempfile.TemporaryDirectory() as folder:
        net.copy_from(str(train(images[HELD_OUT:], digits.target[HELD_OUT:], Path(folder))))
    net.save(str(HERE / "digits.caffemodel"))

    guesses = [net.forward(image=image[None])["probabilities"].argmax() for image in images[:HELD_OUT]]
    print(f"held-out accuracy: {np.mean(guesses == digits.target[:HELD_OUT]):.3f}")
    sample = {"image": images[7:8]}
    np.savez(HERE / "input.npz", **sample)
    np.savez(HERE / "expected.npz", **net.forward(**sample))


if __name__ == "__main__":
    main()
