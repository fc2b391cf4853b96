"""What Caffe makes of a definition as a whole: which layers run, and which blobs enter."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias, TypeVar

from converter.errors import InvalidModelError, UnsupportedError, explained
from converter.ir import Dim

from .files import Files
from .given_weights import GivenBlobs
from .options import Options
from .table import LAYERS, Operator
from .upgrade import current_layers
from .weights import Weights
from .wiring import find_outputs

T = TypeVar("T")
Input: TypeAlias = tuple[str, Sequence[Dim | None] | None]
"""A name, and the shape if the net gives one, with None for a dynamic size."""

DATA_SOURCES = {"AnnotatedData", "Data", "HDF5Data", "ImageData", "ImageSegData", "MemoryData", "WindowData"}
PYTHON_PROPOSAL = "Python(ProposalLayer)"
"""The type under which Faster R-CNN's Python layer is lowered."""
_IRRELEVANT = (
    *("name", "force_backward", "debug_info", "engine", "mem_param"),
    *("default_forward_type", "default_backward_type", "default_forward_math", "default_backward_math"),
    *("default_cudnn_math_override", "default_conv_algos_override", "reduce_buckets", "global_grad_scale"),
    "global_grad_scale_adaptive",
)


class Net(NamedTuple):
    inputs: list[Input]
    fed: list[Input]
    """The tops of data layers."""
    operators: list[Operator]
    outputs: list[str]
    weights: Weights


def build_net(definition: Options, files: Files, given: GivenBlobs) -> Net:
    layers = _chosen_layers(definition, is_saved=files.prototxt is None)
    inputs = _declared_inputs(definition)
    definition.ignore(*_IRRELEVANT)
    if unread := list(definition.unread()):
        raise UnsupportedError(f"options that could change the answer are not supported: {', '.join(unread)}")

    weights = Weights(files, {layer.text("name", ""): _shared_names(layer) for layer in reversed(layers)}, given)
    operators: list[Operator] = []
    fed: list[Input] = []
    for layer in layers:
        name = layer.text("name", "")
        with explained(f"layer {name!r}"):
            op = Operator(_type(layer), name, layer.texts("bottom"), layer.texts("top"), layer, weights)
            if op.type == "Input":
                inputs += _tops_with_shapes(op)
            elif _is_data_source(op):
                fed += _tops_with_shapes(op)
            else:
                operators.append(op)
    outputs = find_outputs([name for name, _ in inputs], [name for name, _ in fed], operators)
    return Net(inputs, fed, operators, outputs, weights)


def _type(layer: Options) -> str:
    kind = layer.text("type")
    if kind != "Python" or LAYERS.is_custom(kind):
        return kind
    python = layer.message("python_param")
    name = python.text("module", "").rpartition(".")[2], python.text("layer", "")
    return PYTHON_PROPOSAL if name == ("proposal_layer", "ProposalLayer") else kind


def _is_data_source(op: Operator) -> bool:
    """Each fork has data layers of its own, and many nets load their data in a Python layer."""
    if op.type in DATA_SOURCES:
        return True
    return not op.inputs and op.type not in LAYERS and (op.type == "Python" or "data" in op.type.lower())


def shapes_in(options: Options, name: str) -> list[list[int]]:
    return [shape.integers("dim") for shape in options.messages(name)]


def per_top(op: Operator, values: list[T]) -> list[T]:
    """An option that is given once for all tops, or once for each."""
    if len(values) not in (1, len(op.outputs)):
        raise InvalidModelError(f"an option is given {len(values)} times for {len(op.outputs)} tops")
    return values * len(op.outputs) if len(values) == 1 else values


def _declared_inputs(definition: Options) -> list[Input]:
    names, dims = definition.texts("input"), definition.integers("input_dim")
    rank = 5 if len(dims) == 5 * len(names) else 4  # C3D 1.0 has five axes
    shapes = shapes_in(definition, "input_shape") or [dims[at : at + rank] for at in range(0, len(dims), rank)]
    if shapes and (len(shapes) != len(names) or len(dims) % rank):
        raise InvalidModelError("each `input` needs one `input_shape`, or four `input_dim`")
    return [(name, _input_shape(shapes[index]) if shapes else None) for index, name in enumerate(names)]


def _input_shape(sizes: list[int]) -> list[int | None]:
    return [size if size > 0 else None for size in sizes]


def _tops_with_shapes(op: Operator) -> list[Input]:
    if op.type == "MemoryData":
        shape = [op.options("memory_data").integer(name) for name in ("batch_size", "channels", "height", "width")]
        return list(zip(op.outputs, [shape, shape[:1]]))
    if shapes := shapes_in(op.options("input"), "shape"):
        return list(zip(op.outputs, map(_input_shape, per_top(op, shapes))))
    return [(top, None) for top in op.outputs]


def _chosen_layers(definition: Options, *, is_saved: bool) -> list[Options]:
    """Those of the TEST phase. A caffemodel holds only layers that Caffe has chosen already."""
    layers = current_layers(definition)
    if is_saved:
        for layer in layers:
            _leave_training(layer)
    else:
        stages = set(definition.message("state").texts("stage"))
        layers = [layer for layer in layers if _runs_in_test(layer, stages)]
    if not layers:
        raise InvalidModelError("the net has no layers for the TEST phase")
    definition.ignore("layer", "layers", "state")
    return layers


def _leave_training(layer: Options) -> None:
    """A solver's snapshot holds the layers as they were set up for training."""
    if layer.choice("phase", ("TRAIN", "TEST"), "TEST") == "TRAIN":
        layer.message("batch_norm_param").ignore("use_global_stats")
    layer.ignore("phase", "include", "exclude")


def _runs_in_test(layer: Options, stages: set[str]) -> bool:
    def matches(rule: Options) -> bool:
        return (
            rule.choice("phase", ("TRAIN", "TEST"), "TEST") == "TEST"
            and rule.integer("min_level", 0) <= 0 <= rule.integer("max_level", 0)
            and stages.issuperset(rule.texts("stage"))
            and stages.isdisjoint(rule.texts("not_stage"))
        )

    include, exclude = layer.messages("include"), layer.messages("exclude")
    layer.ignore("include", "exclude")
    return any(map(matches, include)) if include else not any(map(matches, exclude))


def _shared_names(layer: Options) -> list[str]:
    names = [param.text("name", "") for param in layer.messages("param")]
    layer.ignore("param")
    return names
