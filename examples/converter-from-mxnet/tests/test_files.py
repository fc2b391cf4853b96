"""Finding, reading and cutting a network that Gluon exported."""

import json
import shutil
import struct
from pathlib import Path

import numpy as np
import pytest

import converter
from converter.ir import Interpreter
from converter.testing import check_answers, check_frontend
from converter_from_mxnet.params import read_params

DATA = Path(__file__).parent / "data"
SYMBOL, PARAMS = "net-symbol.json", "net-0000.params"
SHAPES = {"data": ["n", 3, 8, 8]}
RUN = dict(np.load(DATA / "run.npz"))
INPUTS, EXPECTED = {"data": RUN["data"]}, {"dense0_fwd_output": RUN["scores"]}


@pytest.fixture
def net(tmp_path):
    return shutil.copytree(DATA / "net", tmp_path / "net")


def check(model, **options):
    check_answers(model, INPUTS, EXPECTED, backends=["numpy"], input_shapes=SHAPES, **options)


def test_the_contract():
    check_frontend("mxnet", DATA / "net", input_shapes=SHAPES)


def test_every_backend():
    check_answers(DATA / "net", INPUTS, EXPECTED, input_shapes=SHAPES)


@pytest.mark.parametrize(("model", "weights"), [(SYMBOL, None), (PARAMS, None), (PARAMS, SYMBOL)])
def test_either_file_will_do(net, model, weights):
    check(net / model, weights=weights and net / weights)


def test_the_user_chooses_among_epochs(net):
    shutil.copy(net / PARAMS, net / "net-0001.params")
    with pytest.raises(converter.ConverterError, match="--weights"):
        check(net)
    check(net, weights=net / "net-0001.params")


def test_missing_weights_do_not_become_inputs(net):
    (net / PARAMS).unlink()
    with pytest.raises(converter.ConverterError, match="conv0_weight"):
        check(net)


@pytest.mark.parametrize(("magic", "size_code"), [(b"", "I"), (b"\xc8\xfa\x93\xf9", "q")])
def test_old_parameter_files(net, magic, size_code):
    arrays = read_params(net / PARAMS)
    content = struct.pack("<3Q", 0x112, 0, len(arrays))
    for array in arrays.values():
        content += magic + struct.pack(f"<I{array.ndim}{size_code}3i", array.ndim, *array.shape, 1, 0, 0)
        content += array.tobytes()
    content += struct.pack("<Q", len(arrays)) + b"".join(struct.pack("<Q", len(n)) + n.encode() for n in arrays)
    (net / PARAMS).write_bytes(content)
    check(net)


def test_parameters_in_numpys_format(net):
    np.savez(net / "arrays.npz", **read_params(net / PARAMS))
    check((net / "arrays.npz").replace(net / PARAMS))


def test_sparse_parameters():
    dense = [[0, 1], [0, 0], [2, 3]]
    np.testing.assert_equal(read_params(DATA / "sparse.params"), {"csr": dense, "row_sparse": dense})


def test_a_symbol_of_2016_leaves_the_statistics_unlisted(net):
    symbol = json.loads((net / SYMBOL).read_text())
    for node in symbol["nodes"]:
        node |= {"param": node.pop("attrs", {}), "inputs": [entry[:2] for entry in node["inputs"][:3]]}
    (net / SYMBOL).write_text(json.dumps({"nodes": symbol["nodes"], "heads": [symbol["heads"][0][:2]]}))
    arrays = {name.replace("running", "fwd_moving"): array for name, array in read_params(net / PARAMS).items()}
    np.savez(net / "arrays.npz", **arrays)
    check((net / "arrays.npz").replace(net / PARAMS))


def test_nodes_may_share_a_name(net):
    text = (net / SYMBOL).read_text()
    (net / SYMBOL).write_text(text.replace("conv0_fwd", "dense0_fwd").replace("relu0_fwd", "dense0_fwd"))
    check(net)


def test_two_halves_give_the_whole():
    cut = "pool0_fwd_output"
    middle = Interpreter(converter.read(DATA / "net", input_shapes=SHAPES, output_names=[cut])).run(INPUTS)
    check_answers(
        DATA / "net", middle, EXPECTED, backends=["numpy"], input_names=[cut], input_shapes={cut: [2, 4, 3, 3]}
    )
