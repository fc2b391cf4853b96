"""Draws models of the first generation, with LoD sequences, and has Paddle 1.8 answer. Its Python is 3.7."""

import argparse
import json
import random
from pathlib import Path

import numpy as np
from paddle import fluid
from paddle.fluid import layers
from paddle.fluid.proto import framework_pb2

GENERATORS = []
ACTIVATIONS = ["sigmoid", "tanh", "relu", "identity"]


def generator(function):
    GENERATORS.append(function)
    return function


def floats(*shape):
    return np.random.uniform(-1, 1, shape).astype(np.float32)


def flag():
    return random.random() < 0.5


def learned():
    return fluid.ParamAttr(initializer=fluid.initializer.Uniform(-0.7, 0.7, seed=random.randint(1, 1 << 30)))


class Model:
    """Its two runs have different batches. `make(lengths)` gives an input's array for one of them."""

    def __init__(self):
        self.steps = random.randint(2, 6)
        self.lengths = [np.random.randint(1, self.steps + 1, batch).astype(np.int64) for batch in (3, 1)]
        self.feeds, self.arrays = [{}, {}], [{}, {}]

    def input(self, make, is_lod=False):
        name, arrays = f"x{len(self.feeds[0])}", [make(lengths) for lengths in self.lengths]
        for feed, stored, array, lengths in zip(self.feeds, self.arrays, arrays, self.lengths):
            feed[name] = stored[f"in:{name}"] = array
            if is_lod:
                feed[name] = fluid.create_lod_tensor(array, [lengths.tolist()], fluid.CPUPlace())
                stored[f"in:{name}.lengths"] = lengths
        return fluid.data(name, [None, *arrays[0].shape[1:]], arrays[0].dtype.name, lod_level=int(is_lod))

    def per_sequence(self, width):
        return self.input(lambda lengths: floats(len(lengths), width))

    def sequences(self, width):
        """They get their lengths in one of three ways."""
        way = random.choice(["unpad", "input", "reset"])
        if way == "unpad":
            batch = self.input(lambda lengths: floats(len(lengths), self.steps, width))
            return layers.reshape(layers.sequence_unpad(batch, self.input(np.copy)), [-1, width])
        rows = self.input(lambda lengths: floats(lengths.sum(), width), is_lod=way == "input")
        if way == "input":
            return rows
        return layers.lod_reset(rows, self.input(lambda lengths: np.cumsum([0, *lengths]).astype(np.int32)))

    def tokens(self):
        return self.input(lambda lengths: np.random.randint(0, 3, (lengths.sum(), 1)).astype(np.int64), is_lod=True)


def with_lengths(x):
    x.desc.set_lod_level(1)  # some operators set it only when they run
    return list(layers.sequence_pad(x, layers.fill_constant([1], x.dtype, 7)))


@generator
def lstm(model):
    first = {"h_0": model.per_sequence(3), "c_0": model.per_sequence(3)} if flag() else {}
    names = {f"{part}_activation": random.choice(ACTIVATIONS) for part in ("gate", "cell", "candidate") if flag()}
    options = {"use_peepholes": flag(), "is_reverse": flag(), "param_attr": learned(), "bias_attr": learned()}
    return list(layers.dynamic_lstm(model.sequences(12), 12, **first, **names, **options))


@generator
def gru(model):
    names = {f"{part}_activation": random.choice(ACTIVATIONS) for part in ("gate", "candidate") if flag()}
    options = {"origin_mode": flag(), "is_reverse": flag(), "param_attr": learned(), "bias_attr": learned()}
    return [
        layers.dynamic_gru(model.sequences(9), 3, h_0=model.per_sequence(3) if flag() else None, **names, **options)
    ]


@generator
def single_steps(model):
    x, hidden, cell = model.per_sequence(9), model.per_sequence(3), model.per_sequence(3)
    results = layers.gru_unit(x, hidden, 9, learned(), learned(), random.choice(ACTIVATIONS), origin_mode=flag())
    return [*results, *layers.lstm_unit(x, hidden, cell, 0.5, learned(), learned())]


@generator
def text_recognizer(model):
    image = model.input(lambda lengths: floats(len(lengths), 2, 5, 7))
    window = [[random.randint(1, 3) for _ in range(2)] for _ in range(2)]
    steps = layers.im2sequence(image, *window, padding=[random.randint(0, 2) for _ in range(4)])
    hidden = layers.dynamic_gru(layers.fc(steps, 9, param_attr=learned()), 3, learned(), is_reverse=flag())
    return [steps, layers.ctc_greedy_decoder(hidden, blank=3), *with_lengths(hidden)]


@generator
def pooling(model):
    x = model.sequences(3)
    return [layers.sequence_pool(x, kind) for kind in ("sum", "average", "sqrt", "max", "first", "last")]


@generator
def attention(model):
    x = model.sequences(3)
    weights = layers.sequence_softmax(layers.fc(x, 1, param_attr=learned()))
    expand = random.choice([layers.sequence_expand, layers.sequence_expand_as])
    return [weights, layers.sequence_reverse(x + expand(model.per_sequence(3), x))]


@generator
def convolutions(model):
    x, start = model.sequences(3), random.choice([None, -2, 0, 1])
    mixed = layers.sequence_conv(x, 2, random.randint(1, 4), padding_start=start, param_attr=learned())
    return [mixed, layers.row_conv(x, random.randint(1, 3), learned())]


@generator
def rearranging(model):
    joined = layers.sequence_concat([model.sequences(4), model.sequences(4)])
    joined.desc.set_lod_level(1)
    starts, counts = (model.input(lambda lengths, n=n: np.maximum(lengths // 2, n)[:, None]) for n in (0, 1))
    padded, _ = layers.sequence_pad(joined, layers.assign(floats(4)), maxlen=13)
    part = layers.sequence_slice(joined, starts, counts)
    return [padded, *with_lengths(layers.sequence_reshape(joined, 2)), *with_lengths(part)]


@generator
def tokens(model):
    x = model.tokens()
    words = layers.sequence_pool(layers.embedding(x, [3, 2], param_attr=learned()), "sum")
    return [words, layers.sequence_enumerate(x, random.randint(2, 4), pad_value=9)]


@generator
def ctc(model):
    batch = model.input(lambda lengths: floats(len(lengths), model.steps, 3))
    from_batch = layers.ctc_greedy_decoder(batch, 1, model.input(lambda lengths: lengths[:, None]), padding_value=5)
    return [*from_batch, layers.ctc_greedy_decoder(model.sequences(2), blank=random.randint(0, 1))]


@generator
def crf(model):
    layers.create_parameter([5, 3], "float32", name="transitions", default_initializer=learned().initializer)
    transitions = fluid.ParamAttr("transitions")
    batch = model.input(lambda lengths: floats(len(lengths), model.steps, 3))
    from_batch = layers.crf_decoding(batch, transitions, length=model.input(lambda lengths: lengths[:, None]))
    labels = model.tokens() if flag() else None
    if labels is not None:
        del model.arrays[0][f"in:{labels.name}.lengths"], model.arrays[1][f"in:{labels.name}.lengths"]  # never read
    return [from_batch, layers.crf_decoding(model.sequences(3), transitions, labels)]


@generator
def dense_priors(model):
    size = [random.randint(10, 40) for _ in range(2)]
    image = model.input(lambda lengths: floats(len(lengths), 1, *size))
    features = layers.pool2d(image, 5, pool_stride=random.randint(3, 7))
    options = {"clip": flag(), "flatten_to_2d": flag(), "steps": random.choice([[0.0, 0.0], [7.0, 4.5]])}
    densities = [random.randint(1, 4) for _ in range(2)]
    return list(layers.density_prior_box(features, image, densities, [3.0, 11.5], [1.0, 2.0], offset=0.4, **options))


@generator
def faster_rcnn(model):
    """For one image, from two levels of a pyramid to the final boxes."""
    info = model.input(lambda _: np.array([[40, 56, random.choice([1, 1.7])]], np.float32))
    levels = []
    for stride in (8, 4):
        grid = 40 // stride, 56 // stride
        scores, deltas = (model.input(lambda _, n=n, grid=grid: floats(1, n, *grid)) for n in (4, 16))
        anchors = layers.anchor_generator(scores, [9.0, 20.0], [0.5, 1.0], [1.0, 1.0, 0.5, 0.5], [float(stride)] * 2)
        levels.append(layers.generate_proposals(scores, deltas, info, *anchors, 50, 12, 0.5, random.choice([0.0, 6.0])))
    rois = layers.collect_fpn_proposals(*map(list, zip(*levels)), 2, 3, random.choice([10, 100]))
    features = layers.roi_align(deltas, rois, 2, 2, 0.25, 2)
    unscaled = rois / layers.sequence_expand(layers.slice(info, [1], [2], [3]), rois)
    shifts = layers.reshape(layers.fc(features, 8, param_attr=learned()), [-1, 2, 4])
    boxes = layers.box_coder(unscaled, [0.1, 0.1, 0.2, 0.2], shifts, "decode_center_size", False, axis=1)
    return [rois, layers.box_clip(boxes, info)]


def remove_call_stacks(file):
    """They are most of a small file, and name this machine's folders."""
    program = framework_pb2.ProgramDesc.FromString(file.read_bytes())
    for operator in program.blocks[0].ops:
        for attribute in [attribute for attribute in operator.attrs if attribute.name == "op_callstack"]:
            operator.attrs.remove(attribute)
    file.write_bytes(program.SerializeToString())


def write_case(generate, folder):
    model, program, startup = Model(), fluid.Program(), fluid.Program()
    with fluid.program_guard(program, startup), fluid.unique_name.guard():
        outputs = [layers.assign(y) for y in generate(model)]
    executor = fluid.Executor(fluid.CPUPlace())
    executor.run(startup)
    fluid.io.save_inference_model(str(folder / "model"), list(model.feeds[0]), outputs, executor, program)
    program, _, outputs = fluid.io.load_inference_model(str(folder / "model"), executor)
    remove_call_stacks(folder / "model" / "__model__")
    for run, (feed, arrays) in enumerate(zip(model.feeds, model.arrays)):
        answers = executor.run(program, feed, outputs, return_numpy=False)
        np.savez(folder / f"run{run}.npz", **arrays, **{f"out:{y.name}": np.array(a) for y, a in zip(outputs, answers)})
    (folder / "case.json").write_text(json.dumps({"model": "model", "about": generate.__name__}))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, required=True)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("folder", type=Path)
    args = parser.parse_args()
    random.seed(args.seed)
    np.random.seed(args.seed)
    for index in range(args.count):
        generate = GENERATORS[index % len(GENERATORS)]
        with fluid.scope_guard(fluid.Scope()):
            write_case(generate, args.folder / f"{index:05}_{generate.__name__}")


main()
