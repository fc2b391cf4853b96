"""Puts together the functions of model.c, with no part that this model does not need."""

import re
from collections.abc import Iterator

from converter.codegen import Allocate, walk
from converter_to_c.arena import SpareRoom, aligned
from converter_to_c.source import Source
from converter_to_c.spelling import indented, words_in

_BAD_SIZE = '"a size is negative or too large"'


class ModelFile:
    """`fields` fills model.c.in and model.h.in."""

    def __init__(self, source: Source, prefix: str) -> None:
        self._source, self._alignment = source, source.processor.alignment
        program = source.program
        self._is_dynamic = bool(program.graph.symbols)
        self._block_count = sum(isinstance(step, Allocate) for step in walk(program.steps))
        spare = SpareRoom(program, self._alignment)
        guards, steps = source.guards(), source.run()
        self.arena_bytes = 0
        """Only a model of fixed sizes has this."""

        if self._is_dynamic:
            spare_bytes = "" if spare.nbytes == 0 else f" + {source.sizes.index(spare.nbytes)}"
            placing, checking = list(source.sizes.placing()), list(source.sizes.checking())
            self._check_call, check_function = self._sizing_function("int", "check_sizes", "", checking)
            self._place_call, place_function = self._sizing_function("index_t", "place", "const ", placing)
            helpers = [
                "/* Sets the sizes whose formulas are too long to repeat. Gives 0 if one is negative or too large. */",
                *check_function,
                "/* Sets where each buffer starts in the arena, and returns where they end. */",
                *place_function,
            ]
            size = f"(size_t)index_max({self._place_call}{spare_bytes}, ALIGNMENT)"
            arena_bytes, arena_macro = [*self._arrays(), f"return {self._check_call} ? {size} : 0;"], ""
        else:
            helpers, arena_bytes = [], ["(void)inputs;", f"return {prefix.upper()}_ARENA_BYTES;"]
            self.arena_bytes = max(self._fixed_bytes() + int(spare.nbytes), self._alignment)
            arena_macro = f"#define {prefix.upper()}_ARENA_BYTES {self.arena_bytes}\n"

        reset = list(source.reset())
        self.fields: dict[str, object] = {
            "alignment": self._alignment,
            "includes": "".join(f'#include "{header}"\n' for header in self._headers()),
            "helpers": "".join(f"{line}\n" for line in (*helpers, *source.operator_functions)),
            "arena_bytes": arena_bytes,
            "arena_macro": arena_macro,
            "arena_remark": "It is enough for any data." if spare.is_enough else "Some data may need more.",
            "reset": ["if (!has_own_weights(context)) return;", *reset] if reset else ["(void)context;"],
            "run": [*self._start(guards, steps), "", *steps],
            "layers": len(source.layers),
        }

    def _headers(self) -> Iterator[str]:
        if self._is_dynamic:
            yield "placement.h"
        if self._block_count:
            yield "blocks.h"
        if self._is_timed:
            yield "timing.h"

    @property
    def _is_timed(self) -> bool:
        return self._source.processor.has_clock and bool(self._source.layers)

    def _fixed_bytes(self) -> int:
        """Where the buffers end, in a model of fixed sizes."""
        ends = (int(at + buffer.nbytes) for at, buffer in self._source.program.buffers)
        return aligned(max(ends, default=0), self._alignment)

    def _sizing_function(self, result: str, name: str, sizes_qualifier: str, body: list[str]) -> tuple[str, list[str]]:
        """A call of it, and its definition."""
        types = {"inputs": "const run_inputs *", "sizes": f"{sizes_qualifier}index_t *", "at": "index_t *"}
        used = [variable for variable in types if variable in words_in(body)]
        head = f"static {result} {name}({', '.join(types[variable] + variable for variable in used)}) {{"
        return f"{name}({', '.join(used)})", [head, *indented(body), "}", ""]

    def _arrays(self) -> Iterator[str]:
        if count := self._source.sizes.derived_count:
            yield f"index_t sizes[{count}] = {{0}};"
        yield f"index_t at[{len(self._source.program.buffers)}];"

    def _start(self, guards: list[str], steps: list[str]) -> Iterator[str]:
        """What a run does before it copies the inputs."""
        if self._is_dynamic:
            yield from (*self._arrays(), f"REQUIRE({self._check_call}, {_BAD_SIZE});", *guards)
            yield from (f"const index_t planned_bytes = {self._place_call};", "NEED(planned_bytes);")
        else:
            yield from guards
            if self._fixed_bytes():
                yield f"NEED({self._fixed_bytes()});"
        if self._block_count:
            yield f"block held[{self._block_count}];"
            yield f"block_list blocks = {{held, 0, {'planned_bytes' if self._is_dynamic else self._fixed_bytes()}}};"
        read = words_in(re.sub(r"^ *(LAYER\(\d+, )?v\d+ = ", "", line) for line in steps)
        for variable in self._source.sizes.variables.values():
            yield f"index_t {variable} = 0;" if variable in read else f"index_t {variable} = 0; (void){variable};"
        if any("REQUIRE(*status" in line for line in steps):
            yield "int status[1] = {0};"
        if not self._source.interface.inputs:
            yield "(void)inputs;"
        if self._is_timed:
            yield "START_TIMING();"
