"""Functions of TensorFlow's raw operators. Each generator covers a family at once."""

import numpy as np
import tensorflow as tf
from draw_tflite.draw import generator

raw = tf.raw_ops


def each(names, *arguments, **keywords):
    """The results of several operators for the same arguments, which are given by position."""
    functions = [getattr(raw, name).__wrapped__ for name in names.split()]
    return [function(*arguments, **keywords) for function in functions]


def anything(d, dtype="float32", low=-3, high=3):
    return d.values(d.ints(d.randint(1, 4), 1, 4), dtype, low, high)


@generator
def unary(d):
    names = """Abs Acos Asin Asinh Atan Atanh Ceil Cos Cosh Elu Erf Erfc Exp Expm1 Floor Inv IsFinite IsInf IsNan Log
        Log1p LogSoftmax Neg OnesLike Rank Reciprocal Relu Relu6 Rint Round Rsqrt Selu Shape Sigmoid Sign Sin Sinh Size
        Snapshot Softmax Softplus Softsign Sqrt Square StopGradient Tan Tanh ZerosLike LeakyRelu"""
    return lambda x: [*each(names, x), tf.acosh(x + 2), tf.math.is_finite(1 / tf.round(x))], anything(d, low=-1, high=1)


@generator
def binary(d):
    names = """Add AddV2 Atan2 Div DivNoNan Equal FloorDiv FloorMod Greater GreaterEqual Less LessEqual Maximum Minimum
        Mod Mul MulNoNan NotEqual Pow RealDiv SquaredDifference Sub TruncateMod Xdivy Xlog1py Xlogy"""
    x = np.round(anything(d))
    y = np.round(d.values(d.broadcast_partner(list(x.shape))) * 2) / 2
    return lambda x, y: [*each(names, x, y), raw.ClipByValue(t=x, clip_value_min=-1.0, clip_value_max=2.0)], x, y


@generator
def integers(d):
    names = "BitwiseAnd BitwiseOr BitwiseXor Div FloorDiv FloorMod LeftShift Mod RightShift TruncateDiv"
    x = anything(d, d.choice(["int32", "int64"]), -50, 50)
    return lambda x, y: [*each(names, x, y), raw.Invert(x=x)], x, d.values(x.shape, x.dtype, 1, 9)


@generator
def along_axes(d):
    x = anything(d)
    axis, keep, flags = d.axis(x.ndim), d.chance(), {"exclusive": d.chance(), "reverse": d.chance()}

    def function(x):
        return [
            *each("Max Mean Min Prod Sum", x, [axis], keep_dims=keep),
            *each("All Any", x > 0, [axis], keep_dims=keep),
            *each("ArgMax ArgMin ExpandDims", x, axis),
            *each("Cumprod Cumsum", x, axis, **flags),
            *tf.math.top_k(x, 1),
            tf.roll(x, [d.randint(-5, 5), 1], [axis, 0]),
            tf.reverse(x, [axis]),
            tf.concat([x, -x], axis),
            tf.stack([x, -x], axis),
            *tf.unstack(x, axis=axis),
            *tf.split(tf.concat([x, x + 1], axis), 2, axis),
            tf.gather(x, [[0], [0]], axis=axis),
            tf.one_hot(tf.cast(x, tf.int32), 3, axis=d.choice([-1, 0])),
        ]

    return function, x


@generator
def rearranging(d):
    x = d.values(d.ints(7, 2, 3))

    def function(x):
        pads = [d.ints(2, 0, 1) for _ in range(2)]
        return [
            tf.transpose(x, d.sample(range(7), 7)),
            x[1, ..., ::-1, None, 1:],
            tf.slice(x, [1] * 7, [-1] * 7),
            *(tf.pad(tf.reshape(x, [-1, x.shape[-1]]), pads, mode) for mode in ("CONSTANT", "REFLECT", "SYMMETRIC")),
            tf.squeeze(x[:1, :, :1], [2]),
            tf.tile(x[0, 0, 0, 0], [2, 1, 2]),
            tf.linalg.band_part(x, d.randint(-1, 2), d.randint(-1, 2)),
            tf.where(x > 0, x, 1.0),
            tf.add_n([x, x, -x]),
            tf.cast(x, tf.int32),
            raw.LinSpace(start=tf.reduce_min(x), stop=1.0, num=d.randint(1, 5)),
        ]

    return function, x


@generator
def indices(d):
    def function(x, updates, values):
        places = [[row] for row in d.sample(range(4), 2)]
        names = "TensorScatterAdd TensorScatterMax TensorScatterMin TensorScatterSub TensorScatterUpdate"
        return [
            *each(names, x, places, updates),
            *each("LowerBound UpperBound", tf.constant([[0, 2, 2, 5]]), values[None]),
            *raw.ListDiff(x=values, y=[1, 4]),
            *raw.Unique(x=values),
            raw.Bincount(arr=values, size=4, weights=d.choice([tf.constant([], tf.float32), tf.reshape(updates, [6])])),
            raw.InvertPermutation(x=tf.math.top_k(x[:, 0], 4).indices),
            raw.Cross(a=x[:2], b=updates),
            tf.gather_nd(x, places),
            tf.scatter_nd(places, updates, [5, 3]),
        ]

    return function, d.values([4, 3]), d.values([2, 3]), d.values([6], "int32", 0, 6)


@generator
def matrices(d):
    def function(x, y):
        return [
            raw.MatMul(a=x[0], b=y[0], transpose_a=d.chance(), transpose_b=d.chance()),
            raw.BatchMatMulV2(x=x, y=y[0], adj_x=d.chance(), adj_y=d.chance()),
            raw.Einsum(inputs=[x, y], equation=d.choice(["bij,bjk->bki", "...ij,...ij->...i", "aii,bjk->kab"])),
        ]

    return function, d.values([2, 3, 3]), d.values([2, 3, 3])


def window(d, rank, dilated=False):
    options = {"strides": [1, *d.ints(rank, 1, 1 if dilated else 2), 1], "padding": d.choice(["SAME", "VALID"])}
    return options | ({"dilations": [1, *d.ints(rank, 1, 2), 1]} if dilated else {})


@generator
def convolutions(d):
    def function(x, volume):
        explicit = {"padding": "EXPLICIT", "explicit_paddings": [0, 0, *d.ints(4, 0, 2), 0, 0]}
        filters, cubes = d.weights(*d.ints(2, 1, 3), 2, 3), d.weights(*d.ints(3, 1, 3), 2, 3)
        flat, deep = window(d, 2) | d.choice([{}, explicit]), window(d, 3)
        y, z = raw.Conv2D(input=x, filter=filters, **flat), raw.Conv3D(input=volume, filter=cubes, **deep)
        statistics = [d.values([2], low=0.5) for _ in range(4)]
        return [
            y,
            z,
            raw.Conv2D(input=x, filter=filters, **window(d, 2, dilated=True)),
            raw.DepthwiseConv2dNative(input=x, filter=filters, **window(d, 2) | {"strides": [1, 2, 2, 1]}),
            raw.Conv2DBackpropInput(input_sizes=x.shape, filter=filters, out_backprop=y, **flat),
            raw.Conv3DBackpropInputV2(input_sizes=volume.shape, filter=cubes, out_backprop=z, **deep),
            raw.BiasAdd(value=x, bias=statistics[0]),
            raw.BiasAdd(value=x, bias=d.weights(x.shape[1]), data_format="NCHW"),
            each("FusedBatchNormV3", x, *statistics, epsilon=0.01, is_training=d.chance())[0][0],
        ]

    return function, d.values([2, *d.ints(2, 5, 8), 2]), d.values([1, *d.ints(3, 3, 5), 2])


@generator
def pools(d):
    def function(x, volume):
        kernel, rates = [1, *d.ints(2, 1, 3), 1], [1, *d.ints(2, 1, 2), 1]
        return [
            *each("AvgPool MaxPool", x, kernel, **window(d, 2)),
            *each("AvgPool3D MaxPool3D", volume, [1, *d.ints(3, 1, 3), 1], **window(d, 3)),
            *raw.MaxPoolWithArgmax(input=x, ksize=kernel, include_batch_in_index=d.chance(), **window(d, 2)),
            raw.ExtractImagePatches(images=x, ksizes=kernel, rates=rates, **window(d, 2)),
            raw.Dilation2D(input=x, filter=d.weights(3, 3, 2), rates=rates, **window(d, 2)),
        ]

    return function, d.values([2, *d.ints(2, 5, 8), 2]), d.values([1, *d.ints(3, 3, 5), 2])


@generator
def boxes(d):
    def function(image, boxes, scores):
        method, limits = d.choice(["bilinear", "nearest"]), (d.randint(1, 4), d.randint(1, 12), 0.3, 0.4)
        flags = {"pad_per_class": d.chance(), "clip_boxes": d.chance()}
        return [
            tf.image.crop_and_resize(image, boxes[0, :3, 0], [1, 0, 1], d.ints(2, 1, 4), method, 0.5),
            tf.image.non_max_suppression(boxes[0, :, 0], scores[0, :, 0], *limits[1:]),
            *tf.image.combined_non_max_suppression(boxes, scores, *limits, **flags),
        ]

    corners = d.values([2, 9, d.choice([1, 3]), 4], low=-0.2, high=1.2)
    return function, d.values([2, 5, 6, 3]), corners, d.values([2, 9, 3], low=0, high=1)


@generator
def transforms(d):
    def function(x, y):
        z, rank = tf.complex(x, y), d.randint(1, 3)
        ending, lengths = ["", "2D", "3D"][rank - 1], d.ints(rank, 2, 5)
        spectra = [*each(f"FFT{ending} IFFT{ending}", z), *each(f"RFFT{ending}", x, lengths)]
        parts = [part for spectrum in spectra for part in each("Real Imag", spectrum)]
        return [*parts, *each("Angle ComplexAbs", tf.math.conj(z)), *each(f"IRFFT{ending}", spectra[2], lengths)]

    shape = d.ints(3, 5, 6)
    return function, d.values(shape), d.values(shape)


@generator
def sound(d):
    def function(x):
        powers = raw.AudioSpectrogram(input=x, window_size=d.randint(90, 200), stride=50, magnitude_squared=d.chance())
        return powers, raw.Mfcc(spectrogram=powers, sample_rate=16000, lower_frequency_limit=d.choice([20, 125.5]))

    return function, d.values([400, 2])


@generator
def lists(d):
    def function(x, item):
        unknown, typed = d.choice([-1, [-1], [3]]), {"element_dtype": tf.float32}
        reserved = raw.TensorListReserve(element_shape=unknown, num_elements=3, **typed)
        empty = raw.EmptyTensorList(element_shape=unknown, max_num_elements=-1, **typed)
        whole = raw.TensorListFromTensor(tensor=x, element_shape=unknown)
        rest, last = raw.TensorListPopBack(input_handle=whole, element_shape=unknown, **typed)
        made = [
            rest,
            raw.TensorListSetItem(input_handle=reserved, index=1, item=item),
            raw.TensorListSetItem(input_handle=whole, index=5, item=item, resize_if_index_out_of_bounds=True),
            raw.TensorListPushBack(input_handle=empty, tensor=item),
            raw.TensorListResize(input_handle=whole, size=d.randint(1, 6)),
            raw.TensorListScatterV2(tensor=x, indices=[4, 0, 2], element_shape=unknown, num_elements=d.choice([-1, 7])),
            raw.TensorListScatterIntoExistingList(input_handle=reserved, tensor=x, indices=[3, 1, 0]),
        ]
        return [
            last,
            *(raw.TensorListStack(input_handle=items, element_shape=unknown, **typed) for items in made),
            *(raw.TensorListLength(input_handle=items) for items in made),
            raw.TensorListGetItem(input_handle=reserved, index=0, element_shape=[3], **typed),
            raw.TensorListGather(input_handle=whole, indices=[2, 2, 0], element_shape=unknown, **typed),
        ]

    return function, d.values([3, 3]), d.values([3])
