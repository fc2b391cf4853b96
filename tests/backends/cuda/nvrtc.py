"""NVRTC from its wheel, which compiles without a GPU."""

import ctypes
import importlib.metadata
from functools import cache

from converter_to_cuda.driver import COMPILER_OPTIONS

ARCHITECTURES = ("sm_80", "sm_90")
WHEEL = "nvidia-cuda-nvrtc-cu12"

_CUPY_OPTIONS = ("--std=c++17", "-ftz=true", "--device-as-default-execution-space")


@cache
def library():
    """None if the wheel is not installed."""
    try:
        paths = {file.name: file.locate() for file in importlib.metadata.files(WHEEL)}
    except importlib.metadata.PackageNotFoundError:
        return None
    return ctypes.CDLL(paths["libnvrtc.so.12"])


def compile_for(architecture, source, *options):
    """Compiles to machine code with the options that CuPy gives, and returns the log."""
    nvrtc, program, size = library(), ctypes.c_void_p(), ctypes.c_size_t()
    assert nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.encode(), b"kernels.cu", 0, None, None) == 0
    words = [word.encode() for word in (*COMPILER_OPTIONS, *_CUPY_OPTIONS, f"-arch={architecture}", *options)]
    status = nvrtc.nvrtcCompileProgram(program, len(words), (ctypes.c_char_p * len(words))(*words))
    nvrtc.nvrtcGetProgramLogSize(program, ctypes.byref(size))
    log = ctypes.create_string_buffer(size.value)
    nvrtc.nvrtcGetProgramLog(program, log)
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    assert status == 0, f"NVRTC refuses the kernels for {architecture}:\n{log.value.decode()}"
    return log.value.decode()
