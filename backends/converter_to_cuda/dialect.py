"""CUDA C++: C, with threads and shared memory."""

from converter.ir import DType
from converter.kernels import CDialect, Value
from converter.kernels.device import DeviceDialect, DeviceWriter


class CudaDialect(CDialect, DeviceDialect):
    group_id = "(index_t)blockIdx.x"
    thread_id = "(index_t)threadIdx.x"
    barrier = "__syncthreads();"

    def supports(self, dtype: DType) -> bool:
        return dtype.kind in "biu" or dtype.name in ("float32", "float64")

    def multiply_add(self, a: Value, b: Value, c: Value) -> str:
        return f"{'fmaf' if a.dtype.name == 'float32' else 'fma'}({a.text}, {b.text}, {c.text})"

    def declare_array(self, name: str, dtype: DType, size: int, *, shared: bool) -> str:
        return f"{'__shared__ __align__(16) ' * shared}{self.type(dtype)} {name}[{size}];"

    def kernel(self, name: str, k: DeviceWriter) -> str:
        parameters = [
            f"{'const ' * (number not in k.written)}{self.type(operand.dtype)} *__restrict__ a{number}"
            for number, operand in enumerate(k.arguments)
        ]
        parameters += [f"index_t d{number}" for number in range(len(k.sizes))]
        head = f'extern "C" __global__ void __launch_bounds__({k.threads}) {name}({", ".join(parameters)}) {{'
        return "\n    ".join([head, *k.shared, *k.lines]) + "\n}"
