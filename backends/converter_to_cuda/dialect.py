"""CUDA C++: C, with threads and shared memory."""

from collections.abc import Sequence

from converter.codegen import CDialect, Value
from converter.codegen.device import DeviceDialect, DeviceWriter
from converter.ir import DType


class CudaDialect(CDialect, DeviceDialect):
    group_id = "(index_t)blockIdx.x"
    thread_id = "(index_t)threadIdx.x"
    barrier = "__syncthreads();"

    def supports(self, dtype: DType) -> bool:
        return dtype.kind in "biu" or dtype.name in ("float32", "float64")

    def multiply_add(self, a: Value, b: Value, c: Value) -> str:
        return f"{'fmaf' if a.dtype.name == 'float32' else 'fma'}({a.text}, {b.text}, {c.text})"

    def declare_shared(self, name: str, dtype: DType, size: int, *, quads: bool) -> str:
        return f"__shared__ {f'Quad<{self.type(dtype)}>' if quads else self.type(dtype)} {name}[{size}];"

    def declare_quad(self, name: str, text: str) -> str:
        return f"const auto {name} = {text};"

    def quad(self, values: Sequence[Value]) -> str:
        return f"quad<{self.type(values[0].dtype)}>({', '.join(value.text for value in values)})"

    def load_quad(self, argument: int, dtype: DType, index: str) -> str:
        return f"quads(a{argument})[{index}]"

    def store_quad(self, argument: int, index: str, values: Sequence[Value]) -> str:
        return f"quads(a{argument})[{index}] = {self.quad(values)};"

    def kernel(self, name: str, k: DeviceWriter) -> str:
        parameters = []
        for number, operand in enumerate(k.arguments):
            # With __restrict__ a load may move above wait_for_inputs(), which is safe for weights alone.
            is_weight = operand.storage is not None and operand.storage.value is not None
            const, restrict = "" if number in k.written else "const ", "__restrict__ " if is_weight else ""
            parameters.append(f"{const}{self.type(operand.dtype)} *{restrict}a{number}")
        parameters += [f"index_t d{number}" for number in range(len(k.sizes))]
        head = f'extern "C" __global__ void __launch_bounds__({k.threads}) {name}({", ".join(parameters)}) {{'
        return "\n    ".join([head, *k.shared, "wait_for_inputs();", *k.lines]) + "\n}"
