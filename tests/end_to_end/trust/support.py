"""A sound model of each format, writers of small ones, and the command in a process of its own."""

import io
import os
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import numpy as np

from tests.frontends.caffe import nets
from tests.frontends.onnx.oracle import parse
from tests.frontends.paddle import writer as paddle_writer
from tests.frontends.tflite import writer as tflite_writer
from tests.support.samples import DIGITS, MODELS

WEIGHTS = np.arange(12, dtype=np.float32).reshape(4, 3)


def sound_files(format):
    """{name: content}, with the network first."""
    if format == "onnx":
        return {"m.onnx": onnx("(float[1, 4] x) => (float[1, 3] y) { y = MatMul(x, w) }", w=WEIGHTS)}
    if format == "program_desc":
        return paddle([paddle_writer.op("matmul_v2", {"X": "x", "Y": "w"})], weights={"w": WEIGHTS})
    files = {
        "caffe": [MODELS / "caffe" / "digits.prototxt", MODELS / "caffe" / "digits.caffemodel"],
        "darknet": [MODELS / "darknet" / "digits.cfg", MODELS / "darknet" / "digits.weights"],
        "keras": [MODELS / "keras" / "digits.keras"],
        "pir": [MODELS / "paddle" / "inference.json", MODELS / "paddle" / "inference.pdiparams"],
        "tflite": [DIGITS],
    }
    return {f"m{file.suffix}": file.read_bytes() for file in files[format]}


def save(files, folder="model"):
    """Returns the paths."""
    Path(folder).mkdir(exist_ok=True)
    for name, content in files.items():
        Path(folder, name).write_bytes(content.encode() if isinstance(content, str) else content)
    return [Path(folder, name) for name in files]


def caffe(*layers, shape=(1, 4)):
    return {"m.prototxt": nets.declare(x=shape) + "".join(layers)}


def onnx(graph, **details):
    return parse(graph, **details).SerializeToString()


def paddle(operators, inputs=None, **details):
    written = paddle_writer.save(Path(), operators, inputs or {"x": [1, 4]}, **details)
    files = {}
    for file in filter(Path.exists, [written, written.with_suffix(".pdiparams")]):
        files[f"m{file.suffix}"] = file.read_bytes()
        file.unlink()
    return files


def tflite(build, shape=(1, 4)):
    """`build(graph, x)` gives the output."""
    graph = tflite_writer.Graph()
    return {"m.tflite": tflite_writer.serialize(graph.returning(build(graph, graph.input(shape))))}


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, member in files.items():
            archive.writestr(name, member)
    return content.getvalue()


def tarred(files, compression=""):
    with tarfile.open(fileobj=(content := io.BytesIO()), mode=f"w:{compression}") as archive:
        for name, member in files.items():
            (entry := tarfile.TarInfo(name)).size = len(member)
            archive.addfile(entry, io.BytesIO(member))
    return content.getvalue()


def command(*arguments, before=""):
    """Runs `converter` in a new process, after the Python statements `before`."""
    program = f"import os, resource, signal, sys\n{before}\nfrom converter.cli import main\nmain()"
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1", "PYTHONDONTWRITEBYTECODE": "1"}
    return subprocess.run(
        [sys.executable, "-c", program, *map(str, arguments)], capture_output=True, encoding="utf-8", env=environment
    )


def assert_refused(status, stdout, stderr, file, cause):
    """One message, which names the file and the cause, and has a way out after a semicolon; and no output."""
    assert (status, stdout) == (1, ""), stderr
    assert stderr.count("Error: ") == 1 and len(stderr) < 600, stderr
    assert Path(file).name in stderr and cause in stderr and "; " in stderr, stderr
    assert [path.name for path in Path().iterdir()] == ["model"]
