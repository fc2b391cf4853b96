"""Gives each tensor a view, sharing memory wherever that saves a copy or a buffer."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from converter.ir import Dim, Graph, Node, Symbol, Tensor, layers
from converter.ir.dims import symbols_of
from converter.memory.plan import Alias, Buffer, Reason, Target, View, aligned_sizes, contiguous_strides

_VIEW_REASONS: dict[type, Reason] = {
    layers.Reshape: "reshape",
    layers.Slice: "slice",
    layers.Transpose: "transpose",
    layers.Broadcast: "broadcast",
}


class Aliasing:
    """The views and buffers of a graph whose nodes run in their given order."""

    def __init__(self, graph: Graph, target: Target, concats: Sequence[Node]) -> None:
        """The parts of `concats`, which are in running order, are written straight into their places."""
        self.graph, self.target = graph, target
        self.views: dict[Tensor, View] = {}
        self.aliases: dict[Tensor, Alias] = {}
        self.free: set[Node] = set()
        self.scratch: dict[Node, Buffer] = {}
        self.buffers: list[Buffer] = []
        self._input_symbols = frozenset(graph.symbols)
        self._steps = {node: step for step, node in enumerate(graph.nodes, 1)}
        self._last_reads = {tensor: step for node, step in self._steps.items() for tensor in node.inputs}
        self._last_reads.update(dict.fromkeys(graph.results, len(graph.nodes) + 1))

        in_place = graph.inputs if target.reads_inputs_in_place else ()
        for tensor in (*graph.constants(), *(state.read for state in graph.states), *in_place):
            self.views[tensor] = View(tensor, 0, tensor.shape, contiguous_strides(tensor.shape))
        for tensor in graph.inputs[len(in_place) :]:
            self._allocate(tensor)
        for node in reversed(concats):  # outer ones first, so that chains nest
            if isinstance(node.layer, layers.Concat) and all(map(self._is_plannable, (*node.inputs, *node.outputs))):
                self._place_parts(node, node.layer.axis)
        for node in graph.nodes:
            self._place_outputs(node)

    def nbytes(self, sizes: Mapping[Symbol, int]) -> dict[Buffer, int]:
        return aligned_sizes(self.buffers, sizes, self.target.alignment)

    def _place_outputs(self, node: Node) -> None:
        for output in node.outputs:
            is_open = output not in self.views and self._is_plannable(output)
            if is_open and not self._try_view(node) and not self._try_in_place(node):
                self._allocate(output)
        nbytes = 0 if node in self.free else self.target.scratch_bytes(node)
        if nbytes != 0 and symbols_of([nbytes]) <= self._input_symbols:
            self.scratch[node] = Buffer(nbytes, self._steps[node], self._steps[node])
            self.buffers.append(self.scratch[node])

    def _try_view(self, node: Node) -> bool:
        reason = _VIEW_REASONS.get(type(node.layer))
        if reason is None or node.inputs[0] not in self.views or not node.layer.symbols <= self._input_symbols:
            return False
        view = self.views[node.inputs[0]].through(node)
        if view is None or not self._readers_take(node.outputs[0], view):
            return False
        self._assign(node.outputs[0], view, Alias(node.inputs[0], reason))
        self.free.add(node)
        return True

    def _try_in_place(self, node: Node) -> bool:
        output = node.outputs[0]
        for tensor in self.target.overwrites(node):
            view = self.views.get(tensor)
            if view is None or not isinstance(view.storage, Buffer) or view.storage.last > self._steps[node]:
                continue
            fills_buffer = view.is_contiguous and view.storage.nbytes == self._stored_bytes(output)
            read_views = [self.views[other] for other in node.inputs if other in self.views]
            is_only_view = all(other == view for other in read_views if other.storage is view.storage)
            if fills_buffer and is_only_view and tensor.shape == output.shape:
                self._assign(output, view, Alias(tensor, "in place"))
                return True
        return False

    def _place_parts(self, concat: Node, axis: int) -> None:
        (output,) = concat.outputs
        if output not in self.views:
            self._allocate(output)
        whole = self.views[output]
        start: Dim = 0
        repeats = Counter(concat.inputs)
        placed = []
        for part in concat.inputs:
            view = replace(whole, offset=whole.offset + start * whole.strides[axis], shape=part.shape)
            placed.append(repeats[part] == 1 and self._try_placing(part, view, Alias(output, "concat")))
            start += part.shape[axis]
        if all(placed):
            self.free.add(concat)

    def _try_placing(self, tensor: Tensor, view: View, alias: Alias) -> bool:
        """Has the producer of `tensor`, or of what it is a Reshape of, write to `view`."""
        node = self.graph.producers.get(tensor)
        if node is None or tensor in self.views or not self._readers_take(tensor, view):
            return False
        if isinstance(node.layer, layers.Reshape) and view.is_contiguous:
            (source,) = node.inputs
            maker = self.graph.producers.get(source)
            if maker and source not in self.views and self._is_plannable(source):
                reshaped = replace(view, shape=source.shape, strides=contiguous_strides(source.shape))
                self._assign(source, reshaped, Alias(tensor, "reshape"))
                self.free.add(node)
        elif not view.is_contiguous and not self.target.writes_strided(node, view):
            return False
        self._assign(tensor, view, alias)
        return True

    def _readers_take(self, tensor: Tensor, view: View) -> bool:
        readers = self.graph.readers[tensor]
        return view.is_contiguous or all(self.target.reads_strided(node, tensor, view) for node in readers)

    def _is_plannable(self, tensor: Tensor) -> bool:
        return symbols_of(tensor.shape) <= self._input_symbols

    def _allocate(self, tensor: Tensor) -> None:
        self.buffers.append(Buffer(self._stored_bytes(tensor), self._birth(tensor), 0))
        self._assign(tensor, View(self.buffers[-1], 0, tensor.shape, contiguous_strides(tensor.shape)), None)

    def _assign(self, tensor: Tensor, view: View, alias: Alias | None) -> None:
        self.views[tensor] = view
        if alias:
            self.aliases[tensor] = alias
        if isinstance(buffer := view.storage, Buffer):
            birth = self._birth(tensor)
            buffer.first, buffer.last = min(buffer.first, birth), max(buffer.last, self._last_reads.get(tensor, birth))

    def _stored_bytes(self, tensor: Tensor) -> Dim:
        return tensor.size * self.target.element_bytes(tensor.dtype)

    def _birth(self, tensor: Tensor) -> int:
        return self._steps[node] if (node := self.graph.producers.get(tensor)) else 0
