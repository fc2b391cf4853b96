import struct

import numpy as np
import pytest
import tflite
from flatbuffers import flexbuffers

from converter.errors import InvalidModelError, UnsupportedError
from converter_from_tflite.options import flexbuffer_options
from converter_from_tflite.reader import read_model
from tests.frontends.tflite.writer import Graph, Table, Tensor, constant, serialize


def read_operator(kind, *inputs, **options):
    graph = Graph()
    graph.returning(graph.op(kind, *inputs, **options))
    return read_model(serialize(graph)).subgraphs[0].operators[0]


def read_tensor(tensor):
    return read_operator("DEQUANTIZE", tensor, out="float32").inputs[0]


def small_model():
    graph = Graph()
    x = graph.input([-1, 4, 4, 2], name="x")
    filters = constant(np.ones((3, 2, 2, 2), np.int8), scale=[1, 2, 3])
    y = graph.op("CONV_2D", x, filters, None, stride_w=1, stride_h=2)
    return serialize(graph.returning(graph.op("RESHAPE", y, new_shape=[-1])), {"main": (graph, ["in"], ["out"])})


def test_records():
    model = read_model(small_model())
    conv, reshape = model.subgraphs[0].operators
    x, filters, bias = conv.inputs
    assert (x.name, x.shape, x.shape_signature, x.data, bias) == ("x", (1, 4, 4, 2), (-1, 4, 4, 2), None, None)
    assert filters.quantization.scales == (1, 2, 3)
    assert not filters.data.flags.owndata
    assert reshape.options.vector("new_shape") == (-1,)
    assert model.signatures["main"].input_names == {x: "in"}


def test_an_operator_code_past_127():
    assert read_operator("GELU", 1.0).type == "GELU"


def test_options_remember_what_was_read():
    options = read_operator("CONV_2D", 1.0, padding="VALID", stride_w=2, dilation_h_factor=1, slot_9=1).options
    assert options.unread() == ["number 9 of Conv2DOptions", "padding", "stride_w"]
    assert (options.choice("padding"), options.integer("stride_w")) == ("VALID", 2)
    assert options.unread() == ["number 9 of Conv2DOptions"]


def test_a_missing_options_table_reads_as_zeros():
    assert read_operator("ADD", 1.0, 1.0).options.flag("pot_scale_int16") is False
    assert read_operator("ADD", 1.0, 1.0, fused_activation_function="RELU").options.flag("pot_scale_int16") is True


def test_flexbuffer_options():
    options = flexbuffer_options(flexbuffers.Dumps({"count": 3, "fast": True, "odd": 0.5}), {"limit": 7})
    assert (options.integer("count"), options.flag("fast"), options.integer("limit")) == (3, True, 7)
    assert options.unread() == ["odd"]
    with pytest.raises(InvalidModelError, match="FlexBuffer"):
        flexbuffer_options(b"\x01", {})


def test_int4_is_unpacked_low_bits_first():
    tensor = read_tensor(constant(np.array([0x8F, 0x07], np.uint8), shape=(3,), dtype="int4"))
    assert tensor.data.dtype == np.int8
    assert tensor.data.tolist() == [-1, -8, 7]


def test_a_bias_may_claim_its_filters_axis():
    assert read_tensor(constant([1, 2], scale=[0.5, 0.25], axis=3)).quantization.axis == 0


def test_block_sparse_weights():
    def compressed(name, values):
        return {f"{name}_type": 3, name: Table("Uint8Vector", values=np.array(values, np.uint8))}

    blocks = compressed("array_segments", [0, 1, 1, 3]) | compressed("array_indices", [1, 0, 1])
    levels = [
        Table("DimensionMetadata", dense_size=3),
        Table("DimensionMetadata", format=tflite.DimensionType.SPARSE_CSR, **blocks),
        Table("DimensionMetadata", dense_size=2),
    ]
    order = {"traversal_order": np.arange(3, dtype=np.int32), "block_map": np.array([1], np.int32)}
    sparsity = Table("SparsityParameters", dim_metadata=levels, **order)
    tensor = read_tensor(constant(np.arange(1, 7, dtype=np.float16), shape=(3, 4), fields={"sparsity": sparsity}))
    assert tensor.data.tolist() == [[0, 0, 1, 2], [0, 0, 0, 0], [3, 4, 5, 6]]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"slot_10": 1}, "external file"),
        ({"slot_14": 1}, "newer"),
        ({"type": 21}, "FLOAT8_E4M3FN"),
        ({"quantization": Table("QuantizationParameters", details_type=3)}, "several axes"),
    ],
)
def test_newer_tensors_are_refused_when_used(fields, cause):
    tensor = read_tensor(constant([1.0], fields=fields))
    with pytest.raises(UnsupportedError, match=cause):
        _ = tensor.data


def test_too_little_data_is_named():
    with pytest.raises(InvalidModelError, match=r"'w' is damaged: 2 elements cannot fill the shape \[3\]"):
        _ = read_tensor(constant([1.0, 2.0], shape=(3,), name="w")).data


def test_every_truncation_is_refused():
    data = small_model()
    for size in range(0, len(data) - 64, 7):  # the last bytes are padding and a table that nothing uses
        with pytest.raises(InvalidModelError, match="cut short"):
            read_model(data[:size])


def test_weights_past_the_flatbuffer():
    def model(offset):
        graph = Graph()
        weights = Tensor((2,), buffer=Table("Buffer", offset=offset, size=8))
        return serialize(graph.returning(graph.op("NEG", weights))).ljust(4096) + struct.pack("<2f", 3, 4)

    assert read_model(model(4096)).subgraphs[0].operators[0].inputs[0].data.tolist() == [3, 4]
    with pytest.raises(InvalidModelError, match="cut short"):
        read_model(model(4097))
