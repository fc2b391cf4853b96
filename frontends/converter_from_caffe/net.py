"""What Caffe makes of a definition as a whole: which layers run, and which blobs enter, leave and share memory."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple, TypeVar

from converter.errors import InvalidModelError, UnsupportedError, explained

from .files import Files
from .options import Options
from .table import Operator
from .upgrade import current_layers
from .weights import Weights

T = TypeVar("T")

DATA_SOURCES = {"AnnotatedData", "Data", "HDF5Data", "ImageData", "ImageSegData", "MemoryData", "WindowData"}
SHARED_MEMORY = "(shared memory)"
"""The type of a step that gives a blob the values which another blob, of the same memory, has been given in place."""
_SCORERS = ("Accuracy", "Loss", "DetectionEvaluate")
_VIEWS = {"Flatten", "Reshape", "Split"}
_VIEWS_IF_SINGLE = {"Concat", "Slice"}
_IRRELEVANT = ("name", "force_backward", "debug_info", "engine", "mem_param")


class Net(NamedTuple):
    inputs: list[tuple[str, list[int] | None]]
    fed: dict[str, list[int] | None]
    """The tops of data layers, which are inputs only if an output needs them."""
    operators: list[Operator]
    outputs: list[str]


def build_net(definition: Options, files: Files) -> Net:
    layers = current_layers(definition)
    inputs = _declared_inputs(definition)
    if files.prototxt is None:  # Caffe saves only the layers that it has chosen
        for layer in layers:
            _leave_training(layer)
    else:
        stages = set(definition.message("state").texts("stage"))
        layers = [layer for layer in layers if _runs_in_test(layer, stages)]
    definition.ignore("state", *_IRRELEVANT)
    if unread := [name for name in definition.unread() if "." not in name and not name.startswith("default_")]:
        raise UnsupportedError(f"options that could change the answer are not supported: {', '.join(unread)}")
    if not layers:
        raise InvalidModelError("the net has no layers for the TEST phase")

    weights = Weights(files, {layer.text("name", ""): _shared_names(layer) for layer in reversed(layers)})
    operators = [_operator(layer, weights) for layer in layers]
    fed: dict[str, list[int] | None] = {}
    for op in operators:
        with explained(f"{op.type} {op.name!r}"):
            if op.type == "Input":
                shapes = shapes_in(op.options("input"), "shape")
                inputs += zip(op.outputs, per_top(op, shapes)) if shapes else ((top, None) for top in op.outputs)
            elif op.type in DATA_SOURCES:
                fed.update(zip(op.outputs, _fed_shapes(op)))
    operators = [op for op in operators if op.type != "Input" and op.type not in DATA_SOURCES]
    outputs = _outputs([name for name, _ in inputs], list(fed), operators)
    return Net(inputs, fed, list(_with_shared_memory(operators)), outputs)


def shapes_in(options: Options, name: str) -> list[list[int]]:
    return [shape.integers("dim") for shape in options.messages(name)]


def per_top(op: Operator, values: list[T]) -> list[T]:
    """An option that is given once for all tops, or once for each."""
    if len(values) not in (1, len(op.outputs)):
        raise InvalidModelError(f"an option is given {len(values)} times for {len(op.outputs)} tops")
    return values * len(op.outputs) if len(values) == 1 else values


def _declared_inputs(definition: Options) -> list[tuple[str, list[int] | None]]:
    names, dims = definition.texts("input"), definition.integers("input_dim")
    shapes = shapes_in(definition, "input_shape") or [dims[start : start + 4] for start in range(0, len(dims), 4)]
    if shapes and (len(shapes) != len(names) or len(dims) % 4):
        raise InvalidModelError("each `input` needs one `input_shape`, or four `input_dim`")
    return [(name, shapes[index] if shapes else None) for index, name in enumerate(names)]


def _fed_shapes(op: Operator) -> list[list[int] | None]:
    if op.type != "MemoryData":
        return [None] * len(op.outputs)
    shape = [op.options("memory_data").integer(name) for name in ("batch_size", "channels", "height", "width")]
    return [shape, shape[:1]]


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


def _operator(layer: Options, weights: Weights) -> Operator:
    name = layer.text("name", "")
    with explained(f"layer {name!r}"):
        return Operator(layer.text("type"), name, layer.texts("bottom"), layer.texts("top"), layer, weights)


def _outputs(inputs: list[str], fed: list[str], operators: list[Operator]) -> list[str]:
    """The blobs that nothing reads, in Caffe's order. A net that feeds itself gives its predictions, not its scores."""
    written, unread = {*inputs, *fed}, set(inputs)
    predictions = set()
    for op in operators:
        if missing := [name for name in op.inputs if name not in written]:
            raise InvalidModelError(f"layer {op.name!r} reads {missing[0]!r}, which no layer before it writes")
        if again := [name for name in op.outputs if name in written and name not in op.inputs]:
            raise InvalidModelError(f"layer {op.name!r} writes {again[0]!r}, which exists already; rename one")
        written.update(op.outputs)
        unread.difference_update(op.inputs)
        if fed and any(word in op.type for word in _SCORERS):
            predictions.update(op.inputs[:1])
        else:
            unread.update(op.outputs)
    return sorted(unread | predictions)


def _with_shared_memory(operators: list[Operator]) -> Iterator[Operator]:
    """Some tops are their bottom's memory, so a layer in place on one blob changes the others too."""
    sharing: dict[str, list[str]] = {}
    writers = {top: op for op in reversed(operators) for top in op.outputs}
    for op in operators:
        yield op
        if len(op.inputs) == 1 and (op.type in _VIEWS or (op.type in _VIEWS_IF_SINGLE and len(op.outputs) == 1)):
            group = sharing.setdefault(op.inputs[0], [op.inputs[0]])
            group += [top for top in op.outputs if top not in sharing]
            sharing.update(dict.fromkeys(op.outputs, group))
        elif op.outputs and op.outputs[:1] == op.inputs[:1]:
            top = op.outputs[0]
            for other in sharing.get(top, [top]):
                if other in writers and op.type != "Dropout":
                    writers[other].overwritten.add(other)
                if other != top:
                    yield replace(op, type=SHARED_MEMORY, inputs=[top, other], outputs=[other], fields=Options())
