"""Code never runs with the weights of another conversion."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import converter
from tests.backends.c.tools import need, run
from tests.end_to_end.trust.support import WEIGHTS, onnx, save

TEXT = "(float[1, 4] x) => (float[1, 3] y) { m = MatMul(x, w) y = %s(m) }"


def convert(output, to, factor=1, function="Tanh"):
    (model,) = save({"m.onnx": onnx(TEXT % function, w=WEIGHTS * factor)})
    return converter.convert(model, output, to=to, force=True)


@pytest.mark.parametrize("to", ["numpy", "c", "webgpu", "cuda"])
@pytest.mark.parametrize("files", [["weights.bin"], ["weights.bin", "weights.json"]])
def test_the_weights_of_another_conversion_are_refused(to, files):
    convert("ours", to)
    convert("theirs", to, factor=2)
    for name in files:
        shutil.copy(Path("theirs", name), "ours")
    with pytest.raises(converter.ConverterError, match="is not from the conversion"):
        converter.load("ours")


@pytest.mark.parametrize("to", ["numpy", "c"])
def test_a_package_that_was_replaced_since_its_import_is_refused(to):
    model_class = type(converter.load(convert("net", to))._model)
    convert("net", to, function="Sigmoid")
    with pytest.raises(ValueError, match="restart Python"):
        model_class()


def test_make_and_the_c_interface_check_the_weights():
    need("make", "cc")
    convert("ours", "c")
    shutil.copy(convert("theirs", "c", factor=2) / "weights.bin", "ours")
    made = subprocess.run(["make"], cwd="ours", capture_output=True, text=True, check=False)
    assert made.returncode and "not from the conversion" in made.stderr
    run("cc", "-o", "example", "example.c", "model.c", "weights.c", "-lm", cwd="ours")
    np.ones(4, np.float32).tofile("ours/x.bin")
    ran = subprocess.run(["./example", "x.bin"], cwd="ours", capture_output=True, text=True, check=False)
    assert ran.returncode and "not from the conversion" in ran.stderr


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_embedded_weights_of_another_size_do_not_compile(compiler):
    need(compiler)
    run(compiler, "-c", "weights.c", cwd=convert("net", "c"))
    Path("net/weights.bin").write_bytes(b"version https://git-lfs")
    built = subprocess.run([compiler, "-c", "weights.c"], cwd="net", capture_output=True, text=True, check=False)
    assert built.returncode and ("wrong size" in built.stderr or "invalid number of bytes" in built.stderr)


def test_a_saved_graph_refuses_the_weights_of_another():
    convert("ours.graph.json", "graph")
    convert("theirs.graph.json", "graph", factor=2)
    shutil.copy("theirs.graph.safetensors", "ours.graph.safetensors")
    with pytest.raises(converter.ConverterError, match="saved with another graph"):
        converter.read("ours.graph.json")


def run_python(program):
    return subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False, timeout=120)


def test_a_package_runs_from_a_zip_file_or_says_why_not():
    Path("both").mkdir()
    convert("both/in_numpy", "numpy")
    convert("both/in_c", "c")
    shutil.make_archive("packages", "zip", "both")
    start = "import sys, numpy; sys.path.insert(0, 'packages.zip'); "
    ran = run_python(start + "from in_numpy import Model; print(Model().run({'x': numpy.ones((1, 4), 'f')})['y'])")
    assert ran.stdout == "[[1. 1. 1.]]\n"
    assert (
        "RunError" in (complaint := run_python(start + "from in_c import Model; Model()").stderr) and "zip" in complaint
    )


def test_a_package_refuses_numpy_1():
    convert("net", "numpy")
    assert "NumPy 2" in run_python("import numpy; numpy.__version__ = '1.26.4'; import net; net.Model()").stderr


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no fork")
@pytest.mark.parametrize("to", ["numpy", "c"])
def test_a_fork_waits_for_the_run_of_another_thread(to):
    convert("net", to)
    program = """if True:
        import os, signal, threading, time, numpy, net
        model, x, started = net.Model(threads=numpy.int64(2)), {"x": numpy.ones((1, 4), "f")}, threading.Event()
        compute = model._compute
        def slowly(*arguments):
            started.set()
            time.sleep(0.3)
            return compute(*arguments)
        model._compute = slowly
        threading.Thread(target=model.run, args=[x]).start()
        started.wait()
        if not os.fork():
            signal.alarm(20)
            os._exit(int(model.run(x)["y"].sum()))
        print(os.waitstatus_to_exitcode(os.wait()[1]))
    """
    assert run_python(program).stdout == "3\n"
