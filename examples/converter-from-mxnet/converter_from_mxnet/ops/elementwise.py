"""Arithmetic on each element. Operators named `_np...` follow NumPy: their comparisons give booleans."""

import math
from collections.abc import Callable
from functools import partial, reduce

import numpy as np

from converter.errors import UnsupportedError
from converter.ir import Builder, Tensor
from converter_from_mxnet.operator import TABLE, Operator

_SAME_NAME = "abs sign floor ceil trunc sqrt rsqrt exp expm1 log log1p sin cos tan sinh cosh tanh erf relu sigmoid"
_UNARY = {name: name for name in _SAME_NAME.split()}
_UNARY |= {f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")}
_UNARY |= {"negative": "neg", "absolute": "abs", "fix": "trunc", "round": "round_away"}
_UNARY_FORMULAS: dict[str, Callable[[Builder, Tensor], Tensor]] = {
    "square": lambda b, x: b.mul(x, x),
    "reciprocal": lambda b, x: b.div(1, x),
    "cbrt": lambda b, x: cube_root(b, x),
    "rcbrt": lambda b, x: b.div(1, cube_root(b, x)),
    "log2": lambda b, x: b.div(b.elementwise("log", x), math.log(2)),
    "log10": lambda b, x: b.div(b.elementwise("log", x), math.log(10)),
    "degrees": lambda b, x: b.mul(x, 180 / math.pi),
    "radians": lambda b, x: b.mul(x, math.pi / 180),
    "softsign": lambda b, x: b.div(x, b.add(b.elementwise("abs", x), 1)),
    "rint": lambda b, x: _round_halves_down(b, x),
    "logical_not": lambda b, x: b.elementwise("equal", x, 0),
}
# Each function of two operands, with what it is called in the names of operators.
_BINARY = {
    "add": ("add", "plus"),
    "sub": ("sub", "minus", "subtract"),
    "mul": ("mul", "multiply"),
    "div": ("div", "true_divide"),
    "mod": ("mod",),
    "pow": ("power",),
    "max": ("maximum",),
    "min": ("minimum",),
    "hypot": ("hypot",),
    "less": ("lesser", "less"),
    "less_equal": ("lesser_equal", "less_equal"),
    **{name: (name,) for name in ("equal", "not_equal", "greater", "greater_equal")},
    **{name: (f"logical_{name}",) for name in ("and", "or", "xor")},
}


def unary(name: str, b: Builder, op: Operator, x: Tensor) -> Tensor:
    return _typed(b, op, b.elementwise(_UNARY[name], x) if name in _UNARY else _UNARY_FORMULAS[name](b, x), x)


def binary(function: str, b: Builder, op: Operator, x: Tensor, y: Tensor) -> Tensor:
    if "true_divide" in op.type:
        x, y = (b.cast(operand, np.float32) if operand.dtype.kind != "f" else operand for operand in (x, y))
    if function == "mod":
        return b.where(b.elementwise("equal", y, 0), 0, b.elementwise("floor_mod", x, y))
    if function == "hypot":
        return b.elementwise("sqrt", b.add(b.mul(x, x), b.mul(y, y)))
    operands = [b.cast(x, bool), b.cast(y, bool)] if function in ("and", "or", "xor") else [x, y]
    return _typed(b, op, b.elementwise(function, *operands), x)


def with_scalar(function: str, b: Builder, op: Operator, x: Tensor, *, reverse: bool = False) -> Tensor:
    if not op.flag("is_int", True) and x.dtype.kind != "f":
        raise UnsupportedError(f"a float scalar beside {x.dtype} is not supported; cast the tensor first")
    scalar = b.tensor(op.number("scalar"), x.dtype)
    return binary(function, b, op, scalar, x) if reverse else binary(function, b, op, x, scalar)


def _register_families() -> None:
    for name in [*_UNARY, *_UNARY_FORMULAS]:
        TABLE.register(name, f"_npx_{name}" if name in ("relu", "sigmoid") else f"_npi_{name}")(partial(unary, name))
    for function, names in _BINARY.items():
        for name in names:
            old_name = name.title()  # until 2016
            TABLE.register(f"broadcast_{name}", f"_{name}", f"_{old_name}", f"_npi_{name}")(partial(binary, function))
            TABLE.register(f"_{name}_scalar", f"_{old_name}Scalar", f"_npi_{name}_scalar")(
                partial(with_scalar, function)
            )
            if function in ("sub", "div", "mod", "pow"):
                TABLE.register(f"_r{name}_scalar", f"_R{old_name}Scalar", f"_npi_r{name}_scalar")(
                    partial(with_scalar, function, reverse=True)
                )
    for function in ("add", "sub", "mul", "div"):
        TABLE.register(f"elemwise_{function}")(partial(binary, function))


_register_families()


@TABLE.register("add_n", "ElementWiseSum")
def add_all(b: Builder, op: Operator, *terms: Tensor) -> Tensor:
    return reduce(b.add, terms)


@TABLE.register("clip", "_npi_clip")
def clip(b: Builder, op: Operator, x: Tensor) -> Tensor:
    return b.clip(x, op.number("a_min"), op.number("a_max"))


@TABLE.register("hard_sigmoid")
def hard_sigmoid(b: Builder, op: Operator, x: Tensor) -> Tensor:
    return b.elementwise("hard_sigmoid", x, op.number("alpha", 0.2), op.number("beta", 0.5))


@TABLE.register("smooth_l1")
def smooth_l1(b: Builder, op: Operator, x: Tensor) -> Tensor:
    steepness, size = op.number("scalar", 1) ** 2, b.elementwise("abs", x)
    is_far = b.elementwise("greater", size, 1 / steepness)
    return b.where(is_far, b.sub(size, 0.5 / steepness), b.mul(b.mul(x, x), 0.5 * steepness))


@TABLE.register("_contrib_div_sqrt_dim")
def divide_by_root_of_width(b: Builder, op: Operator, x: Tensor) -> Tensor:
    return b.div(x, b.elementwise("sqrt", b.tensor(x.shape[-1], x.dtype)))


@TABLE.register("Cast", "cast")
def cast(b: Builder, op: Operator, x: Tensor) -> Tensor:
    return b.cast(x, op.text("dtype"))


@TABLE.register("where", "_npi_where")
def where(b: Builder, op: Operator, condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """A vector of conditions picks rows, except in NumPy's version."""
    condition = b.align(condition, x.rank, 0) if op.type == "where" else condition
    return b.where(b.cast(condition, bool), x, y)


def cube_root(b: Builder, x: Tensor) -> Tensor:
    return b.mul(b.elementwise("sign", x), b.elementwise("pow", b.elementwise("abs", x), 1 / 3))


def _round_halves_down(b: Builder, x: Tensor) -> Tensor:
    below = b.elementwise("floor", x)
    return b.where(b.elementwise("greater", b.sub(x, below), 0.5), b.add(below, 1), below)


def _typed(b: Builder, op: Operator, result: Tensor, operand: Tensor) -> Tensor:
    return result if op.type.startswith("_np") else b.cast(result, operand.dtype)
