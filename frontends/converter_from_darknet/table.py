"""A layer of the source as its lowering sees it, and the table of lowerings."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from converter.errors import InvalidModelError
from converter.ir import Builder, Dim, Shape, Tensor
from converter.lowering import OperatorTable

from .cfg import Section
from .weights import Weights

# Darknet passes over the keys that it does not know. These it does know, and unless they are 0 they change the answer.
_MEANINGFUL = {
    "convolutional": {"binary", "xnor", "sway", "rotate", "stretch", "stretch_sway", "coordconv"},
    "maxpool": {"maxpool_zero_nonmax"},
    "reorg3d": {"reverse"},
    "softmax": {"spatial", "tree"},
    "region": {"tree", "background"},
}
_MEANINGFUL_ANYWHERE = {"dontload", "dontloadscales", "numload"}


@dataclass
class Shared:
    """What the layers of one net have in common."""

    weights: Weights
    image_size: Shape = ()
    """The height and the width of the net's input."""


@dataclass(frozen=True)
class Operator:
    index: int
    name: str
    inputs: list[str]
    section: Section
    net: Shared

    @property
    def type(self) -> str:
        return self.section.type

    @property
    def outputs(self) -> list[str]:
        return [self.name]

    def take(self, b: Builder, name: str, shape: Sequence[Dim]) -> Tensor:
        """The layer's next array in the weights file."""
        return self.net.weights.take(b, self.index, name, shape)

    def unread_options(self) -> Iterable[str]:
        options, meaningful = self.section.options, _MEANINGFUL.get(self.type, set()) | _MEANINGFUL_ANYWHERE
        return [key for key in options.unread() if key in meaningful and options.values[key].partition("#")[0] != "0"]


def earlier_layer(index: int, number: int) -> int:
    """A negative `number` counts back from the layer `index`."""
    found = index + number if number < 0 else number
    if not 0 <= found < index:
        raise InvalidModelError(f"refers to layer {found}, which does not come before it", hint="correct the number")
    return found


def as_image(b: Builder, x: Tensor) -> Tensor:
    """To the next layer, the result of a connected layer, a softmax or an average is an image of one cell."""
    b.check.that(x.rank in (2, 4), f"needs an image [batch, channels, height, width], but got {list(x.shape)}")
    return b.unsqueeze(x, range(x.rank, 4))


def _describe(b: Builder, op: Operator, inputs: list[Tensor | None]) -> tuple[dict[str, object], list[Tensor | None]]:
    """The layer for a plugin file. The user says with `weights=COUNT` how many of the file's numbers are its own."""
    options, count = op.section.plain_values(), op.section.integer("weights", 0, least=0)
    options.pop("weights", None)
    return options, [*inputs, op.take(b, "weights", [count])] if count else inputs


SECTIONS = OperatorTable[Operator](_describe)
