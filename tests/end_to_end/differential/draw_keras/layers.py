"""Layers without recurrence, several to a model."""

from .draw import generator


def _image(d, rank, channels=4):
    return d.input(*d.sizes(rank, 7, 10), channels, dynamic=d.pick((), range(rank)))


def _window(d, rank):
    steps = d.pick({"strides": d.randint(1, 3)}, {"dilation_rate": d.randint(1, 2)})
    options = {"padding": d.pick("same", "valid"), "use_bias": d.flag(), "activation": d.activation()}
    return {"kernel_size": d.sizes(rank, 1, 4), **steps, **options}


@generator
def convolutions(d):
    rank = d.pick(1, 2, 2, 3)
    x, kinds = _image(d, rank), vars(d.layers)
    outputs = [kinds[f"Conv{rank}D"](6, groups=d.pick(1, 2) if rank < 3 else 1, **_window(d, rank))(x)]
    if rank < 3:
        outputs.append(kinds[f"DepthwiseConv{rank}D"](depth_multiplier=d.randint(1, 2), **_window(d, rank))(x))
        outputs.append(kinds[f"SeparableConv{rank}D"](3, depth_multiplier=d.randint(1, 2), **_window(d, rank))(x))
    if rank == 1:
        outputs.append(d.layers.Conv1D(2, **_window(d, 1) | {"padding": "causal"})(x))
    return outputs


@generator
def transposed_convolutions(d):
    rank = d.pick(1, 2, 2, 3)
    x, outputs = _image(d, rank, 2), []
    for stride in (1, 2, 3):
        options = {"padding": d.pick("same", "valid"), "output_padding": d.pick(None, d.randrange(stride))}
        outputs.append(vars(d.layers)[f"Conv{rank}DTranspose"](2, d.sizes(rank, 1, 4), stride, **options)(x))
    return outputs


@generator
def pools_and_margins(d):
    rank = d.pick(1, 2, 2, 3)
    x, kinds, outputs = _image(d, rank), vars(d.layers), []
    for kind in ("Max", "Average"):
        options = d.sizes(rank, 1, 3), d.pick(None, d.sizes(rank, 1, 3)), d.pick("same", "valid")
        outputs.append(kinds[f"{kind}Pooling{rank}D"](*options)(x))
        outputs.append(
            kinds[f"Global{kind}Pooling{rank}D"](d.pick("channels_last", "channels_first"), keepdims=d.flag())(x)
        )
    margins = d.pick(1, d.sizes(2, 0, 2) if rank == 1 else tuple(d.sizes(2, 0, 2) for _ in range(rank)))
    outputs += [kinds[f"{kind}{rank}D"](margins)(x) for kind in ("ZeroPadding", "Cropping")]
    return [*outputs, kinds[f"UpSampling{rank}D"](d.randint(1, 3))(x)]


@generator
def resizing(d):
    x, methods = d.input(*d.sizes(2, 5, 14), 3), ["nearest", "bilinear", "bicubic", "lanczos3", "lanczos5"]
    methods += ["area", "gaussian", "mitchellcubic"] if d.version == 2 else []
    outputs = [
        d.layers.CenterCrop(*d.sizes(2, 3, 9))(x),
        d.layers.UpSampling2D((2, 3), interpolation=d.choice(methods))(x),
    ]
    for method in d.sample(methods, 4):
        options = d.pick({}, {"crop_to_aspect_ratio": True})
        if d.version == 3:
            options = d.pick(options, {"pad_to_aspect_ratio": True, "fill_value": 0.5}) | {"antialias": d.flag()}
        outputs.append(d.layers.Resizing(*d.sizes(2, 3, 20), method, **options)(x))
    return outputs + ([d.layers.RandomCrop(4, 5)(x)] if d.version == 2 else [])


@generator
def normalizations(d):
    x = d.input(3, 4, 6)

    def affine():
        return {"center": d.flag(), "scale": d.flag(), "epsilon": d.pick(1e-3, 0.1)}

    outputs = [
        d.layers.BatchNormalization(d.pick(1, -1, *([[1, 3]] if d.version == 2 else [])), **affine())(x),
        d.layers.LayerNormalization(d.pick(-1, 1, [1, 3], [2, 3]), **affine())(x),
        d.layers.GroupNormalization(d.pick(1, 2, 3, -1), **affine())(x),
        d.layers.UnitNormalization(d.pick(-1, [1, 2]))(x),
        d.layers.Normalization(mean=[1, 2, 3], variance=[0.5, 1, 4], axis=1, invert=d.flag())(x),
        d.layers.Normalization(axis=d.pick(None, -1, [1, 3]))(x),
    ]
    if d.version == 3:
        outputs += [d.layers.RMSNormalization()(x), d.layers.LayerNormalization(rms_scaling=True)(x)]
    return outputs


@generator
def dense_layers(d):
    x, kinds = d.input(3, 4), d.layers
    outputs = [kinds.Dense(5, d.activation(), use_bias=d.flag())(x) for _ in range(5)]
    outputs += [
        kinds.EinsumDense("abc,cde->abde", (None, 2, 3), bias_axes=d.pick(None, "d", "de"))(x),
        kinds.EinsumDense("...c,cd->...d", 2, "relu", bias_axes="d")(x),
        kinds.ReLU(d.pick(None, 1.5), d.pick(0, 0.2), d.pick(0, 0.5))(x),
        kinds.PReLU(shared_axes=d.pick(None, [1]))(x),
        kinds.Softmax(d.pick(1, [1, 2]))(x),
        kinds.Dense(2, kinds.LeakyReLU(0.1))(x),
        kinds.Reshape((2, -1))(kinds.Permute((2, 1))(x)),
    ]
    if d.version == 2:
        outputs += [kinds.LocallyConnected1D(2, 2)(x), kinds.LocallyConnected2D(2, 2)(kinds.Reshape((3, 2, 2))(x))]
    return outputs


@generator
def rare_layers(d):
    x = d.input(6, 8, 2)
    outputs = [d.layers.Identity()(x), d.layers.ActivityRegularization(0.1)(x), d.layers.RandomZoom(0.2)(x)]
    if d.version == 3:
        outputs.append(d.layers.SpectralNormalization(d.layers.Conv2D(2, 2))(x))
        outputs += [d.layers.AdaptiveAveragePooling2D((4, 3))(x), d.layers.AdaptiveMaxPooling2D((4, 3))(x)]
        outputs.append(d.layers.Pipeline([d.layers.Rescaling(2.0), d.layers.RandomFlip(), d.layers.Dense(2)])(x))
        d.forms.remove("h5")
    return outputs


@generator
def encodings(d):
    tokens, x = d.input(4, dtype="int32", make=lambda shape: d.numbers.integers(0, 5, shape)), d.input(d.pick(1, 3))
    modes = ["multi_hot", "count", *(["one_hot"] if d.version == 3 else [])]
    outputs = [d.layers.CategoryEncoding(5, mode)(tokens) for mode in modes]
    outputs += [d.layers.Discretization([-1.0, 0.0, 0.5], output_mode=mode)(x) for mode in ("int", *modes)]
    return [*outputs, d.layers.Rescaling(0.5, -1)(tokens)]


@generator
def merges(d):
    x, y, row = d.input(3, 4), d.input(3, 4), d.input(4)
    outputs = [vars(d.layers)[kind]()([x, row, y]) for kind in ("Add", "Multiply", "Average", "Maximum", "Minimum")]
    outputs += [d.layers.Subtract()([row, x]), d.layers.Concatenate(d.pick(1, -1))([x, y])]
    return outputs + [d.layers.Dot(-1, d.flag())(pair) for pair in ([x, y], [row, row], [x, row], [row, x])]


@generator
def nested_models(d):
    def block(depth):
        parts = [d.layers.Dense(4), d.layers.BatchNormalization(), d.layers.PReLU(), d.layers.Dropout(0.3)]
        parts = d.sample(parts + ([block(depth - 1), block(depth - 1)] if depth else []), 4)
        if d.flag():
            model = d.keras.Sequential([d.keras.Input((4,)), *parts] if d.flag() else parts)
        else:
            y = x = d.keras.Input((4,))
            for part in [*parts, d.choice(parts)]:
                y = part(y)
            model = d.keras.Model(x, y)
        for part in d.sample([model, *parts], d.randint(0, 2)):
            part.trainable = False
        return model

    x, shared = d.input(4), block(1)
    return d.pick(
        lambda: [block(1)(shared(x)), shared(d.input(4))], lambda: d.keras.Sequential([x, shared, block(1)])
    )()
