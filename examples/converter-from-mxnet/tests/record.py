"""Has MXNet write the tests' data. Run it with MXNet 1.9.1 and NumPy 1.23, after a change to cases.py."""

import os
from pathlib import Path

os.environ.update(MXNET_MKLDNN_ENABLED="0", MXNET_USE_MKLDNN_RNN="0")

import mxnet as mx
import numpy as np
from cases import CASES, make_inputs, make_symbol

DATA = Path(__file__).parent / "data"


def record_operators():
    answers = {}
    for number, (type, options, *given) in enumerate(CASES):
        with mx.np_shape(type.startswith("_np")):
            tensors = mx.sym.load_json(make_symbol(type, options, len(given))).get_internals()
            symbol = mx.sym.Group([tensors[name] for name in tensors.list_outputs() if "output" in name])
            inputs = {name: mx.nd.array(array) for name, array in make_inputs(given).items()}
            for name, output in zip(symbol.list_outputs(), symbol.bind(mx.cpu(), inputs).forward()):
                answers[f"{number}:{name}"] = output.asnumpy()
    np.savez_compressed(DATA / "answers.npz", **answers)


def record_network():
    mx.random.seed(0)
    nn = mx.gluon.nn
    net = nn.HybridSequential()
    net.add(nn.Conv2D(4, 3), nn.BatchNorm(), nn.Activation("relu"), nn.MaxPool2D(), nn.Dense(3))
    net.initialize(mx.init.Normal(0.5))
    net.hybridize()
    image = mx.nd.random.normal(shape=(2, 3, 8, 8))
    with mx.autograd.record():  # moves the running statistics
        net(image)
    np.savez(DATA / "run.npz", data=image.asnumpy(), scores=net(image).asnumpy())
    net.export(str(DATA / "net" / "net"))


def record_sparse_arrays():
    dense = mx.nd.array([[0, 1], [0, 0], [2, 3]])
    mx.nd.save(str(DATA / "sparse.params"), {kind: dense.tostype(kind) for kind in ("csr", "row_sparse")})


(DATA / "net").mkdir(parents=True, exist_ok=True)
record_operators()
record_network()
record_sparse_arrays()
