"""The WGSL that ties a kernel to its memory: the bindings, and functions that load and store each tensor.

Memory is bound as 32-bit words. An address counts bytes, from the start of the first page that the launch binds.
"""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from converter.codegen.device import Argument, Pages
from converter.ir import DType
from converter.packaging.package import indent


class _Space(NamedTuple):
    name: Literal["arena", "weights"]
    pages: int
    element: Literal["u32", "vec4u", "atomic<u32>"]
    page_bytes: int

    def read(self, index: str) -> str:
        return f"read_{self.name}({index})" if self.pages > 1 else self._read_page(f"{self.name}[{index}]")

    def change(self, how: str, index: str, value: str) -> str:
        """`how` is write, xor or max."""
        if self.pages > 1:
            return f"{how}_{self.name}({index}, {value});"
        return self._change_page(how, f"{self.name}[{index}]", value)

    def word(self, index: str) -> str:
        if self.element != "vec4u":
            return self.read(index)
        index = index if index.isidentifier() else f"({index})"
        return f"{self.read(f'{index} >> 2')}[{index} & 3]"

    def declarations(self, first_binding: int) -> Iterator[str]:
        access = "read_write" if self.name == "arena" else "read"
        for page in range(self.pages):
            name = f"{self.name}_{page}" if self.pages > 1 else self.name
            yield f"@group(0) @binding({first_binding + page}) var<storage, {access}> {name}: array<{self.element}>;"

    def paging_functions(self) -> Iterator[str]:
        if self.pages <= 1:
            return
        type = "vec4u" if self.element == "vec4u" else "u32"
        yield f"\n// The pages that the launch uses.\noverride {self.name}_pages: i32 = {self.pages};"
        yield self._over_pages(f"read_{self.name}(at: i32) -> {type}", f"return {self._read_page('{}')};")
        for how in ("write", "xor", "max"):
            statement = f"{self._change_page(how, '{}', 'value')} return;"
            yield self._over_pages(f"{how}_{self.name}(at: i32, value: {type})", statement)

    def _over_pages(self, signature: str, statement: str) -> str:
        length, lines = self.page_bytes // (16 if self.element == "vec4u" else 4), []
        for page in range(self.pages - 1, 0, -1):
            action = statement.format(f"{self.name}_{page}[at - {page * length}]")
            lines.append(f"if ({self.name}_pages > {page} && at >= {page * length}) {{ {action} }}")
        lines.append(statement.format(f"{self.name}_0[at]").removesuffix(" return;"))
        return "\n" + _function(signature, *lines)

    def _read_page(self, element: str) -> str:
        return f"atomicLoad(&{element})" if self.element == "atomic<u32>" else element

    def _change_page(self, how: str, element: str, value: str) -> str:
        if self.element != "atomic<u32>":
            return f"{element} = {value};"
        return f"atomic{'Store' if how == 'write' else how.capitalize()}(&{element}, {value});"


def wgsl_type(dtype: DType) -> str:
    return "bool" if dtype.kind == "b" else "vec2u" if dtype.itemsize == 8 else f"{dtype.kind}32"


def quad_type(dtype: DType) -> str:
    return "array<vec2u, 4>" if dtype.itemsize == 8 else f"vec4<{wgsl_type(dtype)}>"


def memory_definitions(tensors: Sequence[Argument], sizes: Sequence[str], pages: Pages, page_bytes: int) -> str:
    """Of these a kernel keeps the ones that it uses."""
    arena = _Space("arena", pages.arena, _arena_element(tensors), page_bytes)
    weights = _Space("weights", pages.weights, "vec4u", page_bytes)
    fields = ["workgroups", *(tensor.name for tensor in tensors), *sizes]
    lines = ["struct Launch {", *indent(f"{field}: i32," for field in fields), "}", ""]
    lines += ["@group(0) @binding(0) var<uniform> launch: Launch;", *arena.declarations(1)]
    lines += [*weights.declarations(1 + pages.arena), *arena.paging_functions(), *weights.paging_functions()]
    for tensor in tensors:
        space = weights if tensor.is_constant else arena
        for kind in sorted(tensor.accesses):
            lines += [
                "",
                _ACCESSORS[kind](f"launch.{tensor.name}", f"{kind}_{tensor.name}", tensor.operand.dtype, space),
            ]
    return "\n".join(lines) + "\n"


def _arena_element(tensors: Sequence[Argument]) -> Literal["u32", "vec4u", "atomic<u32>"]:
    """Threads that store parts of one word need atomics, and a store to one word of a vector may rewrite the rest."""
    stores = {(kind, x.operand.dtype.itemsize) for x in tensors for kind in x.accesses - {"load", "load_quad"}}
    if stores & {("store", 1), ("store", 2), ("atomic_max", 4)}:
        return "atomic<u32>"
    return "vec4u" if stores <= {("store_quad", 4)} else "u32"


def _load(address: str, name: str, dtype: DType, space: _Space) -> str:
    signature, size = f"{name}(i: i32) -> {wgsl_type(dtype)}", dtype.itemsize
    if size == 8:
        words = f"vec2u({space.word('at')}, {space.word('at + 1')})"
        return _function(signature, f"let at = ({address} >> 2) + 2 * i;", f"return {words};")
    if size == 4:
        return _function(signature, f"let at = ({address} >> 2) + i;", f"return {_decoded(space.word('at'), dtype)};")
    element = _decoded(space.word("at"), dtype, "u32(byte & 3) * 8")
    return _function(signature, _byte(address, size), "let at = byte >> 2;", f"return {element};")


def _store(address: str, name: str, dtype: DType, space: _Space) -> str:
    signature, size = f"{name}(i: i32, value: {wgsl_type(dtype)})", dtype.itemsize
    if size == 8:
        writes = space.change("write", "at", "value.x"), space.change("write", "at + 1", "value.y")
        return _function(signature, f"let at = ({address} >> 2) + 2 * i;", *writes)
    if size == 4:
        return _function(signature, space.change("write", f"({address} >> 2) + i", _encoded("value", dtype)))
    return (
        "// Other threads may store the other parts of the word, so only this part's bits are flipped.\n"
        + _function(
            signature,
            _byte(address, size),
            f"let old = {space.word('byte >> 2')};",
            f"let changed = insertBits(old, {_encoded('value', dtype)}, u32(byte & 3) * 8, {8 * size});",
            space.change("xor", "byte >> 2", "old ^ changed"),
        )
    )


def _load_quad(address: str, name: str, dtype: DType, space: _Space) -> str:
    signature, size = f"{name}(i: i32) -> {quad_type(dtype)}", dtype.itemsize
    if size == 4 and space.element == "vec4u":
        return _function(signature, f"return bitcast<{quad_type(dtype)}>({space.read(f'({address} >> 4) + i')});")
    words = [f"let word_{n} = {space.word(f'at + {n}' if n else 'at')};" for n in range(size)]
    lanes = [_decoded(f"word_{lane * size // 4}", dtype, str(lane * size % 4 * 8)) for lane in range(4)]
    result = [f"return {quad_type(dtype)}(", *indent(f"{lane}," for lane in lanes), ");"]
    return _function(signature, _first_word_of_quad(address, size), *words, *result)


def _store_quad(address: str, name: str, dtype: DType, space: _Space) -> str:
    signature, size = f"{name}(i: i32, quad: {quad_type(dtype)})", dtype.itemsize
    if space.element == "vec4u":
        return _function(signature, space.change("write", f"({address} >> 4) + i", "bitcast<vec4u>(quad)"))
    lines = [_first_word_of_quad(address, size)]
    for word in range(size):
        first, *others = (_encoded(f"quad[{lane}]", dtype) for lane in range(4) if lane * size // 4 == word)
        lines.append(f"{'var' if others else 'let'} word_{word} = {first};")
        for place, bits in enumerate(others, 1):
            lines.append(f"word_{word} = insertBits(word_{word}, {bits}, {place * 8 * size}, {8 * size});")
        lines.append(space.change("write", f"at + {word}" if word else "at", f"word_{word}"))
    return _function(signature, *lines)


def _atomic_max(address: str, name: str, dtype: DType, space: _Space) -> str:
    return _function(f"{name}(i: i32, value: i32)", space.change("max", f"({address} >> 2) + i", "u32(value)"))


_ACCESSORS = {
    "load": _load,
    "store": _store,
    "load_quad": _load_quad,
    "store_quad": _store_quad,
    "atomic_max": _atomic_max,
}


def _byte(address: str, size: int) -> str:
    return f"let byte = {address} + {'i' if size == 1 else f'{size} * i'};"


def _first_word_of_quad(address: str, size: int) -> str:
    return f"let at = ({address} >> 2) + {'i' if size == 1 else f'{size} * i'};"


def _decoded(word: str, dtype: DType, first_bit: str = "0") -> str:
    """The element that starts at that bit of the word."""
    if dtype.itemsize == 4:
        return word if dtype.kind == "u" else f"bitcast<{wgsl_type(dtype)}>({word})"
    bits = f"extractBits({f'bitcast<i32>({word})' if dtype.kind == 'i' else word}, {first_bit}, {8 * dtype.itemsize})"
    return {"b": f"{bits} != 0", "f": f"from_float16({bits})"}.get(dtype.kind, bits)


def _encoded(value: str, dtype: DType) -> str:
    """A word whose lowest bits are the element."""
    if dtype.name == "float16":
        return f"to_float16({value})"
    return {"b": f"u32({value})", "u": value}.get(dtype.kind, f"bitcast<u32>({value})")


def _function(signature: str, *lines: str) -> str:
    return "\n".join([f"fn {signature} {{", *indent(lines), "}"])
