"""What several rules ask of their operands."""

from converter.ir import Array, Builder, Tensor


def are_constant(*tensors: Tensor) -> bool:
    return all(tensor.value is not None for tensor in tensors)


def value_of(constant: Tensor) -> Array:
    assert constant.value is not None
    return constant.value


def biased(b: Builder, y: Tensor, *bias: Tensor) -> Tensor:
    """The addition later joins the kernel's epilogue."""
    return b.add(y, bias[0]) if bias else y
