"""Input past a limit, a kill and a full disk, each in a process of its own."""

import signal
import struct
import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest

from converter.conversion.archives import MAX_BYTES, MAX_MEMBERS
from converter.ir.recorder import MAX_LAYERS
from tests.end_to_end.trust.support import (
    assert_refused,
    caffe,
    command,
    onnx,
    paddle,
    save,
    sound_files,
    tflite,
    zipped,
)
from tests.frontends.caffe.nets import field, layer
from tests.frontends.paddle.writer import op
from tests.frontends.tflite.writer import Graph
from tests.support.samples import DIGITS, MODELS

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="sets Linux's resource limits")

CAPPED = "resource.setrlimit(resource.RLIMIT_AS, (4 << 30,) * 2); resource.setrlimit(resource.RLIMIT_CPU, (15, 15))"
HUGE = [1 << 20] * 3
TOO_MANY = MAX_LAYERS + 1


def many_tflite_operators():
    """A sound model whose list of operators, of which there are 77, claims many more."""

    def chain(graph, x):
        for _ in range(77):
            x = graph.op("RELU", x)
        return x

    content = tflite(chain)["m.tflite"]
    start = content.index(struct.pack("<I", 77))
    return {"m.tflite": content[:start] + struct.pack("<I", TOO_MANY) + content[start + 4 :] + bytes(4 * TOO_MANY)}


def nested_tflite(graph, x, depth=40):
    if not depth:
        return graph.op("RELU", x)
    inner = Graph()
    inner.returning(nested_tflite(inner, inner.input([1, 4]), depth - 1))
    return graph.op("IF", np.array([True]), x, out="float32", then_subgraph_index=inner, else_subgraph_index=inner)


def nested_onnx(depth):
    graph = b""
    for _ in range(depth):
        graph = field(1, field(4, "If"), field(5, field(1, "then_branch"), field(6, graph)))
    return {"m.onnx": sound_files("onnx")["m.onnx"] + field(7, graph)}


def swelling_tar():
    (entry := tarfile.TarInfo("m.tflite")).size = MAX_BYTES + 1
    return {"m.tar": entry.tobuf()}


PAST_A_LIMIT = {
    "prototxt nesting": (lambda: caffe("layer { " * 10_000), "nested"),
    "prototxt spaces": (lambda: {"m.prototxt": 'input: "x" layer' + " " * 30_000 + "\n" * 30_000}, "expected"),
    "pir nesting": (lambda: {"m.json": '{"base_code": ' + "[" * 100_000}, "recursion"),
    "tflite nesting": (lambda: tflite(nested_tflite), "nested"),
    "onnx nesting": (lambda: nested_onnx(200), "damaged"),
    "prototxt layers": (lambda: caffe(layer("ReLU", "x", "x") * TOO_MANY), "layers"),
    "caffemodel layers": (lambda: {"m.caffemodel": field(100, field(1, "a")) * TOO_MANY}, "layers"),
    "tflite layers": (many_tflite_operators, "layers"),
    "pir layers": (lambda: {"m.json": '{"base_code": [' + '{"I": []},' * TOO_MANY}, "layers"),
    "program_desc layers": (
        lambda: {"m.pdmodel": field(1, b"\x08\x00\x10" + b"\xff" * 9 + b"\1", field(4, op("relu", "x")) * TOO_MANY)},
        "layers",
    ),
    "onnx layers": (
        lambda: {"m.onnx": sound_files("onnx")["m.onnx"] + field(7, field(1, field(4, "Relu")) * TOO_MANY)},
        "layers",
    ),
    "caffe tensor": (lambda: caffe(layer("ReLU"), shape=HUGE), "elements"),
    "tflite tensor": (lambda: tflite(lambda graph, x: graph.op("RELU", x), shape=HUGE), "elements"),
    "program_desc tensor": (lambda: paddle([op("relu", "x")], {"x": HUGE}), "elements"),
    "onnx tensor": (lambda: {"m.onnx": onnx(f"(float{HUGE} x) => (float y) {{ y = Relu(x) }}")}, "elements"),
    "tflite folding": (lambda: tflite(lambda graph, x: graph.op("FILL", HUGE, 1.0, out="float32")), "elements"),
    "archive size": (swelling_tar, "GiB"),
    "archive members": (lambda: {"m.zip": zipped(dict.fromkeys(map(str, range(MAX_MEMBERS + 1)), ""))}, "files"),
}


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_past_a_limit(name):
    build, cause = PAST_A_LIMIT[name]
    network = save(build())[0]
    ended = command("convert", network, "-o", "out", before=CAPPED)
    assert_refused(ended.returncode, ended.stdout, ended.stderr, network, cause)


@pytest.mark.parametrize("to", ["numpy", "onnx"])
def test_a_constant_of_16_gib_is_not_folded(to):
    nodes = "a = ConstantOfShape(shape) b = Exp(a) c = ReduceSum<keepdims=0>(b) y = Add(x, c)"
    graph = f"(float[1] x) => (float[1] y) {{ {nodes} }}"
    (model,) = save({"m.onnx": onnx(graph, shape=np.int64([1 << 16] * 2))})
    ended = command("convert", model, "--to", to, "-o", "out", before=CAPPED)
    assert ended.returncode == 0, ended.stderr
    assert sum(map(len, contents().values())) < 1 << 20


def test_a_constant_cannot_be_doubled_without_end():
    nodes = " ".join(f"a{i + 1} = Concat<axis=0>(a{i}, a{i})" for i in range(33))
    (model,) = save({"m.onnx": onnx(f"() => (int8[n] a33) {{ {nodes} }}", a0=np.int8([1, 2]))})
    ended = command("convert", model, "-o", "out", before=CAPPED)
    assert ended.returncode == 0, ended.stderr


def test_inputs_that_outgrow_the_memory():
    (model,) = save(caffe(layer("ReLU"), shape=[1 << 16] * 2))
    ended = command("verify", model, before=CAPPED)
    assert ended.returncode == 1 and "out of memory" in ended.stderr


def contents():
    files = [Path("out"), *Path("out").rglob("*")]
    return {file: file.read_bytes() for file in files if file.is_file()}


@pytest.mark.parametrize("to", ["numpy", "onnx"])
def test_a_full_disk_leaves_the_old_output_whole(cli, to):
    cli("convert", DIGITS, "--to", to, "-o", "out")
    old = contents()
    full = "resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))"  # less than the weights
    ended = command("convert", MODELS / "caffe", "--to", to, "-o", "out", "--force", before=full)
    assert ended.returncode == 1 and "free space" in ended.stderr
    assert contents() == old and list(Path().iterdir()) == [Path("out")]


@pytest.mark.parametrize(
    ("event", "survivor"),
    [
        ("event == 'open' and 'converter.json' in str(details[0]) and 'w' in details[1]", "old"),
        ("event == 'shutil.rmtree'", "new"),
    ],
)
def test_a_kill_leaves_one_output_whole(cli, event, survivor):
    """Killed as the last file is written, and as the old ones are removed; no rename may come between the two."""
    outputs = {}
    for name, model in [("new", MODELS / "caffe"), ("old", DIGITS)]:
        cli("convert", model, "-o", "out", "--force")
        outputs[name] = contents()
    hook = f"sys.addaudithook(lambda event, details: ({event} or event == 'os.rename') and os.kill(os.getpid(), 9))"
    assert command("convert", MODELS / "caffe", "-o", "out", "--force", before=hook).returncode == -signal.SIGKILL
    assert contents() == outputs[survivor]
