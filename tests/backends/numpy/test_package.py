"""What a user of an emitted package relies on."""

import dataclasses
import pickle
import subprocess
import sys
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import threadpoolctl

from converter.ir import Builder, Interpreter, Layer, Nested, Origin, layers
from converter.packaging.excerpt import Excerpt
from converter_to_numpy import kernels
from tests.backends.numpy.emitted import emit, load, model_of

RANDOM = np.random.default_rng(0)


def floats(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


def image_graph(name="conv1"):
    b = Builder()
    x = b.input("image", np.float32, ["n", 3, "h", "w"], aliases=["picture"])
    with b.source(Origin("Convolution", name)):
        y = b.apply(layers.Conv((1, 1), (1, 1), ((0, 0), (0, 0))), x, b.constant(floats(64, 3, 3, 3)))
    with b.source(Origin("Pooling", "pool")):
        y = b.apply(layers.GlobalAveragePool(), b.elementwise("relu", y))
    return b.finish({name: y})


def counter_graph():
    """The two states change places, so each next one is a view of the other's present one."""
    b = Builder()
    one, other = (b.read_state(name, np.array([value, 5])) for name, value in (("one", 0), ("other", 100)))
    b.write_state("one", b.add(other, b.input("step", np.int64, [])))
    b.write_state("other", one)
    return b.finish({"one": one})


def test_runs_with_numpy_alone():
    path = emit(image_graph())
    script = f"""
import sys
sys.modules.update(dict.fromkeys(["converter", "converter_to_numpy"]))
import numpy as np, {path.name} as package
print(package.Model().run({{"image": np.ones((1, 3, 4, 4), np.float32)}})["conv1"].shape)"""
    result = subprocess.run([sys.executable, "-c", script], cwd=path.parent, capture_output=True, text=True)
    assert result.stdout == "(1, 64, 1, 1)\n", result.stderr


def test_same_bytes_and_only_what_is_used():
    graph = image_graph()
    first, second = ({f.relative_to(p): f.read_bytes() for f in p.rglob("*.*")} for p in (emit(graph), emit(graph)))
    assert first == second
    code = (emit(graph) / "kernels.py").read_text()
    assert "def conv(" in code and "def max_pool(" not in code


@pytest.mark.parametrize("name", ["a\"b'c\n)\\", "np", "class", "weights", "1", "", "层\u2028", "\udc80", "require("])
def test_names_stay_text(name):
    model, inputs = model_of(image_graph(name)), {"image": floats(1, 3, 4, 4)}
    assert list(model.run(inputs)) == [name]
    assert any(row[0].startswith(name) and row[1] == "conv" for row in model.profile(inputs))


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"x": floats(1, 3, 4, 4)}, r"takes 'image' as float32\[n, 3, h, w\], but was given \['x'\]"),
        ({"image": floats(1, 3, 4, 4), "picture": floats(1, 3, 4, 4)}, "but was given"),
        (floats(1, 3, 4, 4), "must be a dict"),
        ({"image": floats(1, 4, 4, 3)}, r"float32\[n, 3, h, w\], but got float32\[1, 4, 4, 3\]"),
        ({"image": floats(1, 3, 4)}, r"but got float32\[1, 3, 4\]"),
        ({"image": np.zeros((1, 3, 4, 4))}, "but got float64"),
        ({"image": [[1], [2, 3]]}, "'image'"),
        ({"image": floats(1, 3, 2, 4)}, "Convolution 'conv1': the input is smaller than the window.*h is 2"),
    ],
)
def test_wrong_inputs_are_explained(inputs, message):
    package = load(emit(image_graph()))
    with pytest.raises(package.RunError, match=message):
        package.Model().run(inputs)


@pytest.mark.parametrize("index", [[1, 3], [-4, 0], 3])
def test_an_index_out_of_range_names_its_layer(index):
    b, index = Builder(), np.array(index)
    with b.source(Origin("Embed", "lookup")):
        y = b.gather(b.constant(floats(3, 2)), b.input("index", index.dtype, index.shape), 0)
    package = load(emit(b.finish({"y": y})))
    with pytest.raises(package.RunError, match=r"'lookup'.*out of bounds"):
        package.Model().run({"index": index})


def test_any_layout_alias_and_size():
    graph, x = image_graph(), floats(2, 3, 6, 5)
    model, expected = model_of(graph), Interpreter(graph).run({"image": x})["conv1"]
    for array in (np.asfortranarray(x), x.astype(">f4"), x[::-1].copy()[::-1]):
        np.testing.assert_allclose(model.run({"picture": array})["conv1"], expected, atol=1e-5)
    assert model.run({"image": x[:0]})["conv1"].shape == (0, 64, 1, 1)


def test_no_warnings_escape():
    b = Builder()
    model = model_of(b.finish({"y": b.elementwise("log", b.input("x", np.float32, [2]))}))
    with warnings.catch_warnings(action="error"), np.errstate(all="raise"):
        assert np.isnan(model.run({"x": np.array([-1, 0], np.float32)})["y"][0])


def test_state_reset_and_pickle():
    model, inputs = model_of(counter_graph()), {"step": np.array(1)}
    assert [model.run(inputs)["one"][0] for _ in range(3)] == [0, 101, 1]
    twin = pickle.loads(pickle.dumps(model))
    model.reset()
    assert (model.run(inputs)["one"][0], twin.run(inputs)["one"][0]) == (0, 102)


def test_concurrent_calls_at_many_shapes():
    graph = image_graph()
    model, runs = model_of(graph), [{"image": floats(1, 3, 3 + size % 11, 9)} for size in range(40)]
    with ThreadPoolExecutor(4) as pool:
        for inputs, outputs in zip(runs, list(pool.map(model.run, runs))):
            np.testing.assert_allclose(outputs["conv1"], Interpreter(graph).run(inputs)["conv1"], atol=1e-5)
    assert len(model._programs) <= 8


def test_threads_limit_blas_for_the_run_alone():
    def counts():
        return {library["num_threads"] for library in threadpoolctl.threadpool_info() if "numpy" in library["filepath"]}

    with threadpoolctl.threadpool_limits(2):
        if counts() != {2}:
            pytest.skip("NumPy has no BLAS of its own here")
        model, inputs, seen = load(emit(image_graph())).Model(threads=1), {"image": floats(1, 3, 4, 4)}, []
        model.run(inputs)
        next(iter(model._programs.values())).layers[0].calls.append(lambda: seen.append(counts()))
        model.run(inputs)
        assert (seen, counts()) == ([{1}], {2})


def test_a_warm_run_stays_in_the_arena():
    model, inputs = model_of(image_graph()), {"image": floats(1, 3, 64, 64)}
    model.run(inputs)
    tracemalloc.start()
    model.run(inputs)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < len(model._arena.memory) / 10


def test_truncated_weights_are_refused():
    path = emit(image_graph())
    (path / "weights.bin").write_bytes(b"1234")
    package = load(path)
    with pytest.raises(package.RunError, match="copy the package again"):
        package.Model()


@pytest.mark.parametrize(
    ("weights", "dtype", "stored_bytes", "error"),
    [
        (floats(64, 64), "float16", 2, 1e-3),
        (floats(64, 64) * np.geomspace(1e-6, 1, 64, dtype=np.float32)[:, None], "int8", 1, 5e-3),
        (floats(64, 64) * 1e6 + 0.5, "float16", 4, 0),
        (np.rint(floats(64, 64) * 9), None, 1, 0),
        (np.rint(floats(64, 64) * 900), "int8", 2, 0),
    ],
)
def test_narrow_weights(weights, dtype, stored_bytes, error):
    b = Builder()
    y = b.apply(layers.FullyConnected(), b.input("x", np.float32, [64, 64]), b.constant(weights))
    path = emit(b.finish({"y": y}), weights_dtype=dtype)
    assert (path / "weights.bin").stat().st_size // weights.size == stored_bytes
    restored = load(path).Model().run({"x": np.eye(64, dtype=np.float32)})["y"].T
    assert np.all(np.abs(restored - weights) <= error * np.abs(weights).max(1, keepdims=True))


def test_every_evaluation_can_be_copied_into_one_module():
    excerpt = Excerpt("All.")
    for layer in vars(layers).values():
        is_plain = dataclasses.is_dataclass(layer) and issubclass(layer, Layer) and not issubclass(layer, Nested)
        if is_plain and layer.evaluate not in (Layer.evaluate, layers.Elementwise.evaluate):
            excerpt.add_layer(layer)
    exec(excerpt.text(), {})


def test_every_kernel_can_be_copied_into_one_module():
    excerpt = Excerpt("All.")
    for module in filter(lambda value: isinstance(value, type(kernels)), vars(kernels).values()):
        for name in vars(module):
            excerpt.add(module.__name__, name)
    assert "def winograd_conv(" in excerpt.text()
    exec(excerpt.text(), {})
