"""The two transforms of Winograd's F(4x4, 3x3). Between them, a grouped 1x1 convolution multiplies the tiles."""

from dataclasses import dataclass

from converter.codegen import Operand, Value
from converter.ir import Checks, Dim, Tensor, TensorType
from converter.ir.dims import ceil_div, minimum, product
from converter_to_c.kernels.tuned import TunedKernel
from converter_to_c.kernels.writer import VectorWriter


@dataclass(frozen=True, eq=False, repr=False)
class WinogradInput(TunedKernel):
    """From an image to the 36 transformed values of each channel, for each tile of 4x4 output pixels."""

    pad_top: Dim
    pad_left: Dim
    output_height: Dim
    output_width: Dim

    def infer(self, check: Checks, x: TensorType) -> TensorType:
        tiles = ceil_div(self.output_height, 4), ceil_div(self.output_width, 4)
        return x.with_shape((x.shape[0], *tiles, 36 * x.shape[3]))

    def title(self, *inputs: Tensor) -> str:
        return "Winograd input transform"

    def write(self, k: VectorWriter, x: Operand) -> None:
        k.headers.add("winograd.h")
        with k.tasks(k.output.shape[:3], product(k.output.shape) // 4) as (n, down, across):
            sizes = ", ".join(map(k.index, (*x.shape[1:], 4 * down - self.pad_top, 4 * across - self.pad_left)))
            image, tile = k.pointer(x, [n]), k.pointer(k.output, [n, down, across], written=True)
            k.line(f"transform_input_tile({image}, {sizes}, {tile});")


@dataclass(frozen=True, eq=False, repr=False)
class WinogradOutput(TunedKernel):
    """From the multiplied tiles back to an image."""

    height: Dim
    width: Dim

    @property
    def takes_epilogue(self) -> bool:
        return True

    def infer(self, check: Checks, x: TensorType) -> TensorType:
        return x.with_shape((x.shape[0], self.height, self.width, x.shape[3] // 36))

    def title(self, *inputs: Tensor) -> str:
        return "Winograd output transform"

    def write(self, k: VectorWriter, tiles: Operand) -> None:
        k.headers.add("winograd.h")
        channels = k.output.shape[3]
        with k.tasks(tiles.shape[:3], product(tiles.shape) // 4) as (n, down, across), k.lanes(channels) as lane:
            k.line("vec pixels[16];")
            tile = k.pointer(tiles, [n, down, across, lane])
            k.line(f"transform_output_tile({tile}, {k.index(channels)}, count, pixels);")
            with k.loops([minimum(self.height - 4 * down, 4), minimum(self.width - 4 * across, 4)]) as (y, x):
                k.finish([n, 4 * down + y, 4 * across + x, lane], Value(f"pixels[{k.index(4 * y + x)}]", tiles.dtype))
