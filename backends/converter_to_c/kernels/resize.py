"""Resizing of images, on vectors along the channels."""

from dataclasses import dataclass

import numpy as np

from converter.codegen import Operand
from converter.ir import Checks, Dim, Tensor, TensorType, layers
from converter.ir.dims import ceil_div, maximum, minimum, product
from converter.memory import View
from converter_to_c.kernels.dialects import DIALECT
from converter_to_c.kernels.tuned import TunedKernel, has_dense_rows
from converter_to_c.kernels.writer import VectorWriter

_BAND = 8  # So many lines share the positions of their columns.
_NEAREST = {"floor": "floorf({})", "ceil": "ceilf({})", "half_up": "floorf({} + 0.5f)", "half_down": "ceilf({} - 0.5f)"}


@dataclass(frozen=True, eq=False, repr=False)
class ImageResize(TunedKernel):
    """Nearest or linear, over the two axes between the batch and the channels."""

    layer: layers.Resize

    @property
    def takes_epilogue(self) -> bool:
        return True

    def reads_strided(self, position: int, view: View) -> bool:
        return has_dense_rows(view)

    def infer(self, check: Checks, x: TensorType) -> TensorType:
        return self.layer.infer(check, x)

    def title(self, *inputs: Tensor) -> str:
        return self.layer.title(*inputs)

    def write(self, k: VectorWriter, x: Operand) -> None:
        k.headers.add("resize.h")
        batch, height, width, channels = k.output.shape
        with k.tasks([batch, ceil_div(height, _BAND)], product(k.output.shape) // 4) as (n, band):
            lines = minimum(height - band * _BAND, _BAND)
            k.line(f"resize_tap down[{_BAND}];")
            with k.loops([lines]) as (line,):
                k.line(f"down[{k.index(line)}] = {self._tap(k, x, 0, band * _BAND + line)};")
            with k.loops([width]) as (column,):
                k.line(f"const resize_tap across = {self._tap(k, x, 1, column)};")
                with k.loops([lines]) as (line,), k.lanes(channels) as lane:
                    text = self._pixel(k, x, k.pointer(x, [n, 0, 0, lane]), f"down[{k.index(line)}]")
                    k.finish([n, band * _BAND + line, column, lane], k.let(text, x.dtype))

    def _pixel(self, k: VectorWriter, x: Operand, image: str, down: str) -> str:
        y_step, x_step = map(k.grouped, x.strides[1:3])

        def corner(vertical: str, horizontal: str) -> str:
            offset = f"{down}.{vertical} * {y_step} + across.{horizontal} * {x_step}"
            return k.let(f"load({image} + {offset}, count)", x.dtype).text

        if self.layer.mode == "nearest":
            return corner("low", "low")
        sides = [f"blend({corner('low', side)}, {corner('high', side)}, {down}.weight)" for side in ("low", "high")]
        return f"blend({', '.join(sides)}, across.weight)"

    def _tap(self, k: VectorWriter, x: Operand, index: int, cell: Dim) -> str:
        layer = self.layer
        old, new = x.shape[1 + index], layer.sizes[index]
        if layer.coordinates == "align_corners":
            ratio = f"(float)({k.index(old - 1)}) / (float)({k.index(maximum(new - 1, 1))})"
        elif layer.ratios:
            ratio = DIALECT.literal(np.array(layer.ratios[index], np.float32))
        else:
            ratio = f"(float)({k.index(old)}) / (float)({k.index(new)})"
        position = f"resize_position({k.index(cell)}, {ratio}, {'0.5f' if layer.coordinates == 'half_pixel' else 0})"
        whole = _NEAREST[layer.rounding].format(position) if layer.mode == "nearest" else position
        return f"linear_tap({whole}, {k.index(old)})"
