"""One call of a layer, as the function that lowers it sees it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from converter.errors import InvalidModelError, UnsupportedError
from converter.ir import Array, Builder, DType, Tensor
from converter.lowering import TrackedOptions
from converter_from_keras.architecture import Layer, expect

_HARMLESS = re.compile(
    r".*(initializer|regularizer|constraint)|name|trainable|dtype|seed|autocast|(recurrent_)?dropout|momentum"
    r"|batch_input_shape|input_shape|input_dim|input_length|implementation|unroll|unit_forget_bias|use_cudnn"
    r"|lora_rank|lora_alpha|synchronized|use_bias|rng_type"
)
_COMPUTED_AS = {"float64": np.float64} | dict.fromkeys(
    ["float32", "float16", "bfloat16", "mixed_float16", "mixed_bfloat16", "int32", "int64", "uint8", "bool"], np.float32
)


class Named(NamedTuple):
    """Stands for a tensor among the arguments of a call."""

    name: str


class Masked(NamedTuple):
    """A result with its mask, which is false at the steps of a sequence that are only padding."""

    tensor: Tensor
    mask: Tensor | None


class Options(TrackedOptions[Any]):
    """A layer's config. Null counts as absent."""

    def __init__(self, layer: Layer) -> None:
        super().__init__(layer.config, lambda name, value: value is None or bool(_HARMLESS.fullmatch(name)))

    def value(self, name: str, default: Any = None) -> Any:
        """Without a default, the option must be there."""
        found = self.get(name, None)
        if found is None and default is None:
            raise InvalidModelError(f"the option {name} is missing")
        return default if found is None else found

    def flag(self, name: str, default: bool = False) -> bool:
        return bool(self.value(name, default))

    def number(self, name: str, default: float | None = None) -> float:
        found = self.value(name, default)
        if isinstance(found, np.ndarray) and found.size == 1:
            found = found.item()
        return float(found) if isinstance(found, int) else expect(found, float, f"the option {name}")

    def integer(self, name: str, default: int | None = None) -> int:
        return self.integers(name, 1, default)[0]

    def integers(self, name: str, count: int | None = None, default: Any = None) -> tuple[int, ...]:
        """One number stands for `count` of them."""
        found = self.value(name, default)
        numbers = found if isinstance(found, list | tuple) else [found] * (count or 1)
        numbers = [int(number) if isinstance(number, float) and number.is_integer() else number for number in numbers]
        if count not in (None, len(numbers)) or not all(isinstance(number, int) for number in numbers):
            raise InvalidModelError(f"the option {name} is {found!r:.60}, and should hold {count or 'only'} integers")
        return tuple(numbers)

    def choice(self, name: str, *choices: str) -> str:
        """The first is the default."""
        found = str(self.value(name, choices[0])).lower()
        if found not in choices:
            raise UnsupportedError(
                f"the {name} {found!r:.60} is not supported", hint=f"these are: {', '.join(choices)}"
            )
        return found

    def channel_axis(self) -> int:
        return -1 if self.choice("data_format", "channels_last", "channels_first") == "channels_last" else 1

    def check_all_read(self) -> None:
        if unread := self.unread():
            raise UnsupportedError(f"options that could change the answer are not supported: {', '.join(unread)}")


@dataclass(eq=False)
class Call:
    layer: Layer
    name: str
    """With those of the models around it, as in "trunk/conv2d"."""
    arguments: list[Any]
    keywords: dict[str, Any]
    outputs: list[str | None]
    known_masks: dict[str, Tensor]
    """By the names of their tensors. All calls of a model share it."""
    is_training: bool = False
    """Whether the model passes training=True even when it predicts."""
    masks: Sequence[Tensor | None] = ()
    """While the call is lowered: those of the tensors in its first argument, and then those of the others."""
    options: Options = field(init=False)

    def __post_init__(self) -> None:
        self.options = Options(self.layer)

    @property
    def type(self) -> str:
        return self.layer.type

    @property
    def inputs(self) -> list[str]:
        return [leaf.name for leaf in leaves([self.arguments, self.keywords]) if isinstance(leaf, Named)]

    @property
    def mask(self) -> Tensor | None:
        return self.masks[0] if self.masks else None

    @property
    def dtype(self) -> DType:
        """In which it computes. Keras's 16-bit policies are computed in float32."""
        if self.layer.policy not in _COMPUTED_AS:
            raise UnsupportedError(f"the dtype policy {self.layer.policy!r} is not supported", hint="save it in floats")
        return np.dtype(_COMPUTED_AS[self.layer.policy])

    def unread_options(self) -> Iterable[str]:
        return self.options.unread()

    def array(self, name: str, rank: int | None = None, *, of: Layer | None = None) -> Array:
        """A weight of the layer, or `of` one of its children."""
        array = (of or self.layer).weights[name]
        if rank not in (None, array.ndim):
            raise InvalidModelError(f"its {name} has the shape {list(array.shape)}, and should have {rank} axes")
        with np.errstate(all="ignore"):
            return array.astype(self.dtype, copy=False)

    def constant(self, b: Builder, name: str, array: Array) -> Tensor:
        return b.constant(array, f"{self.name}/{name}")

    def weights(self, b: Builder, *names: str, of: Layer | None = None) -> list[Tensor]:
        """Those of `names` that the layer has."""
        present = (name for name in names if name in (of or self.layer).weights)
        return [self.constant(b, name, self.array(name, of=of)) for name in present]

    def refuse_training(self) -> None:
        if self.is_training:
            raise UnsupportedError(
                "it is called with training=True, so that its answer is random or depends on the batch",
                hint="build the model without that argument",
            )


def leaves(tree: Any) -> Iterator[Any]:
    """In Keras's order, which takes a dictionary by its sorted keys."""
    if isinstance(tree, dict):
        yield from leaves([tree[key] for key in sorted(tree)])
    elif isinstance(tree, slice):
        yield from leaves([tree.start, tree.stop, tree.step])
    elif isinstance(tree, list):
        for item in tree:
            yield from leaves(item)
    else:
        yield tree


def map_leaves(function: Callable[[Any], Any], tree: Any) -> Any:
    if isinstance(tree, dict):
        return {key: map_leaves(function, item) for key, item in tree.items()}
    if isinstance(tree, slice):
        return slice(*map_leaves(function, [tree.start, tree.stop, tree.step]))
    return [map_leaves(function, item) for item in tree] if isinstance(tree, list) else function(tree)
