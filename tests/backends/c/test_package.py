"""The package as C and Python programs use it."""

import shutil

import numpy as np
import pytest

import converter
from converter.ir import Builder, Origin, layers
from tests.backends.c.tools import STRICT, ExampleProgram, emitted, need, run

HOSTILE = '*/ "\\\n#error ??/ %s $prefix @ \0 é'


def scaling(factor, names=("x", "y"), shape=("n",)):
    b = Builder()
    x = b.input(names[0], np.float32, shape)
    with b.source(Origin("Scale", HOSTILE)):
        return b.finish({names[1]: b.mul(b.unsqueeze(x, [-1]), b.tensor([factor, 1], np.float32))})


def run_main(folder, body, *sources):
    includes = "".join(f'#include "{path.relative_to(folder)}"\n' for path in folder.rglob("model.h"))
    memory = "static _Alignas(64) char arena[1 << 16];"
    (folder / "main.c").write_text(f"#include <stdio.h>\n{includes}{memory}\nint main(void) {{ {body} }}\n")
    run("cc", "-std=c11", *STRICT, "-o", "main", "main.c", *sources, "-lm", cwd=folder)
    return run("./main", cwd=folder)


def test_the_makefile_builds_the_example_whatever_the_names(tmp_path):
    need("make")
    graph = scaling(3, (HOSTILE, "int"), [HOSTILE])
    folder, x = emitted(graph, tmp_path / "package"), np.float32([1, 2])
    run("make", f"CFLAGS={' '.join(STRICT)}", cwd=folder)
    for model in ExampleProgram(graph, folder, "./example"), converter.load(folder):
        assert model.run({HOSTILE: x})["int"].tolist() == [[3, 1], [6, 2]]


def test_two_models_build_together_from_another_folder(tmp_path):
    body = ""
    for name, factor in ("one", 2), ("two", 5):
        emitted(scaling(factor, shape=[1]), tmp_path / name, prefix=name)
        body += f"""{{
            {name}_context context = {{.weights = {name}_embedded_weights, .arena = arena}};
            {name}_outputs outputs;
            context.arena_bytes = {name.upper()}_ARENA_BYTES;
            {name}_init(&context);
            if ({name}_run(&context, &({name}_inputs){{.in_x = (float[]){{3}}}}, &outputs)) return 1;
            printf("%g ", outputs.out_y.data[0]);
        }}"""
    shutil.copy(tmp_path / "two" / "weights.bin", tmp_path)  # The assembler would find this one first.
    sources = [path.relative_to(tmp_path) for path in tmp_path.glob("*/*.c") if path.name != "example.c"]
    assert run_main(tmp_path, body, *sources) == "6 15 "


def test_a_large_input_may_be_the_output_of_the_run_before(tmp_path):
    b = Builder()
    x = b.input("x", np.int32, [5000])
    folder = emitted(b.finish({"y": b.add(b.slice(x, 0, step=-1), b.add(x, x))}), tmp_path / "package")
    assert "BORROWED(" in (folder / "model.c").read_text()
    body = """
        static int32_t x[5000] = {1};
        model_outputs outputs = {{x, {5000}}};
        model_context context = {.arena = arena, .arena_bytes = sizeof arena};
        for (int round = 0; round < 3; round++)
            if (model_run(&context, &(model_inputs){outputs.out_y.data}, &outputs)) return 1;
        printf("%d %d %d", outputs.out_y.data[0], outputs.out_y.data[4999], x[0]);
    """
    assert run_main(folder, body, "model.c") == "14 13 1"


def test_the_arena_covers_a_size_that_depends_on_data_and_bad_sizes_are_refused(tmp_path):
    b = Builder()
    found = b.apply(layers.NonZero(b.fresh_symbol()), b.input("x", np.float32, ["a", "b"]))
    folder = emitted(b.finish({"y": b.add(found, found)}), tmp_path / "package")
    body = """
        float x[100];
        for (int i = 0; i < 100; i++) x[i] = 1;
        model_inputs inputs = {x, 10, 10}, negative = {x, -1, 1}, huge = {x, 2000000000, 2000000000};
        model_outputs outputs;
        model_context context = {.arena = arena, .arena_bytes = 64};
        printf("%d ", model_run(&context, &inputs, &outputs) == MODEL_ARENA_TOO_SMALL && context.needed_bytes > 64);
        context.arena_bytes = model_arena_bytes(&inputs);
        printf("%td ", model_run(&context, &inputs, &outputs) == MODEL_DONE ? outputs.out_y.shape[0] : 0);
        printf("%d ", model_run(&context, &negative, &outputs) == MODEL_REFUSED);
        printf("%d %zu", model_run(&context, &huge, &outputs) == MODEL_REFUSED, model_arena_bytes(&huge));
    """
    assert run_main(folder, body, "model.c") == "1 100 1 1 0"


@pytest.mark.parametrize(("dtype", "share", "error"), [("float16", 0.51, 1e-3), ("int8", 0.27, 2e-2)])
def test_narrow_weights_are_widened(dtype, share, error, tmp_path):
    random, b = np.random.default_rng(0), Builder()
    weights = (random.normal(size=(64, 100)) * np.geomspace(0.01, 100, 64)[:, None]).astype(np.float32)
    y = b.apply(layers.FullyConnected(), b.input("x", np.float32, [100, 100]), b.constant(weights))
    folder = emitted(b.finish({"y": y}), tmp_path / "package", weights_dtype=dtype)
    assert (folder / "weights.bin").stat().st_size < share * weights.nbytes
    restored = converter.load(folder).run({"x": np.eye(100, dtype=np.float32)})["y"].T
    assert (np.abs(restored - weights).max(1) < error * np.abs(weights).max(1)).all()


def test_every_float16_converts_both_ways_as_in_numpy(tmp_path):
    b = Builder()
    wide = b.cast(b.input("x", np.float16, ["n"]), np.float32)
    graph = b.finish({"wide": wide, "narrow": b.cast(b.mul(wide, 1.5), np.float16)})
    x = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    outputs = converter.load(emitted(graph, tmp_path / "package")).run({"x": x})
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(outputs["wide"], x.astype(np.float32))
        np.testing.assert_array_equal(outputs["narrow"], (x.astype(np.float32) * 1.5).astype(np.float16))


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_product_and_a_sum_round_one_by_one(compiler, tmp_path, monkeypatch):
    need(compiler)
    monkeypatch.setenv("CC", compiler)
    monkeypatch.setenv("CFLAGS", "-std=gnu11 -O2 -march=native")
    b, x = Builder(), np.random.default_rng(0).random(999, np.float32)
    given = b.input("x", np.float32, [999])
    graph = b.finish({"y": b.add(b.mul(given, given), given)})
    np.testing.assert_array_equal(converter.load(emitted(graph, tmp_path / "package")).run({"x": x})["y"], x * x + x)


def test_a_model_builds_where_no_cache_can_be_made(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("CONVERTER_CACHE", str(tmp_path / "file" / "cache"))
    model = converter.load(emitted(scaling(2), tmp_path / "package"))
    assert model.run({"x": np.float32([4])})["y"].tolist() == [[8, 4]]


def test_a_missing_compiler_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("CC", "no-such-compiler")
    with pytest.raises(converter.ConverterError, match=r"no-such-compiler.*install gcc or clang"):
        converter.load(emitted(scaling(2), tmp_path / "package"))
