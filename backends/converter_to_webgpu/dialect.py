"""WGSL, whose scalars are bool, i32, u32 and f32. Narrower integers are widened, and wider ones take two words."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from converter.codegen import Value
from converter.codegen.device import Access, DeviceDialect, DeviceWriter, Pages, used_definitions
from converter.ir import Array, DType
from converter.packaging.package import indent
from converter_to_webgpu.bindings import memory_definitions, quad_type, wgsl_type

_LIBRARY = "\n".join(Path(__file__).with_name(name).read_text("utf-8") for name in ("integers.wgsl", "floats.wgsl"))
_ENTRY = """\
@compute @workgroup_size({threads})
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) local_index: u32,
) {{
    let group = i32(id.y * grid.x + id.x);
    let thread = i32(local_index);
    if (group >= launch.workgroups) {{ return; }}"""
_SAFE_ROUNDS = 256  # of a thread's own loops, each of which may call helpers that loop 64 times

_INT32 = np.dtype(np.int32)
_ARITHMETIC = {"add": "+", "sub": "-", "mul": "*"}
_BITWISE = {"and": "&", "or": "|", "xor": "^"}
_LOGICAL = {"and": "&", "or": "|", "xor": "!=", "equal": "=="}
_MIRRORED = {"greater": "less", "greater_equal": "less_equal"}
_COMPARISONS = {"equal": "==", "less": "<", "less_equal": "<="}
_EXACT_BUILTINS = {"abs", "floor", "ceil", "trunc", "round"}
_FLOAT_HELPERS = {
    *_COMPARISONS,
    *("is_nan", "is_inf", "sign", "min", "max", "div", "trunc_mod", "floor_mod", "sqrt", "pow", "erf"),
    *("exp", "expm1", "log", "log1p", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh"),
    *("sin", "cos", "tan", "asin", "acos", "atan", "atan2"),
}
_ALIKE_64 = {"add", "sub", "mul", "neg", "equal", "shift_left"}  # whether signed or not
_HELPERS_64 = {
    *("less", "less_equal", "min", "max", "abs", "sign"),
    *("div", "floor_div", "trunc_mod", "floor_mod", "pow", "shift_right"),
}


class WgslDialect(DeviceDialect):
    """A kernel is a module of its own, whose entry point is `main`."""

    index_functions = {"min": "min", "max": "max", "//": "floor_div"}  # noqa: RUF012
    group_id = "group"
    thread_id = "thread"
    barrier = "workgroupBarrier();"

    def __init__(self, page_bytes: int) -> None:
        self._page_bytes = page_bytes

    def supports(self, dtype: DType) -> bool:
        return dtype.kind in "biu" or dtype.name in ("float16", "float32")

    def kernel(self, name: str, comment: str, k: DeviceWriter, pages: Pages) -> str:
        main = "\n".join([_ENTRY.format(threads=k.threads), *indent(k.lines), "}"])
        memory = memory_definitions(k.tensors, list(k.size_arguments), pages, self._page_bytes)
        return "\n\n".join(filter(None, [comment, used_definitions(memory, main), "\n".join(k.shared), main]))

    def source(self, kernels: Sequence[str]) -> str:
        (kernel,) = kernels
        return "\n\n".join(filter(None, [kernel, used_definitions(_LIBRARY, kernel)])) + "\n"

    def access(self, kind: Access, tensor: str, dtype: DType, index: str, value: str = "") -> str:
        return f"{kind}_{tensor}({index}, {value});" if value else f"{kind}_{tensor}({index})"

    def size(self, name: str) -> str:
        return f"launch.{name}"

    def uniform(self, k: DeviceWriter, value: Value) -> Value:
        array = k.shared_array("count", value.dtype, 1)
        with k.block("if (thread == 0)"):
            k.put(array, 0, value)
        return k.let(f"workgroupUniformLoad(&{array.name}[0])", value.dtype, name="count")

    def end_kernel(self, k: DeviceWriter) -> None:
        if isinstance(k.rounds, int) and k.rounds <= _SAFE_ROUNDS:
            return
        k.line(
            "// Mesa's software device ends every loop of a thread early after 65,535 rounds in all. This detects it."
        )
        k.line("var rounds = 0;")
        k.line("while (rounds < 2 + (launch.workgroups >> 31)) { rounds++; }")
        with k.block("if (rounds < 2)"):
            k.fail(status=2)

    def declare(self, name: str, dtype: DType | None, text: str, *, mutable: bool) -> str:
        return f"{'var' if mutable else 'let'} {name} = {text};"

    def declare_shared(self, name: str, dtype: DType, size: int, *, quads: bool) -> str:
        return f"var<workgroup> {name}: array<{quad_type(dtype) if quads else wgsl_type(dtype)}, {size}>;"

    def declare_quad(self, name: str, text: str) -> str:
        return f"let {name} = {text};"

    def quad(self, values: Sequence[Value]) -> str:
        return _call(quad_type(values[0].dtype), [value.text for value in values])

    def moves_quads(self, dtype: DType) -> bool:
        return dtype.kind != "b" and dtype.itemsize <= 4

    def all_of(self, tests: Sequence[str]) -> str:
        """Each && becomes a branch, and Chromium's software adapter takes minutes to compile a loop with many."""
        return tests[0] if len(tests) == 1 else " & ".join(f"({test})" for test in tests)

    def loop(self, name: str, count: str) -> str:
        return f"for (var {name} = 0; {name} < {count}; {name}++)"

    def literal(self, value: Array) -> str:
        number, type = value.item(), wgsl_type(value.dtype)
        if type == "bool":
            return str(number).lower()
        if type == "vec2u":
            return f"vec2u({number % 2**32}, {number % 2**64 >> 32})"
        if type == "f32" and not abs(number) < np.finfo(np.float32).max:
            return f"from_bits({value.view(np.uint32).item():#x})"
        if number == -(2**31):
            return f"{type}({number})"
        text = str(value[()]) + type[0]
        return f"({text})" if text.startswith("-") else text

    def from_index(self, text: str, dtype: DType) -> str:
        return self.cast(Value(f"i32({text})", _INT32), dtype)

    def to_index(self, value: Value) -> str:
        return self.cast(value, _INT32)

    def cast(self, value: Value, dtype: DType) -> str:
        text, old = value.text, value.dtype
        if old == dtype:
            return text
        if dtype.kind == "b":
            return f"!({self.function('equal', [value, Value(self.literal(np.zeros((), old)), old)])})"
        if dtype.kind == "f":
            return f"to_float_{old.kind}64({text})" if old.itemsize == 8 else f"f32({text})"
        if old.kind == "f":
            return self.cast(Value(f"to_integer({text})", np.dtype(np.int64)), dtype)
        if dtype.itemsize == 8:
            return text if old.itemsize == 8 else f"widen({text})" if old.kind == "i" else f"vec2u(u32({text}), 0)"
        word = f"{wgsl_type(dtype)}({text}{'.x' if old.itemsize == 8 else ''})"
        return word if np.can_cast(old, dtype) else _wrapped(word, dtype)

    def function(self, name: str, operands: Sequence[Value]) -> str | None:
        dtype, texts = operands[-1].dtype, [operand.text for operand in operands]
        if name == "where":
            return f"select({', '.join(texts[::-1])})"
        if name == "not_equal":
            return f"!({self.function('equal', operands)})"
        if name in _MIRRORED:
            return self.function(_MIRRORED[name], operands[::-1])
        if dtype.kind == "f":
            return _on_floats(name, texts)
        if dtype.kind == "b":
            return f"!{texts[0]}" if name == "not" else f" {_LOGICAL[name]} ".join(texts)
        if name in _BITWISE:
            return f" {_BITWISE[name]} ".join(texts)
        if name == "not":
            return _wrapped(f"~{texts[0]}", dtype)
        return _on_two_words(name, dtype, texts) if dtype.itemsize == 8 else self._on_one_word(name, operands)

    def dot_of_bytes(self, a: Value, b: Value, total: Value) -> str:
        return f"{total.text} + dot4I8Packed(bitcast<u32>({a.text}), bitcast<u32>({b.text}))"

    def scale_as_float64(self, x: Value, multiplier: Value, shift: Value) -> str:
        return _call("scale_as_float64", [x.text, multiplier.text, self.to_index(shift)])

    def _on_one_word(self, name: str, operands: Sequence[Value]) -> str | None:
        dtype, texts = operands[0].dtype, [operand.text for operand in operands]
        if name in _COMPARISONS:
            return f" {_COMPARISONS[name]} ".join(texts)
        if name in _ARITHMETIC:
            return _wrapped(f" {_ARITHMETIC[name]} ".join(texts), dtype)
        if name in ("min", "max"):
            return _call(name, texts)
        wide = np.dtype(f"{dtype.kind}8")
        result = _on_two_words(name, wide, [self.cast(operand, wide) for operand in operands])
        return result and self.cast(Value(result, wide), dtype)


def _on_floats(name: str, texts: Sequence[str]) -> str | None:
    if name in _ARITHMETIC:
        return f" {_ARITHMETIC[name]} ".join(texts)
    if name == "neg":
        return f"-{texts[0]}"
    if name in _EXACT_BUILTINS:
        return _call(name, texts)
    return _call(f"{name}_f32", texts) if name in _FLOAT_HELPERS else None


def _on_two_words(name: str, dtype: DType, texts: Sequence[str]) -> str | None:
    if name in _ALIKE_64:
        return _call(f"{name}_64", texts)
    if dtype.kind == "u" and name == "abs":
        return texts[0]
    if dtype.kind == "u":
        name = {"floor_div": "div", "floor_mod": "trunc_mod"}.get(name, name)
    return _call(f"{name}_{dtype.kind}64", texts) if name in _HELPERS_64 else None


def _call(function: str, texts: Sequence[str]) -> str:
    return f"{function}({', '.join(texts)})"


def _wrapped(word: str, dtype: DType) -> str:
    """Only the bits that the type has, and for a signed one the sign in the rest."""
    return word if dtype.itemsize >= 4 else f"extractBits({word}, 0, {8 * dtype.itemsize})"
