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
_UNARY |= {"negative": "neg", "fix": "trunc", "round": "round_away"}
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
_NUMPY_NAMES = {"abs": ["_npi_abs", "_npi_absolute"], "relu": ["_npx_relu"], "sigmoid": ["_npx_sigmoid"]}
_NUMPY_NAMES |= {name: [] for name in ("erf", "rcbrt", "round", "rsqrt", "softsign")}
# Each function of two operands, with its name in broadcast_NAME, in _NAME and _NAME_scalar, and in _npi_NAME.
_BINARY = {
    "add": ("add", "plus", "add"),
    "sub": ("sub", "minus", "subtract"),
    "mul": ("mul", "mul", "multiply"),
    "div": ("div", "div", "true_divide"),
    "less": ("lesser", "lesser", "less"),
    "less_equal": ("lesser_equal", "lesser_equal", "less_equal"),
    **{name[:3]: (name, name, name) for name in ("power", "maximum", "minimum", "mod")},
    **{name: (name, name, name) for name in ("hypot", "equal", "not_equal", "greater", "greater_equal")},
    **{name: (f"logical_{name}",) * 3 for name in ("and", "or", "xor")},
}
_NAMED_IN_CAPITALS = ("plus", "minus", "mul", "div", "power", "maximum", "minimum")  # in files of 2016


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
        raise UnsupportedError(f"a float scalar beside {x.dtype} is not supported", hint="cast the tensor first")
    scalar = b.tensor(op.number("scalar"), x.dtype)
    return binary(function, b, op, scalar, x) if reverse else binary(function, b, op, x, scalar)


def _register_families() -> None:
    for name in [*_UNARY, *_UNARY_FORMULAS]:
        TABLE.register(name, *_NUMPY_NAMES.get(name, [f"_npi_{name}"]))(partial(unary, name))
    for function, (broadcast, plain, numpy) in _BINARY.items():
        TABLE.register(f"broadcast_{broadcast}", f"_{plain}", f"_npi_{numpy}")(partial(binary, function))
        forward, backward = partial(with_scalar, function), partial(with_scalar, function, reverse=True)
        TABLE.register(f"_{plain}_scalar", f"_npi_{numpy}_scalar")(forward)
        if function in ("sub", "div", "mod", "pow"):
            TABLE.register(f"_r{plain}_scalar", f"_npi_r{numpy}_scalar")(backward)
        if plain in _NAMED_IN_CAPITALS:
            TABLE.register(f"_{plain.title()}")(partial(binary, function))
            TABLE.register(f"_{plain.title()}Scalar")(forward)
        if function in ("add", "sub", "mul", "div"):
            TABLE.register(f"elemwise_{function}")(partial(binary, function))
    for old, new in [
        ("_RMinusScalar", "_rminus_scalar"),
        ("_RDivScalar", "_rdiv_scalar"),
        ("_RPowerScalar", "_rpower_scalar"),
        ("broadcast_plus", "broadcast_add"),
        ("broadcast_minus", "broadcast_sub"),
    ]:
        TABLE.register(old)(TABLE.lowerings[new])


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
