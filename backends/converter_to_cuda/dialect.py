"""CUDA C++: C, with threads and shared memory."""

from collections.abc import Sequence
from pathlib import Path

from converter.codegen import SCALARS_HEADER, CDialect, Value
from converter.codegen.device import Access, DeviceDialect, DeviceWriter, Pages, used_definitions
from converter.ir import DType

_HERE = Path(__file__).parent
_ACCESSES = {
    "load": "{tensor}[{index}]",
    "store": "{tensor}[{index}] = {value};",
    "load_quad": "load_quad({tensor}, {index})",
    "store_quad": "store_quad({tensor}, {index}, {value});",
    "atomic_max": "atomicMax(&{tensor}[{index}], {value});",
}


class CudaDialect(DeviceDialect, CDialect):
    group_id = "(index_t)blockIdx.x"
    thread_id = "(index_t)threadIdx.x"
    barrier = "__syncthreads();"

    def __init__(self, *, tensor_cores: bool) -> None:
        headers = [_HERE / "prelude.h", SCALARS_HEADER] + ([_HERE / "tensor_cores.h"] if tensor_cores else [])
        self._library = "\n".join(header.read_text("utf-8") for header in headers)

    def supports(self, dtype: DType) -> bool:
        return dtype.kind in "biu" or dtype.name in ("float16", "float32", "float64")

    def type(self, dtype: DType) -> str:
        return "Half" if dtype.name == "float16" else super().type(dtype)

    def multiply_add(self, a: Value, b: Value, c: Value) -> str:
        return f"{'fmaf' if a.dtype.name == 'float32' else 'fma'}({a.text}, {b.text}, {c.text})"

    def dot_of_bytes(self, a: Value, b: Value, total: Value) -> str:
        return f"dot_of_bytes({a.text}, {b.text}, {total.text})"

    def declare_shared(self, name: str, dtype: DType, size: int, *, quads: bool) -> str:
        return f"__shared__ {f'Quad<{self.type(dtype)}>' if quads else self.type(dtype)} {name}[{size}];"

    def declare_quad(self, name: str, text: str) -> str:
        return f"const auto {name} = {text};"

    def quad(self, values: Sequence[Value]) -> str:
        return f"quad<{self.type(values[0].dtype)}>({', '.join(value.text for value in values)})"

    def access(self, kind: Access, tensor: str, dtype: DType, index: str, value: str = "") -> str:
        if kind == "load_quad" and dtype.name == "float16":
            return f"load_widened_quad({tensor}, {index})"
        return _ACCESSES[kind].format(tensor=tensor, index=index, value=value)

    def kernel(self, name: str, comment: str, k: DeviceWriter, pages: Pages) -> str:
        parameters = []
        for tensor in k.tensors:
            # With __restrict__ a load may move above wait_for_inputs(), which is safe for weights alone.
            const, restrict = "" if tensor.is_written else "const ", "__restrict__ " if tensor.is_constant else ""
            parameters.append(f"{const}{self.type(tensor.operand.dtype)} *{restrict}{tensor.name}")
        parameters += [f"index_t {size}" for size in k.size_arguments]
        head = f'{comment}\nextern "C" __global__ void __launch_bounds__({k.threads}) {name}('
        head += ",".join(f"\n    {parameter}" for parameter in parameters) + "\n) {"
        return "\n    ".join([head, *k.shared, "wait_for_inputs();", *k.lines]) + "\n}"

    def source(self, kernels: Sequence[str]) -> str:
        code = "\n\n".join(kernels)
        return f"// The kernels of a model, for NVRTC.\n\n{used_definitions(self._library, code)}\n\n{code}\n"
