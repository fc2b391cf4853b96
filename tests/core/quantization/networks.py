"""Small float networks, samples for them, and the distance between two graphs' answers."""

import numpy as np

from converter.ir import Builder, Interpreter, layers, validate
from converter.quantization.calibration.quantizer import plan_quantization, quantize
from converter.quantization.calibration.settings import Settings


class Network(Builder):
    def __init__(self):
        super().__init__()
        self.random = np.random.default_rng(0)

    def normal(self, *shape, deviation=1.0):
        return self.constant((self.random.normal(size=shape) * deviation).astype(np.float32))

    def conv(self, x, outputs, width=1, groups=1, name="", axis=1):
        depth, pad = x.shape[axis] // groups, (width // 2, width // 2)
        weights = self.normal(outputs, depth, width, width, deviation=(depth * width * width) ** -0.5)
        layer = layers.Conv((1, 1), (1, 1), (pad, pad), groups, axis)
        y = self.apply(layer, x, weights, self.normal(outputs, deviation=0.2))
        y.name = name
        return y

    def dense(self, x, outputs):
        weights = self.normal(outputs, x.shape[-1], deviation=x.shape[-1] ** -0.5)
        return self.apply(layers.FullyConnected(), x, weights, self.normal(outputs, deviation=0.2))


def classifier(activation="relu", shape=(1, 3, 8, 8), spread=1):
    """An inverted residual block with a gate. The ranges of its widest channels are `spread` times the narrowest."""
    n = Network()
    factors = np.geomspace(1, 1 / spread, 16, dtype=np.float32).reshape(16, 1, 1)
    stem = n.conv(n.input("x", np.float32, shape), 8, 3, name="stem")
    wide = n.mul(n.conv(stem, 16, name="expand"), factors)
    wide = n.clip(wide, 0, 6) if activation == "relu6" else n.elementwise(activation, wide)
    kernels = n.mul(n.normal(16, 1, 3, 3, deviation=0.3), 1 / factors[:, None])
    wide = n.elementwise("relu", n.apply(layers.Conv((1, 1), (1, 1), ((1, 1), (1, 1)), 16), wide, kernels))
    gate = n.elementwise("sigmoid", n.conv(n.reduce("mean", wide, [2, 3], keep=True), 16))
    features = n.add(n.conv(n.mul(wide, gate), 8, name="project"), stem)
    scores = n.dense(n.reshape(n.apply(layers.GlobalAveragePool(), features), (shape[0], 8)), 10)
    return n.finish({"features": features, "scores": scores})


def draw(graph, count, seed=1, size=6):
    """Dynamic sizes differ from sample to sample."""
    random = np.random.default_rng(seed)
    return [
        {
            x.name: random.normal(size=[dim if isinstance(dim, int) else size + i % 3 for dim in x.shape]).astype(
                x.dtype
            )
            for x in graph.inputs
        }
        for i in range(count)
    ]


def quantized(graph, count=32, **settings):
    plan = plan_quantization(graph, Settings(**settings))
    result = quantize(plan, draw(graph, count), range(count), lambda *_: None).graph
    validate(result)
    return result


def error(graph, model):
    """The largest relative error of an output, on samples that calibration has not seen."""
    exact, samples = Interpreter(graph), draw(graph, 6, seed=2)
    model = model if hasattr(model, "run") else Interpreter(model)
    pairs = [(exact.run(sample), model.run(sample)) for sample in samples]
    errors = []
    for name in graph.outputs:
        wanted, got = (np.concatenate([answers[name].ravel() for answers in side]) for side in zip(*pairs))
        errors.append(np.linalg.norm(got - wanted) / np.linalg.norm(wanted))
    return max(errors)


def float_layers(graph):
    """Those that compute with floats, which a change between floats and integers does not."""
    found = [node.layer for node in graph.nodes if any(y.dtype.kind == "f" for y in node.outputs)]
    return [layer for layer in found if not isinstance(layer, layers.Dequantize)]
