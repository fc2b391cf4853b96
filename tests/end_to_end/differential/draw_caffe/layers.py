"""One function for each kind of layer: it adds the layer after `x` with random options, and returns a top.

Options that Caffe rejects end the drawing process, and another net is drawn.
"""

import numpy as np

GENERATORS = []


def generator(function):
    GENERATORS.append(function)
    return function


def window(net, name, low, high, spatial, repeated=True):
    """A window option in one of its spellings: once, for each axis, or by _h and _w."""
    values = [net.integer(low, high) for _ in range(spatial)]
    if spatial == 2 and name != "dilation" and net.chance(0.3):
        stem = name.replace("_size", "")
        return {f"{stem}_h": values[0], f"{stem}_w": values[1]}
    return {name: values if repeated and net.chance() else net.integer(low, high)}


def convolution_window(net, x):
    rank = len(net.shape(x))
    axis = 1 if net.chance(0.8) else net.axis(x)
    spatial = rank - 1 - axis % rank
    options = {"axis": axis, **window(net, "kernel_size", 1, 3, spatial)}
    for name, low, high in [("stride", 1, 3), ("pad", 0, 3), ("dilation", 1, 2)]:
        options.update(window(net, name, low, high, spatial) if net.chance() else {})
    return options


@generator
def convolution(net, x, kind="Convolution"):
    x = net.with_rank(x, 3, 4, 5)
    options = convolution_window(net, x)
    channels = net.shape(x)[options["axis"]]
    group = net.random.choice([n for n in range(1, 9) if channels % n == 0])
    options.update(group=group, num_output=group * net.integer(1, 3), bias_term=net.flag())
    bottoms = [x, net.add("TanH", x)] if net.chance(0.1) else [x]
    return net.add(kind, *bottoms, tops=len(bottoms), convolution_param=options)


@generator
def deconvolution(net, x):
    return convolution(net, x, "Deconvolution")


@generator
def im2col(net, x):
    x = net.with_rank(x, 3, 4, 5)
    return net.add("Im2col", x, convolution_param=convolution_window(net, x))


@generator
def pooling(net, x):
    options = {"global_pooling": True} if net.chance(0.15) else window(net, "kernel_size", 1, 4, 2, False)
    if "global_pooling" not in options:
        options.update(window(net, "stride", 1, 3, 2, False))
        options.update(window(net, "pad", 0, 2, 2, False) if net.chance() else {})
    options["pool"] = net.enum("MAX", "AVE", "AVE")
    tops = 2 if options["pool"] != "AVE" and net.chance(0.3) else 1
    return net.add("Pooling", net.with_rank(x, 4), tops=tops, pooling_param=options)


@generator
def pyramid_pooling(net, x):
    options = {"pyramid_height": net.integer(1, 3), "pool": net.enum("MAX", "AVE")}
    return net.add("SPP", net.with_rank(x, 4), spp_param=options)


@generator
def inner_product(net, x):
    options = {"num_output": net.integer(1, 6), "bias_term": net.flag(), "transpose": net.flag()}
    return net.add("InnerProduct", x, inner_product_param={"axis": net.maybe(net.axis(x)), **options})


@generator
def shared_weights(net, x):
    blocks = {"inner_product_param": {"num_output": 3, "axis": -1}, "param": {"name": f"w{len(net.layers)}"}}
    return net.add("Eltwise", *(net.add("InnerProduct", y, **blocks) for y in (x, net.add("TanH", x))))


@generator
def embed(net, x):
    indices = net.add("Threshold", x)
    options = {"num_output": net.integer(1, 3), "input_dim": net.integer(2, 4), "bias_term": net.flag()}
    return net.add("Embed", indices, embed_param=options)


@generator
def plain_neuron(net, x):
    kind = net.random.choice(["Sigmoid", "TanH", "BNLL", "Dropout"])
    return net.add_neuron(kind, x)


@generator
def neuron_with_option(net, x):
    kind, option = net.random.choice([("ReLU", "negative_slope"), ("ELU", "alpha"), ("Threshold", "threshold")])
    return net.add_neuron(kind, x, **{f"{kind.lower()}_param": {option: net.maybe(net.number(-1, 2))}})


@generator
def power_exp_log(net, x):
    x = net.add("AbsVal", net.add("TanH", x))
    options = {"scale": net.maybe(net.number(0, 2)), "shift": net.number(0.1, 2)}
    kind = net.random.choice(["Power", "Exp", "Log"])
    name, values = ("power", [-2, -0.5, 0, 0.5, 1, 2, 3.5]) if kind == "Power" else ("base", [-1, 0.5, 2, 10])
    options[name] = net.maybe(net.random.choice(values))
    return net.add_neuron(kind, x, **{f"{kind.lower()}_param": options})


@generator
def prelu(net, x):
    return net.add_neuron("PReLU", x, prelu_param={"channel_shared": net.flag()})


@generator
def scale_or_bias(net, x):
    kind, shape, axis = net.random.choice(["Scale", "Bias"]), net.shape(x), net.axis(x)
    count = net.integer(0, len(shape) - axis % len(shape))
    options = {"axis": axis, "num_axes": net.random.choice([count, count, -1])}
    blocks = {f"{kind.lower()}_param": {"bias_term": net.flag() if kind == "Scale" else None, **options}}
    if net.chance(0.3):
        return net.add(kind, x, net.input(shape[axis:][:count]), **blocks)
    return net.add_neuron(kind, x, **blocks)


@generator
def eltwise(net, x):
    bottoms = [x, *(net.add(kind, x) for kind in ["Sigmoid", "BNLL"][: net.integer(1, 2)])]
    operation = net.enum("SUM", "PROD", "MAX")
    coefficients = [net.random.choice([1, -1, 0.5, 0]) for _ in bottoms] if operation in (None, "SUM") else None
    return net.add("Eltwise", *bottoms, eltwise_param={"operation": operation, "coeff": net.maybe(coefficients)})


@generator
def batch_norm(net, x):
    options = {"use_global_stats": net.flag(), "eps": net.number(0.01, 1)}
    return net.add_neuron("BatchNorm", x, batch_norm_param=options)


@generator
def lrn(net, x):
    options = {name: net.maybe(net.number(0.5, 2)) for name in ("alpha", "beta", "k")}
    options.update(local_size=net.maybe(net.random.choice([1, 3, 7])), norm_region=net.enum("WITHIN_CHANNEL"))
    return net.add("LRN", net.with_rank(net.add("TanH", x), 4), lrn_param=options)


@generator
def mvn(net, x):
    options = {"normalize_variance": net.flag(), "across_channels": net.flag(), "eps": net.number(0.05, 1)}
    return net.add("MVN", x, mvn_param=options)


@generator
def softmax(net, x):
    return net.add("Softmax", x, softmax_param={"axis": net.maybe(net.axis(x))})


@generator
def reduction(net, x):
    options = {"operation": net.enum("ASUM", "SUMSQ", "MEAN"), "coeff": net.maybe(net.number(-2, 2))}
    return net.add("Reduction", x, reduction_param={"axis": net.maybe(net.axis(x)), **options})


@generator
def argmax(net, x):
    if any(layer["type"] in ("MVN", "BatchNorm") for layer in net.layers):  # their sums differ only by rounding
        x = net.add("Eltwise", x, net.input(net.shape(x)))
    options = {"axis": net.maybe(net.axis(x)), "top_k": net.maybe(net.integer(1, 3)), "out_max_val": net.flag()}
    return net.add("ArgMax", x, argmax_param=options)


@generator
def reshape(net, x):
    rank = len(net.shape(x))
    dims = [net.random.choice([0, 1, 1, 2]) for _ in range(net.integer(0, 2))]
    dims.insert(net.integer(0, len(dims)), -1)
    options = {"axis": net.maybe(net.integer(-rank - 1, rank)), "num_axes": net.maybe(net.integer(-1, 2))}
    return net.add("Reshape", x, reshape_param={"shape": {"dim": dims}, **options})


@generator
def flatten(net, x):
    first, last = sorted([net.axis(x), net.axis(x)], key=lambda axis: axis % len(net.shape(x)))
    return net.add("Flatten", x, flatten_param={"axis": first, "end_axis": net.maybe(last)})


@generator
def shared_memory(net, x):
    """A layer in place on a view also changes the blob that is viewed."""
    x = net.add("TanH", x)
    view = net.add(net.random.choice(["Flatten", "Split", "Concat"]), x)
    net.add("ReLU", view, in_place=True)
    return net.add("Sigmoid", x)


@generator
def concat(net, x):
    bottoms = [x, net.add("TanH", x), x][: net.integer(1, 3)]
    return net.add("Concat", *bottoms, concat_param={"axis": net.maybe(net.axis(x))})


@generator
def slices(net, x):
    axis, tops = net.axis(x), net.integer(1, 3)
    points = range(1, net.shape(x)[axis])
    chosen = sorted(net.random.sample(points, min(tops - 1, len(points))))
    return net.add("Slice", x, tops=len(chosen) + 1, slice_param={"axis": axis, "slice_point": net.maybe(chosen)})


@generator
def tile(net, x):
    return net.add("Tile", x, tile_param={"axis": net.maybe(net.axis(x)), "tiles": net.integer(1, 3)})


@generator
def crop(net, x):
    shape, axis = net.shape(x), net.axis(x)
    like = net.input([max(1, size - net.integer(0, 3)) for size in shape])
    offsets = [net.integer(0, size - kept) for size, kept in zip(shape[axis:], net.shape(like)[axis:])]
    offset = net.random.choice([None, offsets, min(offsets)])
    return net.add("Crop", x, like, crop_param={"axis": axis, "offset": offset})


@generator
def batch_reindex(net, x):
    batch = net.shape(x)[0]
    indices = net.input([net.integer(1, 5)], lambda shape: np.random.randint(batch, size=shape))
    return net.add("BatchReindex", x, indices)


@generator
def constant(net, x):
    shape = {"dim": net.shape(x)}
    if net.chance():
        return net.add("Eltwise", x, net.add("Parameter", parameter_param={"shape": shape}))
    filler = net.maybe({"value": net.number(-1, 1)})
    return net.add("Eltwise", x, net.add("DummyData", dummy_data_param={"shape": shape, "data_filler": filler}))


def markers(shape):
    return np.random.choice([0, 0.5, 1, 1, 1], shape)


@generator
def recurrent(net, x):
    x = net.with_rank(x, 3, 4)
    kind, hidden, (time, batch) = net.random.choice(["LSTM", "RNN"]), net.integer(1, 4), net.shape(x)[:2]
    bottoms = [x, net.input([time, batch], markers)] + ([net.input([batch, 2, 2])] if net.chance(0.3) else [])
    states = [net.input([1, batch, hidden]) for _ in range((1 + (kind == "LSTM")) * net.chance(0.4))]
    options = {"num_output": hidden, "expose_hidden": bool(states)}
    return net.add(kind, *bottoms, *states, tops=1 + len(states), recurrent_param=options)


@generator
def lstm_unit(net, x):
    x = net.with_rank(x, 2)
    cell = net.add("Reshape", x, reshape_param={"shape": {"dim": 1}, "num_axes": 0})
    gates = net.add("InnerProduct", cell, inner_product_param={"num_output": 4 * net.shape(x)[1], "axis": 2})
    return net.add("LSTMUnit", cell, gates, net.input([1, net.shape(x)[0]], markers), tops=2)
