"""The kernels of model.c, as static functions. Layers that compute alike share one."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from converter.errors import UnsupportedError
from converter.ir import Symbol, layers
from converter.kernels import CDialect, Compute, Operand, Writer, generic_kernel, has_kernel, head_of
from converter_to_c.routines import write_routine

DIALECT = CDialect()


class Call(NamedTuple):
    function: str
    kind: str
    operands: list[Operand]
    sizes: list[Symbol]
    can_fail: bool


class Functions:
    def __init__(self) -> None:
        self._names: dict[str, str] = {}
        self._counts: Counter[str] = Counter()

    def add(self, step: Compute) -> Call:
        head, k = head_of(step)[0], Writer(DIALECT)
        _refuse_halves(step)
        if has_kernel(step.layer):
            kernel = generic_kernel(step)
            with k.loops(kernel.grid) as at:
                kernel.write(k, tuple(at))
        else:
            write_routine(k, step)
        parameters = [f"{'const ' * (i not in k.written)}{_element(x)} *a{i}" for i, x in enumerate(k.arguments)]
        parameters += [f"index_t d{i}" for i in range(len(k.sizes))] + ["int *status"] * k.can_fail
        body = "".join(f"    {line}\n" for line in k.lines)
        text = f"static {'index_t' if head.defines else 'void'} @({', '.join(parameters) or 'void'}) {{\n{body}}}\n"
        kind = head.function if isinstance(head, layers.Elementwise) else type(head).__name__.lower()
        if text not in self._names:
            self._counts[kind] += 1
            self._names[text] = f"{kind}_{self._counts[kind]}"
        return Call(self._names[text], kind, k.arguments, k.sizes, k.can_fail)

    def text(self) -> str:
        return "\n".join(text.replace("@", name, 1) for text, name in self._names.items())


def _element(operand: Operand) -> str:
    return "void" if operand.dtype.kind == "c" or operand.dtype == np.float16 else DIALECT.type(operand.dtype)


def _refuse_halves(step: Compute) -> None:
    if any(_element(x) == "void" for x in step.inputs + step.outputs) and not isinstance(step.layer, layers.Bitcast):
        raise UnsupportedError("the C runtime does not compute in float16 or complex numbers; try --to numpy")
