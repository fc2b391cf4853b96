"""A layer of the source as its lowering sees it, and the table of lowerings."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from converter.ir import Builder, Tensor
from converter.lowering import OperatorTable

from .options import Options
from .schema import OPTION_BLOCKS
from .weights import Learned, Weights

# Options that steer training, the choice of a kernel, or the precision of NVIDIA's fork.
_IRRELEVANT = {
    *("loss_weight", "propagate_down", "lr_mult", "decay_mult", "moving_average_fraction", "stable_prod_grad"),
    *("engine", "force_nd_im2col", "debug_info", "cudnn_math_override", "phase"),
    *("forward_type", "backward_type", "forward_math", "backward_math"),
    *("cudnn_convolution_algo_seeker", "conv_algos_override", "loss_param", "accuracy_param"),
}


@dataclass(frozen=True)
class Operator:
    type: str
    name: str
    inputs: list[str]
    outputs: list[str]
    fields: Options
    weights: Weights
    overwritten: set[str] = field(default_factory=set)
    """The tops that a later layer changes in place."""

    @property
    def is_training(self) -> bool:
        """A layer's own `phase` overrides the net's."""
        return self.fields.choice("phase", ("TRAIN", "TEST"), "TEST") == "TRAIN"

    def options(self, block: str) -> Options:
        return self.fields.message(f"{block}_param")

    def blobs(self, b: Builder, *needed: Learned) -> list[Tensor]:
        return self.weights.take(b, self.name, needed)

    def stored_sizes(self) -> list[int]:
        """The sizes of its blobs in the caffemodel, which tell the forks' layers of one name apart."""
        return self.weights.stored_sizes(self.name)

    def unread_options(self) -> Iterable[str]:
        """Caffe ignores a block that belongs to another type of layer."""
        return {name for name in self.fields.unread() if name not in OPTION_BLOCKS and _matters(name)}


def _matters(option: str) -> bool:
    return option.rpartition(".")[2] not in _IRRELEVANT


def _describe(b: Builder, op: Operator, inputs: list[Tensor | None]) -> tuple[dict[str, object], list[Tensor | None]]:
    """The layer for a plugin file: its options, of which a repeated one is a list; its bottoms, then its blobs."""
    found = defaultdict(list)
    for name, value in op.fields.plain_values():
        if name not in ("name", "type", "bottom", "top") and "filler." not in name and _matters(name):
            found[name].append(value)
    options: dict[str, object] = {name: values if len(values) > 1 else values[0] for name, values in found.items()}
    return options, [*inputs, *op.weights.take_stored(b, op.name)]


LAYERS = OperatorTable[Operator](_describe)
