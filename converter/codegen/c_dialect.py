"""C11, and with `scalars.h` also CUDA C++. Nothing that it prints has undefined behaviour on any integers."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from converter.codegen.dialect import Dialect, Value
from converter.ir import Array, DType

SCALARS_HEADER = Path(__file__).with_name("scalars.h")
"""The types and functions that the printed code needs."""

_COMPARISONS = {
    "equal": "==",
    "not_equal": "!=",
    "less": "<",
    "less_equal": "<=",
    "greater": ">",
    "greater_equal": ">=",
}
_BITWISE = {"and": "&", "or": "|", "xor": "^"}
_ARITHMETIC = {"add": "+", "sub": "-", "mul": "*"}
_MATH = {"abs": "fabs", "round": "rint", "round_away": "round", "trunc_mod": "fmod"} | {
    name: name
    for name in (
        *("floor", "ceil", "trunc", "sqrt", "exp", "expm1", "log", "log1p", "pow", "erf"),
        *("sin", "cos", "tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh"),
    )
}
_INTEGER_HELPERS = {"div", "floor_div", "floor_mod", "trunc_mod", "pow", "shift_left", "shift_right"}


class CDialect(Dialect):
    """A kernel's arguments are the pointers a0, a1, ..., and `status`."""

    fail = "*status = 1;"

    def argument(self, number: int) -> str:
        return f"a{number}"

    def type(self, dtype: DType) -> str:
        return {"float32": "float", "float64": "double", "bool": "uint8_t"}.get(dtype.name, f"{dtype.name}_t")

    def literal(self, value: Array) -> str:
        number, type = value.item(), self.type(value.dtype)
        if value.dtype.kind == "f":
            if not np.isfinite(value):
                return "NAN" if np.isnan(value) else "INFINITY" if number > 0 else "(-INFINITY)"
            text = f"{value[()]!s}f" if value.dtype == np.float32 else str(value[()])
        elif value.dtype.itemsize == 8 or abs(number) >= 2**31:
            return f"(({type}){number % 2**64}ULL)" if number < 0 or number >= 2**31 else f"(({type}){number})"
        else:
            text = f"{int(number)}u" if value.dtype == np.uint32 else str(int(number))
        return f"({text})" if text.startswith("-") else text

    def declare(self, name: str, dtype: DType | None, text: str, *, mutable: bool) -> str:
        return f"{'' if mutable else 'const '}{'index_t' if dtype is None else self.type(dtype)} {name} = {text};"

    def loop(self, name: str, count: str) -> str:
        return f"for (index_t {name} = 0; {name} < {count}; {name}++)"

    def function(self, name: str, operands: Sequence[Value]) -> str | None:
        dtype, (a, *others) = operands[-1].dtype, (operand.text for operand in operands)
        if name == "where":
            return f"{a} ? {others[0]} : {others[1]}"
        if operator := (_COMPARISONS | _BITWISE).get(name):
            return f"{a} {operator} {others[0]}"
        if name in ("min", "max"):
            keeps_nan = dtype.kind == "f" and (operands[1].constant is None or np.isnan(operands[1].constant))
            second_wins = f"{a} {'>' if name == 'min' else '<'} {others[0]}"
            if keeps_nan:
                second_wins += f" || isnan({others[0]})"
            return f"{second_wins} ? {others[0]} : {a}"
        if name == "not":
            return f"!{a}" if dtype == np.bool_ else f"({self.type(dtype)})~{a}"
        return (self._on_floats if dtype.kind == "f" else self._on_integers)(name, dtype, a, *others[:1])

    def cast(self, value: Value, dtype: DType) -> str:
        if dtype == np.bool_:
            return f"{value.text} != 0"
        goes_through_integer = value.dtype.kind == "f" and dtype.kind != "f" and dtype != np.uint64
        return f"({self.type(dtype)})" + (f"to_integer({value.text})" if goes_through_integer else value.text)

    def from_index(self, text: str, dtype: DType) -> str:
        return f"({text}) != 0" if dtype == np.bool_ else f"({self.type(dtype)})({text})"

    def to_index(self, value: Value) -> str:
        return f"(index_t){value.text}"

    def load(self, argument: int, dtype: DType, index: str) -> str:
        return f"{self.argument(argument)}[{index}]"

    def store(self, argument: int, index: str, value: Value) -> str:
        return f"{self.argument(argument)}[{index}] = {value.text};"

    def _on_floats(self, name: str, dtype: DType, a: str, b: str = "") -> str | None:
        suffix = "f" if dtype == np.float32 else ""
        if operator := (_ARITHMETIC | {"div": "/"}).get(name):
            return f"{a} {operator} {b}"
        if name in _MATH:
            return f"{_MATH[name]}{suffix}({a}, {b})" if b else f"{_MATH[name]}{suffix}({a})"
        return {
            "neg": f"-{a}",
            "sign": f"{a} > 0 ? 1 : {a} < 0 ? -1 : {a}",
            "is_nan": f"isnan({a}) != 0",
            "is_inf": f"isinf({a}) != 0",
            "floor_mod": f"({self.type(dtype)})floor_mod_real({a}, {b})",
        }.get(name)

    def _on_integers(self, name: str, dtype: DType, a: str, b: str = "") -> str | None:
        type, word = self.type(dtype), "uint64_t" if dtype.itemsize == 8 else "uint32_t"  # only unsigned types wrap
        if name in _ARITHMETIC:
            return f"({type})(({word}){a} {_ARITHMETIC[name]} ({word}){b})"
        if name in _INTEGER_HELPERS:
            return f"({type}){name}_{'unsigned' if dtype.kind == 'u' else 'signed'}({a}, {b})"
        negated = f"({type})(0 - ({word}){a})"
        if dtype.kind == "u":
            return {"neg": negated, "abs": a, "sign": f"{a} > 0"}.get(name)
        return {"neg": negated, "abs": f"{a} < 0 ? {negated} : {a}", "sign": f"({a} > 0) - ({a} < 0)"}.get(name)
