"""Turns a tree of models into one list of calls, whose tensors have names."""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

from converter.errors import InvalidModelError, explained
from converter.ir import Tensor
from converter.lowering import check_count
from converter_from_keras.architecture import Layer, Member, Reference, expect
from converter_from_keras.calls import Call, Named, leaves, map_leaves

RESULTS = "ModelResults"
"""The type of the call that gives a nested model's results their names in the model around it."""


class Input(NamedTuple):
    name: str
    dtype: Any
    shape: Any


class _Arguments(NamedTuple):
    positional: list[Any]
    keywords: dict[str, Any]


class Topology(NamedTuple):
    """One model, with references to its own layers."""

    inputs: dict[Reference, Input]
    calls: dict[tuple[str, int], tuple[Layer, _Arguments]]
    """By the layer's name and the number of its call, in an order in which they can run."""
    outputs: list[Reference]

    def output_names(self) -> list[str]:
        """That of the layer; where one recurs, NAME:1, NAME:2 and so on."""
        seen: Counter[str] = Counter()
        names = []
        for output in self.outputs:
            names.append(f"{output.layer}:{seen[output.layer]}" if seen[output.layer] else output.layer)
            seen[output.layer] += 1
        return names


class Wiring:
    def __init__(self) -> None:
        self.calls: list[Call] = []
        self.masks: dict[str, Tensor] = {}
        self._taken: set[str] = set()
        self._numbers: dict[str, Iterator[int]] = defaultdict(lambda: itertools.count(1))

    def new_name(self, wish: str) -> str:
        name = wish
        while name in self._taken:
            name = f"{wish}:{next(self._numbers[wish])}"
        self._taken.add(name)
        return name

    def add_outermost(self, topology: Topology) -> tuple[dict[str, Input], dict[str, str]]:
        """Gives the model's inputs, and the tensor of each output."""
        names = {reference: self.new_name(given.name) for reference, given in topology.inputs.items()}
        inputs = {names[reference]: given for reference, given in topology.inputs.items()}
        outputs = dict(zip(topology.output_names(), topology.outputs))
        for name, reference in outputs.items():  # first, so that no other tensor takes an output's name
            if reference not in names:
                names[reference] = self.new_name(name)
        self._taken.update(outputs)
        self._add_calls(topology, names, "", is_training=False)
        return inputs, {name: names[reference] for name, reference in outputs.items()}

    def add_call(
        self, layer: Layer, name: str, arguments: _Arguments, outputs: list[str | None], training: bool
    ) -> None:
        """A model is replaced by the calls of its layers."""
        check_count(len(self.calls))
        positional, keywords = arguments.positional, dict(arguments.keywords)
        training = keywords.pop("training", None) is True or training
        if layer.is_model:
            with explained(f"{layer.type} {name!r}"):
                topology = read_topology(layer)
                given = [
                    leaf.name for leaf in leaves(positional[:1] or keywords.get("inputs")) if isinstance(leaf, Named)
                ]
                if len(given) != len(topology.inputs):
                    raise InvalidModelError(f"it takes {len(topology.inputs)} tensors, and is given {len(given)}")
            if any(isinstance(leaf, Named) for leaf in leaves(keywords.get("mask"))):
                masked: list[str | None] = [self.new_name(f"{name}/input") for _ in given]
                self._add_identity(layer, name, given, {"mask": keywords["mask"]}, masked)
                given = list(map(str, masked))
            names = dict(zip(topology.inputs, given))
            self._add_calls(topology, names, f"{name}/", is_training=training)
            self._add_identity(layer, name, [names[output] for output in topology.outputs], {}, outputs)
        else:
            self.calls.append(Call(layer, name, positional, keywords, outputs, self.masks, training))

    def add_lone_call(self, layer: Layer, name: str, inputs: list[str], training: bool) -> str:
        """For a layer with one result that another layer calls."""
        tensors = [Named(given) for given in inputs]
        result = self.new_name(name)
        self.add_call(layer, name, _Arguments([tensors if len(tensors) > 1 else tensors[0]], {}), [result], training)
        return result

    def _add_identity(
        self, model: Layer, name: str, inputs: list[str], keywords: dict[str, Any], outputs: list[str | None]
    ) -> None:
        layer = Layer(RESULTS, model.name, {}, model.release)
        self.calls.append(Call(layer, name, [list(map(Named, inputs))], keywords, outputs, self.masks))

    def _add_calls(self, topology: Topology, names: dict[Reference, str], prefix: str, *, is_training: bool) -> None:
        used = defaultdict(set)
        trees = [[list(arguments) for _, arguments in topology.calls.values()], topology.outputs]
        for reference in _references(trees):
            used[reference[:2]].add(reference.result)
        for (name, number), (layer, arguments) in topology.calls.items():
            results = used[name, number] or {0}
            for reference in (Reference(name, number, result) for result in sorted(results)):
                if reference not in names:
                    names[reference] = self.new_name(prefix + name)
            outputs = [names.get(Reference(name, number, result)) for result in range(max(results) + 1)]
            named = map_leaves(lambda x: Named(names[x]) if isinstance(x, Reference) else x, list(arguments))
            self.add_call(layer, prefix + name, _Arguments(*named), outputs, is_training)


def read_topology(model: Layer) -> Topology:
    return _sequential(model) if model.type in ("Sequential", "Pipeline") else _functional(model)


def _sequential(model: Layer) -> Topology:
    if not model.members:
        raise InvalidModelError("the model has no layers")
    first, calls = model.members[0], {}
    if first.layer.type == "InputLayer":
        given, members = _input(first.name, first.layer), model.members[1:]
    else:
        given, members = _implied_input(model), model.members
    start = last = Reference(given.name, -1, 0)
    for number, member in enumerate(members):
        calls[member.name, number] = member.layer, _Arguments([last], {})
        last = Reference(member.name, number, 0)
    return Topology({start: given}, calls, [last])


def _input(name: str, layer: Layer) -> Input:
    config = layer.config
    if config.get("sparse") or config.get("ragged"):
        return Input(name, "sparse or ragged", None)
    policy = layer.policy.removeprefix("mixed_") if layer.type == "InputLayer" else "float32"
    if layer.type != "InputLayer" and layer.policy in ("float64", "int32", "int64", "uint8"):
        policy = layer.policy
    return Input(name, policy, config.get("batch_shape", config.get("batch_input_shape")))


def _implied_input(model: Layer) -> Input:
    """A Sequential without an InputLayer has the shape in its first layer, however deep that lies."""
    layer, name = model, f"{model.members[0].name}_input"
    while layer.members:
        layer = layer.members[0].layer
    found = _input(name, layer)
    return found if found.shape is not None else found._replace(shape=model.config.get("build_input_shape"))


def _functional(model: Layer) -> Topology:
    members = {member.name: member for member in model.members}
    arguments = {
        (member.name, number): _arguments(call, members)
        for member in model.members
        for number, call in enumerate(member.calls)
    }
    starts, ends = (list(leaves(_with_references(model.config.get(key), members))) for key in _ENDS)
    if not ends or not all(isinstance(end, Reference) for end in (*starts, *ends)):
        raise InvalidModelError("the model's lists of inputs and outputs name layers that it does not have")

    # A nested model may count its own construction as call 0. Keras 3 does so only in the list of outputs.
    inner = list(_references([list(given) for given in arguments.values()]))
    inner_shift = _first_calls(
        members, inner if model.version == 3 else [*inner, *ends], 0 if model.version == 3 else 1
    )
    end_shift = inner_shift
    if model.version == 3:
        end_shift = _first_calls({name: m for name, m in members.items() if m.layer.type != "Sequential"}, ends, 1)
    arguments = {key: _Arguments(*_shifted(list(given), inner_shift)) for key, given in arguments.items()}
    ends = _shifted(ends, end_shift)

    inputs = {start: _input(start.layer, members[start.layer].layer) for start in starts}
    needs = {key: [x for x in _references(list(given)) if x not in inputs] for key, given in arguments.items()}
    for reference in (*itertools.chain(*needs.values()), *(end for end in ends if end not in inputs)):
        if reference[:2] not in arguments or not 0 <= reference.result < 1 << 16:
            raise InvalidModelError(f"a result of {reference.layer!r} is read, which the model does not compute")
    try:
        order = TopologicalSorter({key: [x[:2] for x in needed] for key, needed in needs.items()}).static_order()
        calls = {key: (members[key[0]].layer, arguments[key]) for key in order}
    except CycleError as error:
        raise InvalidModelError("its layers feed each other in a circle") from error
    return Topology(inputs, calls, ends)


_ENDS = ("input_layers", "output_layers")


def _first_calls(members: dict[str, Member], references: list[Reference], usual: int) -> dict[str, int]:
    """For each nested model, the number by which `references` know its first call."""
    numbers = defaultdict(set)
    for reference in references:
        if reference.layer in members and members[reference.layer].layer.is_model:
            numbers[reference.layer].add(reference.call)
    return {
        name: 0 if 0 in used else 1 if len(members[name].calls) in used else usual for name, used in numbers.items()
    }


def _shifted(tree: Any, first_calls: dict[str, int]) -> Any:
    return map_leaves(
        lambda x: x._replace(call=x.call - first_calls.get(x.layer, 0)) if isinstance(x, Reference) else x, tree
    )


def _references(tree: Any) -> Iterator[Reference]:
    return (leaf for leaf in leaves(tree) if isinstance(leaf, Reference))


def _arguments(call: Any, members: dict[str, Member]) -> _Arguments:
    if isinstance(call, dict) and "args" in call:  # Keras 3
        positional, keywords = expect(call["args"], list, "a call"), expect(call.get("kwargs", {}), dict, "a call")
        return _Arguments(positional, keywords)

    # Keras 2 writes each tensor of the first argument as [layer, call, result, the other arguments].
    others: dict[str, Any] = {}

    def first_argument(item: Any) -> Any:
        match item:
            case [str(name), int(number), result, *rest]:
                others.update(expect(rest[0], dict, "a call's keywords") if rest and rest[0] else {})
                if name == "_CONSTANT_VALUE":
                    return result
                return Reference(name, number, expect(result, int, "the number of a result"))
            case list():
                return list(map(first_argument, item))
        return {key: first_argument(value) for key, value in expect(item, dict, "a call").items()}

    first = first_argument(call)
    is_single = isinstance(first, list) and len(first) == 1 and isinstance(first[0], Reference)
    return _Arguments([first[0] if is_single else first], _with_references(others, members))


def _with_references(tree: Any, members: dict[str, Member]) -> Any:
    match tree:
        case [str(name), int(number), int(result)] if name in members:
            return Reference(name, number, result)
        case list():
            return [_with_references(item, members) for item in tree]
        case dict():
            return {key: _with_references(item, members) for key, item in tree.items()}
        case slice():
            return slice(*_with_references([tree.start, tree.stop, tree.step], members))
    return tree
