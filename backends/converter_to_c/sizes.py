"""How model.c names dynamic sizes and places its buffers, and how it keeps both from overflowing."""

from collections.abc import Iterable, Iterator

from converter.codegen import Program
from converter.ir import Dim, Symbol
from converter.ir.dims import Call
from converter.packaging.named_sizes import NamedSizes
from converter_to_c.arena import size_products
from converter_to_c.interface import Interface
from converter_to_c.kernels.dialects import DIALECT


class Sizes:
    def __init__(self, program: Program, interface: Interface) -> None:
        self._program, self._interface = program, interface
        self._named = NamedSizes(program.graph.symbols)
        self._early = {symbol: f"inputs->{field}" for symbol, field in interface.sizes.items()}
        self._early |= {at: f"at[{i}]" for i, (at, _) in enumerate(program.buffers) if isinstance(at, Symbol)}
        self._loop_variables: dict[Symbol, str] = {}
        self.variables: dict[Symbol, str] = {}
        """The integers that a run sets as it goes."""

    @property
    def derived_count(self) -> int:
        """The length of the array `sizes`, which holds the sizes whose formulas are too long to repeat."""
        return len(self._named.formulas)

    def index(self, dim: Dim) -> str:
        return DIALECT.index(self._named.shorten(dim), self._spell)

    def declared_by_caller(self, symbol: Symbol, name: str) -> None:
        """Gives a name to the variable of a loop."""
        self._loop_variables[symbol] = name

    def are_known_early(self, symbols: Iterable[Symbol]) -> bool:
        """Whether they have their values before the first layer runs."""
        return all(symbol in self._early for symbol in symbols)

    def bounds(self, sizes: Iterable[Dim]) -> Iterator[str]:
        """The conditions under which none of the sizes overflows."""
        return self._short_bounds([self._named.shorten(size) for size in sizes])

    def placing(self) -> Iterator[str]:
        """The body of a function that sets the buffers' offsets, and returns where they end."""
        buffers = [buffer for _, buffer in self._program.buffers]
        yield "const buffer buffers[] = {"
        yield from (f"    {{{self.index(buffer.nbytes)}, {buffer.first}, {buffer.last}}}," for buffer in buffers)
        yield "};"
        yield f"index_t skyline[{max(buffer.last for buffer in buffers) + 1}] = {{0}};"
        yield f"return place_buffers(buffers, {len(buffers)}, skyline, at);"

    def checking(self) -> Iterator[str]:
        """The body of a function that fills `sizes`, or gives 0. It comes last, as other code adds to those."""
        buffer_bounds = list(self.bounds(buffer.nbytes for _, buffer in self._program.buffers))
        yield from (f"if ((size_t)inputs->{field} > INT32_MAX) return 0;" for field in self._interface.sizes.values())
        for name, formula in self._named.formulas.items():
            assert isinstance(formula, Call)
            yield from (f"if (!({test})) return 0;" for test in self._short_bounds([formula.left, formula.right]))
            yield f"{self._spell(name)} = {DIALECT.index(formula, self._spell)};"
        yield from (f"if (!({test})) return 0;" for test in buffer_bounds)
        yield "return 1;"

    def _short_bounds(self, sizes: Iterable[Dim]) -> Iterator[str]:
        for factors, coefficient in size_products(sizes).items():
            doubles = [f"(double){DIALECT.index(factor, self._spell)}" for factor in factors]
            yield f"fabs({coefficient}.0 * {' * '.join(doubles)}) < MAX_BYTES"

    def _spell(self, symbol: Symbol) -> str:
        if symbol in self._named.numbers:
            return f"sizes[{self._named.numbers[symbol]}]"
        if symbol in self._loop_variables:
            return self._loop_variables[symbol]
        if symbol in self._early:
            return self._early[symbol]
        return self.variables.setdefault(symbol, f"v{len(self.variables)}")
