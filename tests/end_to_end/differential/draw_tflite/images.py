"""Operators on images and volumes."""

from .draw import generator

PADDINGS = ["SAME", "VALID"]


def image(d, rank=4, smallest=5):
    return d.operand([rank], smallest=smallest, fixed_axes=[rank - 1])


def window_options(d, axes="hw", dilated=True):
    options = {f"stride_{axis}": d.randint(1, 3) for axis in axes}
    options |= {f"dilation_{axis}_factor": d.choice([1, 1, 2]) for axis in axes if dilated}
    return options | {"padding": d.choice(PADDINGS), "fused_activation_function": d.activation()}


def add_conv(d, x, channels, **options):
    groups = d.choice([n for n in (1, 1, 2, 3, channels) if channels % n == 0])
    units = groups * d.randint(1, 3)
    filters = d.either(d.weights(units, *d.ints(2, 1, 3), channels // groups), computed=0.1)
    return d.op("CONV_2D", x, filters, d.weights(units), **window_options(d) | options), units


def add_depthwise(d, x, channels, **options):
    multiplier = d.choice([1, 1, 2, 3])
    units = channels * multiplier
    filters = d.either(d.weights(1, *d.ints(2, 1, 3), units), computed=0.1)
    options = window_options(d) | options
    return d.op("DEPTHWISE_CONV_2D", x, filters, d.weights(units), depth_multiplier=multiplier, **options), units


def add_pool(d, x, channels, **options):
    options = window_options(d, dilated=False) | options
    kind = d.choice(["AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"])
    return d.op(kind, x, filter_height=d.randint(1, 4), filter_width=d.randint(1, 4), **options), channels


def add_gate(d, x, channels, **_):
    return d.op("MUL", x, d.op("LOGISTIC", d.op("MEAN", x, [1, 2], keep_dims=True))), channels


def add_upsampling(d, x, channels, **_):
    size = d.op("MUL", d.op("SLICE", d.op("SHAPE", x, out="int32", out_type="INT32"), [1], [2]), [2, 2])
    return d.op(
        d.choice(["RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"]), x, size, half_pixel_centers=d.chance()
    ), channels


def add_padding(d, x, channels, **_):
    return d.op("PAD", x, [[0, 0], d.ints(2, 0, 2), d.ints(2, 0, 2), [0, 1]]), channels + 1


@generator
def conv(d):
    x, shape = image(d)
    return add_conv(d, x, shape[3])[0]


@generator
def depthwise(d):
    x, shape = image(d)
    return add_depthwise(d, x, shape[3])[0]


@generator
def pool(d):
    x, shape = image(d)
    return add_pool(d, x, shape[3])[0]


@generator
def network_of_any_size(d):
    channels = d.randint(1, 4)
    first, *others = (d.values([d.randint(1, 2), *d.ints(2, 3, 12), channels]) for _ in range(3))
    x = d.input(first, dynamic_axes=[0, 1, 2])
    d.is_dynamic = True
    d.further_runs += [{x.name: other} for other in others]
    for add in d.choices([add_conv, add_depthwise, add_pool, add_gate, add_upsampling, add_padding], k=4):
        x, channels = add(d, x, channels, padding="SAME")
    return x


@generator
def conv_3d(d):
    x, shape = image(d, rank=5)
    units = d.randint(1, 3)
    bias = d.maybe(d.weights(units))
    return d.op("CONV_3D", x, d.weights(*d.ints(3, 1, 3), shape[4], units), *bias, **window_options(d, "dhw"))


def transposed_sizes(d, sizes, kernel, axes, options):
    """Output sizes from which the forward convolution gives `sizes`."""
    for size, taps, axis in zip(sizes, kernel, axes):
        stride = options[f"stride_{axis}"]
        reach = 1 if options["padding"] == "SAME" else (taps - 1) * options.get(f"dilation_{axis}_factor", 1) + 1
        yield (size - 1) * stride + reach + d.randrange(stride)


@generator
def transpose_conv(d):
    x, shape = image(d, smallest=1)
    units, kernel, options = d.randint(1, 3), d.ints(2, 1, 4), window_options(d, dilated=False)
    size = d.setting([shape[0], *transposed_sizes(d, shape[1:3], kernel, "hw", options), units])
    bias = d.maybe(d.weights(units))
    return d.op("TRANSPOSE_CONV", size, d.weights(units, *kernel, shape[3]), x, *bias, out="float32", **options)


@generator
def conv_3d_transpose(d):
    x, shape = image(d, rank=5, smallest=1)
    units, kernel, options = d.randint(1, 3), d.ints(3, 1, 3), window_options(d, "dhw")
    size = [shape[0], *transposed_sizes(d, shape[1:4], kernel, "dhw", options), units]
    bias = d.maybe(d.weights(units))
    return d.op("CONV_3D_TRANSPOSE", size, d.weights(*kernel, units, shape[4]), x, *bias, out="float32", **options)


@generator
def resize(d):
    x, _ = image(d, smallest=d.choice([1, 6]))
    flags = dict.fromkeys(d.choice([[], ["align_corners"], ["half_pixel_centers"]]), True)
    size = d.setting(d.ints(2, 1, 23))
    nearest = d.op("RESIZE_NEAREST_NEIGHBOR", x, size, **flags)
    return [nearest, d.op("RESIZE_BILINEAR", x, size, **flags)]


@generator
def local_response_normalization(d):
    x, _ = image(d, smallest=1)
    options = {"bias": d.uniform(0.5, 2), "alpha": d.uniform(0.1, 1), "beta": d.choice([0.5, 0.75, 1])}
    return d.op("LOCAL_RESPONSE_NORMALIZATION", x, radius=d.randint(0, 5), **options)


@generator
def space_and_depth(d):
    block, dtype = d.randint(1, 3), d.number_type()
    batch, height, width, channels = d.ints(4, 1, 3)
    wide = d.input(d.values([batch, height * block, width * block, channels], dtype))
    deep = d.input(d.values([batch, height, width, channels * block**2], dtype))
    return [d.op("SPACE_TO_DEPTH", wide, block_size=block), d.op("DEPTH_TO_SPACE", deep, block_size=block)]


@generator
def space_and_batch(d):
    x, shape = d.operand((3, 4), smallest=3)
    blocks = d.ints(len(shape) - 2, 1, 3)
    befores = d.ints(len(blocks), 0, 2)
    pads = [[before, -(size + before) % block] for size, before, block in zip(shape[1:], befores, blocks)]
    batched = d.op("SPACE_TO_BATCH_ND", x, blocks, d.setting(pads))
    return [batched, d.op("BATCH_TO_SPACE_ND", batched, blocks, d.setting([d.ints(2, 0, 1) for _ in blocks]))]
