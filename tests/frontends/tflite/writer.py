"""Writes small TFLite models. It needs only NumPy and the `tflite` package, so it also runs beside LiteRT.

graph = Graph()
x = graph.input([1, 8, 8, 3], name="x")
y = graph.op("CONV_2D", x, filters, None, padding="SAME", stride_h=1, stride_w=1)
path.write_bytes(serialize(graph.returning(y)))
"""

from dataclasses import dataclass, field
from fnmatch import fnmatch

import flatbuffers
import numpy as np
import tflite

OPTIONS_TABLES = {
    "*_POOL_2D": "Pool2D",
    "MEAN": "Reducer",
    "SUM": "Reducer",
    "REDUCE_[AMP]*": "Reducer",
    "RANDOM_*": "Random",
    "CONV_3D_TRANSPOSE": "Conv3D",
    "L2_NORMALIZATION": "L2Norm",
    "UNIDIRECTIONAL_SEQUENCE_RNN": "SequenceRNN",
}
WITHOUT_VERSION_1 = {"BROADCAST_TO", "Landmarks2TransformMatrix", "TransformLandmarks", "TransformTensorBilinear"}
ENUMS = {
    "fused_activation_function": tflite.ActivationFunctionType,
    "kernel_type": tflite.LSTMKernelType,
    "mode": tflite.MirrorPadMode,
    "padding": tflite.Padding,
    "reduce_function": tflite.ReduceWindowFunction,
    "weights_format": tflite.FullyConnectedOptionsWeightsFormat,
    **dict.fromkeys(["idx_out_type", "out_type", "output_type", "quantized_bias_type"], tflite.TensorType),
}


@dataclass(eq=False)
class Tensor:
    """A computed tensor may leave its shape out: LiteRT works it out. -1 is a dynamic dimension."""

    shape: tuple = ()
    dtype: object = "float32"  # NumPy's, or a name such as "int4" or "resource"
    scale: object = None
    zero_point: object = 0
    axis: int = 0
    is_variable: bool = False
    name: str = ""
    data: np.ndarray | None = None
    buffer: "Table | None" = None  # in place of `data`
    fields: dict = field(default_factory=dict)  # further fields of its table


def constant(values, **details):
    """Python's numbers become int32 or float32."""
    data = np.asarray(values)
    if not isinstance(values, np.ndarray | np.generic):
        data = data.astype({"i": np.int32, "f": np.float32}.get(data.dtype.kind, data.dtype))
    return Tensor(**{"shape": data.shape, "dtype": data.dtype, "data": data} | details)


class Graph:
    def __init__(self):
        self.tensors, self.inputs, self.outputs, self.operators = [], [], [], []

    def input(self, shape, dtype="float32", **details):
        self.inputs.append(self.add(Tensor(tuple(shape), dtype, **details)))
        return self.inputs[-1]

    def op(self, kind, *inputs, out=None, intermediates=(), custom=None, **options):
        """An input is a Tensor, a constant's values, or None. An option may be a Graph, for its index.

        `out` is a Tensor, an element type, or a list of either; by default, the first input's type and scale.
        `custom` holds a custom operator's options as bytes.
        """
        inputs = [None if x is None else self.add(x if isinstance(x, Tensor) else constant(x)) for x in inputs]
        if out is None:
            out = Tensor((), inputs[0].dtype, inputs[0].scale, inputs[0].zero_point)
        wanted = out if isinstance(out, list) else [out]
        outputs = [self.add(y if isinstance(y, Tensor) else Tensor((), y)) for y in wanted]
        self.operators.append((kind, inputs, outputs, [self.add(t) for t in intermediates], custom, options))
        return outputs if isinstance(out, list) else outputs[0]

    def returning(self, *outputs):
        self.outputs = [self.add(tensor) for tensor in outputs]
        return self

    def indices(self, tensors):
        return np.array([-1 if tensor is None else self.tensors.index(tensor) for tensor in tensors], np.int32)

    def add(self, tensor):
        if tensor not in self.tensors:
            tensor.name = tensor.name or f"t{len(self.tensors)}"
            self.tensors.append(tensor)
        return tensor


class Table:
    """A field is a number, a string, an array, a Table or a list of Tables. `slot_9=1` fills a slot by number."""

    def __init__(self, kind, /, **fields):
        self.kind, self.fields = kind, fields

    def write(self, builder):
        values = {name: _write(builder, value) for name, value in self.fields.items() if value is not None}
        builder.StartObject(32)
        for name, value in values.items():
            if name.startswith("slot_") and isinstance(self.fields[name], Table | np.ndarray):
                builder.PrependUOffsetTRelativeSlot(int(name.removeprefix("slot_")), value, 0)
            elif name.startswith("slot_"):
                builder.PrependInt32Slot(int(name.removeprefix("slot_")), value, 0)
            else:
                getattr(tflite, f"{self.kind}Add{name.title().replace('_', '')}")(builder, value)
        return builder.EndObject()


def _write(builder, value):
    if isinstance(value, Table):
        return value.write(builder)
    if isinstance(value, str):
        return builder.CreateString(value)
    if isinstance(value, np.ndarray):
        builder.Prep(16, value.nbytes)
        return builder.CreateNumpyVector(value)
    if isinstance(value, list):
        offsets = [item.write(builder) for item in value]
        builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()
    return value


def serialize(graph, signatures=None):
    """`signatures` maps a key to (graph, input names, output names)."""
    return _File(graph, signatures or {}).bytes


class _File:
    def __init__(self, main, signatures):
        self.graphs, self.kinds, self.buffers = [main], [], [Table("Buffer")]
        signature_defs = [self.signature(key, *signature) for key, signature in signatures.items()]
        subgraphs = [self.subgraph(graph) for graph in self.graphs]  # which grows as options name further graphs
        codes = [_operator_code(kind) for kind in self.kinds]
        parts = {"operator_codes": codes, "subgraphs": subgraphs, "signature_defs": signature_defs}
        builder = flatbuffers.Builder(0)
        builder.Finish(Table("Model", version=3, buffers=self.buffers, **parts).write(builder), b"TFL3")
        self.bytes = bytes(builder.Output())

    def signature(self, key, graph, input_names, output_names):
        def named(names, tensors):
            return [Table("TensorMap", name=n, tensor_index=i) for n, i in zip(names, graph.indices(tensors).tolist())]

        ends = {"inputs": named(input_names, graph.inputs), "outputs": named(output_names, graph.outputs)}
        return Table("SignatureDef", signature_key=key, subgraph_index=_index(self.graphs, graph), **ends)

    def subgraph(self, graph):
        return Table(
            "SubGraph",
            tensors=[self.tensor(tensor) for tensor in graph.tensors],
            inputs=graph.indices(graph.inputs),
            outputs=graph.indices(graph.outputs),
            operators=[self.operator(graph, *operator) for operator in graph.operators],
        )

    def tensor(self, tensor):
        buffer = tensor.buffer or self.buffers[0]
        if tensor.data is not None:
            buffer = Table("Buffer", data=np.frombuffer(tensor.data.tobytes(), np.uint8))
        type_name = tensor.dtype if isinstance(tensor.dtype, str) else np.dtype(tensor.dtype).name
        shape = np.array(tensor.shape, np.int32)
        fields = {
            "name": tensor.name,
            "type": getattr(tflite.TensorType, type_name.upper()),
            "shape": np.abs(shape),
            "shape_signature": shape if -1 in shape else None,
            "buffer": _index(self.buffers, buffer),
            "is_variable": tensor.is_variable,
            "quantization": None if tensor.scale is None else _quantization(tensor),
        }
        return Table("Tensor", **fields | tensor.fields)

    def operator(self, graph, kind, inputs, outputs, intermediates, custom, options):
        return Table(
            "Operator",
            opcode_index=_index(self.kinds, kind),
            inputs=graph.indices(inputs),
            outputs=graph.indices(outputs),
            intermediates=graph.indices(intermediates),
            custom_options=custom and np.frombuffer(custom, np.uint8),
            **(self.builtin_options(kind, options) if options else {}),
        )

    def builtin_options(self, kind, options):
        stem = next((table for pattern, table in OPTIONS_TABLES.items() if fnmatch(kind, pattern)), kind)
        wanted = f"{stem}Options".replace("_", "").lower()
        union, name = next(
            (union, name)
            for union in (tflite.BuiltinOptions, tflite.BuiltinOptions2)
            for name in vars(union)
            if name.lower() == wanted
        )
        field_name = "builtin_options" if union is tflite.BuiltinOptions else "builtin_options_2"
        table = Table(name, **{option: self.option(kind, option, value) for option, value in options.items()})
        return {field_name: table, f"{field_name}_type": getattr(union, name)}

    def option(self, kind, name, value):
        if isinstance(value, Graph):
            return _index(self.graphs, value)
        if isinstance(value, list | tuple):
            return np.array(value, np.int64) if kind.startswith("STABLEHLO") else constant(value).data
        return getattr(ENUMS[name], value) if name in ENUMS and isinstance(value, str) else value


def _index(items, item):
    if item not in items:
        items.append(item)
    return items.index(item)


def _operator_code(kind):
    code = getattr(tflite.BuiltinOperator, kind, tflite.BuiltinOperator.CUSTOM)
    custom_code = kind if code == tflite.BuiltinOperator.CUSTOM else None
    codes = {"builtin_code": code, "deprecated_builtin_code": min(code, 127), "custom_code": custom_code}
    return Table("OperatorCode", version=2 if kind in WITHOUT_VERSION_1 else 1, **codes)


def in_blocks(graph, packed, shape, scales, size):
    """A constant of 4-bit integers, in which each `size` elements along a row share one of `scales`."""
    (index,) = graph.indices([graph.add(constant(scales))]).tolist()
    blocks = Table("BlockwiseQuantization", slot_0=index, slot_1=-1, slot_2=size)
    quantization = Table("QuantizationParameters", details_type=2, details=blocks)
    return constant(packed, shape=shape, dtype="int4", fields={"quantization": quantization})


def _quantization(tensor):
    scale = np.atleast_1d(np.asarray(tensor.scale, np.float32))
    zero_point = np.broadcast_to(np.asarray(tensor.zero_point, np.int64), scale.shape).copy()
    return Table("QuantizationParameters", scale=scale, zero_point=zero_point, quantized_dimension=tensor.axis)
