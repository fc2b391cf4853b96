"""Proves that a graph is well formed, whoever made it."""

from converter.errors import InvalidModelError, explained
from converter.ir.checks import Checks
from converter.ir.dims import Symbol
from converter.ir.graph import Graph, Tensor
from converter.ir.layer import as_tuple


def validate(graph: Graph, outer_symbols: frozenset[Symbol] = frozenset()) -> None:
    """Raises InvalidModelError unless each value is made once, before its use, with the type that its layer gives."""
    check = Checks()
    made: set[Tensor] = set()
    bound = {*outer_symbols, *graph.symbols}

    def define(tensors: tuple[Tensor, ...]) -> None:
        for tensor in tensors:
            check.that(tensor not in made and tensor.value is None, f"tensor {tensor.name!r} is assigned twice")
            made.add(tensor)

    def use(tensors: tuple[Tensor, ...]) -> None:
        for tensor in tensors:
            if tensor.value is None:
                check.that(tensor in made, f"tensor {tensor.name!r} is read before it is made")
            elif (tensor.value.dtype, tensor.value.shape) != (tensor.dtype, tensor.shape):
                raise InvalidModelError(f"constant {tensor.name!r} does not have its type, {tensor.type}")

    define((*graph.inputs, *(state.read for state in graph.states)))
    for node in graph.nodes:
        with explained(f"{type(node.layer).__name__} {node.name!r}"):
            use(node.inputs)
            check.that(node.needed_symbols <= bound, f"nothing binds {set(node.needed_symbols - bound)}")
            types = as_tuple(node.layer.infer(check, *(tensor.type for tensor in node.inputs)))
            check.that(types == tuple(tensor.type for tensor in node.outputs), "the outputs break the shape rule")
            for subgraph in node.subgraphs:
                validate(subgraph, frozenset(bound))
            define(node.outputs)
            bound.update(node.layer.defines)
    use(graph.results)
    for guard in graph.guards:
        check.that(guard.symbols <= bound, f"nothing binds the symbols of the guard {guard}")
    missing = check.guards.keys() - set(graph.guards)
    check.that(not missing, f"guards are missing: {', '.join(map(str, missing))}")
