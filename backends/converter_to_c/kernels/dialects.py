"""How the kernels spell scalars and vectors."""

from collections.abc import Sequence

import numpy as np

from converter.codegen import CDialect, Value
from converter.errors import UnsupportedError
from converter.ir import Array, DType

_OPERATORS = {"add": "+", "sub": "-", "mul": "*", "div": "/"}
_CALLED = {"min", "max", "abs", "sqrt", "exp", "tanh", "sigmoid", "elu", "leaky_relu", "hard_swish", "gelu"}
_CALLED |= {"round", "silu"}
_DECOMPOSED = {"relu", "clip", "rsqrt", "hard_sigmoid", "gelu_tanh"}
VECTOR_FUNCTIONS = frozenset({*_OPERATORS, *_CALLED, *_DECOMPOSED, "neg"})


class ScalarDialect(CDialect):
    """Gives the arguments names, and adds float16 through half.h."""

    def __init__(self) -> None:
        self.argument_names: list[str] = []

    def argument(self, number: int) -> str:
        return self.argument_names[number]

    def type(self, dtype: DType) -> str:
        return "float" if dtype == np.float16 else super().type(dtype)

    def stored_type(self, dtype: DType) -> str:
        """A complex number is named by the type of its parts."""
        return "uint16_t" if dtype == np.float16 else self.type(np.empty(0, dtype).real.dtype)

    def literal(self, value: Array) -> str:
        return super().literal(value.astype(np.float32) if value.dtype == np.float16 else value)

    def cast(self, value: Value, dtype: DType) -> str:
        return f"from_half(to_half({value.text}))" if dtype == np.float16 else super().cast(value, dtype)

    def load(self, argument: int, dtype: DType, index: str) -> str:
        if dtype.kind == "c":
            raise UnsupportedError("the C runtime does not move complex numbers", hint="try --to numpy")
        text = super().load(argument, dtype, index)
        return f"from_half({text})" if dtype == np.float16 else text

    def store(self, argument: int, index: str, value: Value) -> str:
        stored = value._replace(text=f"to_half({value.text})") if value.dtype == np.float16 else value
        return super().store(argument, index, stored)


DIALECT = ScalarDialect()
"""For types, literals and indices outside of a kernel."""


class VectorDialect(ScalarDialect):
    """Every value is a vector of floats."""

    def literal(self, value: Array) -> str:
        return f"splat({super().literal(value)})"

    def declare(self, name: str, dtype: DType | None, text: str, *, mutable: bool) -> str:
        return f"{'' if mutable else 'const '}{'index_t' if dtype is None else 'vec'} {name} = {text};"

    def from_index(self, text: str, dtype: DType) -> str:
        return f"splat({super().from_index(text, dtype)})"

    def function(self, name: str, operands: Sequence[Value]) -> str | None:
        texts, last = [operand.text for operand in operands], operands[-1].constant
        if name in _OPERATORS:
            return f" {_OPERATORS[name]} ".join(texts)
        if name in ("min", "max") and last is not None and not np.isnan(last):
            return f"{'at_most' if name == 'min' else 'at_least'}({', '.join(texts)})"
        if name in _CALLED:
            return f"vec_{name}({', '.join(texts)})"
        return f"-{texts[0]}" if name == "neg" else None
