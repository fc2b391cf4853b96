"""The two transforms of Winograd's method along one axis. Between them, a grouped convolution multiplies the tiles."""

from dataclasses import dataclass

from converter.codegen import Operand, Value
from converter.ir import Checks, Dim, Tensor, TensorType, with_dim
from converter.ir.dims import ceil_div, minimum, product
from converter_to_c.kernels.tuned import TunedKernel
from converter_to_c.kernels.writer import VectorWriter

POINTS = 8
"""winograd_line.h has the same number."""


@dataclass(frozen=True, eq=False, repr=False)
class _LineTransform(TunedKernel):
    axis: int
    tile: int
    """The output pixels that a tile gives."""
    size: Dim
    """Of the convolution's output, along the axis."""


@dataclass(frozen=True, eq=False, repr=False)
class WinogradLineInput(_LineTransform):
    """From an image to the transformed values of each channel, for each tile."""

    pad_before: Dim

    def infer(self, check: Checks, x: TensorType) -> TensorType:
        tiles = with_dim(x.shape, self.axis, ceil_div(self.size, self.tile))
        return x.with_shape((*tiles[:-1], POINTS * x.shape[-1]))

    def title(self, *inputs: Tensor) -> str:
        return "Winograd input transform"

    def write(self, k: VectorWriter, x: Operand) -> None:
        k.headers.add("winograd_line.h")
        with k.tasks(k.output.shape[:-1], product(k.output.shape) // 4) as at:
            line, tile = k.pointer(x, with_dim(tuple(at), self.axis, 0)), k.pointer(k.output, at, written=True)
            sizes = x.shape[self.axis], x.strides[self.axis], x.shape[-1], self.tile * at[self.axis] - self.pad_before
            k.line(f"transform_input_segment({line}, {', '.join(map(k.index, sizes))}, {tile});")


@dataclass(frozen=True, eq=False, repr=False)
class WinogradLineOutput(_LineTransform):
    """From the multiplied tiles back to an image."""

    @property
    def takes_epilogue(self) -> bool:
        return True

    def infer(self, check: Checks, x: TensorType) -> TensorType:
        return x.with_shape((*with_dim(x.shape, self.axis, self.size)[:-1], x.shape[-1] // POINTS))

    def title(self, *inputs: Tensor) -> str:
        return "Winograd output transform"

    def write(self, k: VectorWriter, tiles: Operand) -> None:
        k.headers.add("winograd_line.h")
        channels = k.output.shape[-1]
        with k.tasks(tiles.shape[:-1], product(tiles.shape) // 4) as at, k.lanes(channels) as lane:
            first, tile = self.tile * at[self.axis], k.pointer(tiles, [*at, lane])
            k.line(f"vec pixels[{self.tile}];")
            k.line(f"transform_output_segment({tile}, {k.index(channels)}, count, {self.tile}, pixels);")
            with k.loops([minimum(self.size - first, self.tile)]) as (i,):
                k.finish(with_dim((*at, lane), self.axis, first + i), Value(f"pixels[{k.index(i)}]", tiles.dtype))
