"""Turns a graph of built-in operators into the records of a file, with its inputs, outputs and variables."""

from collections.abc import Collection, Mapping, Sequence

from converter.formats.tflite.model_records import SubgraphRecord, TensorRecord
from converter.ir import Graph, Quantization, State, Symbol, typical_sizes

from .aliasing import copy_before_overwriting
from .subgraphs import Block
from .writer import ModelWriter, Writer


def write_model(graph: Graph, encodings: Mapping[str, Quantization | None]) -> list[SubgraphRecord]:
    """`encodings` are those that the outputs must have."""
    model = ModelWriter(_example_sizes(graph))
    block = Block(model, "main")
    w = block.w
    w.subgraph.inputs = [w.declare(x.type, x.name) for x in graph.inputs]
    w.records.update(zip(graph.inputs, w.subgraph.inputs))
    handles = _read_states(w, graph.states)
    results = block.write(graph)
    for handle, state, result in zip(handles, graph.states, results[len(graph.outputs) :]):
        w.add("ASSIGN_VARIABLE", [handle, w.encoded(result, state.read.quantization)], [])
    for name, result in zip(graph.outputs, results):
        is_the_input_of_that_name = result in w.subgraph.inputs and result.name == name
        if not is_the_input_of_that_name:
            result = block.own(w.encoded(result, encodings[name]))
            result.name = name
        w.subgraph.outputs.append(result)
    for writer in model.writers:
        copy_before_overwriting(writer)
        _make_names_unique(writer.subgraph, kept={*w.subgraph.inputs, *w.subgraph.outputs} if writer is w else ())
    return [writer.subgraph for writer in model.writers]


def _example_sizes(graph: Graph) -> Mapping[Symbol, int]:
    """Small sizes that the model takes, since a runtime may allocate for them before it learns the real ones."""
    typical = typical_sizes(graph)
    for most in (1, 32):
        sizes = {symbol: min(size, most) for symbol, size in typical.items()}
        if all(guard.substitute(sizes).verdict() for guard in graph.guards_after[None]):
            return sizes
    return typical


def _read_states(w: Writer, states: Sequence[State]) -> list[TensorRecord]:
    """A state is a variable, which a subgraph fills before the first run. Returns the variables' handles."""
    if not states:
        return []
    setup = Writer(w.model, "initial_state")
    w.add("CALL_ONCE", [], [], init_subgraph_index=setup.index)
    handles = []
    for state in states:
        initial = setup.constant(state.initial, f"{state.name}/initial", state.read.quantization)
        setup.add("ASSIGN_VARIABLE", [_handle(setup, state), initial], [])
        handles.append(_handle(w, state))
        w.records[state.read] = w.declare(state.read.type, state.name)
        w.add("READ_VARIABLE", handles[-1:], [w.records[state.read]])
    return handles


def _handle(w: Writer, state: State) -> TensorRecord:
    handle = TensorRecord(f"{state.name}/handle", None, ())
    w.add("VAR_HANDLE", [], [handle], container="", shared_name=state.name or "state")
    return handle


def _make_names_unique(subgraph: SubgraphRecord, kept: Collection[TensorRecord]) -> None:
    taken = {tensor.name for tensor in kept}
    for index, tensor in enumerate(subgraph.tensors()):
        if tensor not in kept:
            while not tensor.name or tensor.name in taken:
                tensor.name += f"_{index}"
            taken.add(tensor.name)
