"""Compiles CUDA source for the host, against the shim."""

import ctypes
import os
import re
import subprocess
import tempfile
from functools import cache
from pathlib import Path

COMPILER = os.environ.get("CXX", "c++")

_HERE = Path(__file__).parent
_ASSEMBLY = re.compile(r'asm(?: volatile)?\(\s*"([\w.]+) ([^"]*)"(.*?)\);', re.DOTALL)


class Module:
    def __init__(self, source):
        self.parameters = dict(re.findall(r"__global__ void __launch_bounds__\(\d+\) (\w+)\(([^)]*)\)", source))
        entries = "".join(f"ENTRY({name})\n" for name in self.parameters)
        _scheduler()
        self._library = _build(f'#include "shim.h"\n{_ASSEMBLY.sub(_as_call, source)}\n{entries}', "-O0")

    def launch(self, name, blocks, threads, arguments):
        """The arguments are ctypes pointers and integers."""
        kinds = [ctypes.c_void_p if "*" in text else ctypes.c_int32 for text in self.parameters[name].split(",")]
        assert kinds == list(map(type, arguments))
        pointers = (ctypes.c_void_p * len(arguments))(*map(ctypes.addressof, arguments))
        agreed = _scheduler().launch(self._library[f"enter_{name}"], blocks, threads, pointers)
        assert agreed, f"the threads of {name} do not all reach the same barriers"


def _as_call(match):
    """Inline PTX as a call of the shim's function for that instruction."""
    instruction, template, constraints = match.groups()
    operands = re.findall(r"\((\w+)\)", constraints)
    arguments = [operands[int(number)] for number in re.findall(r"%(\d+)", template)]
    return f"{instruction.replace('.', '_')}({', '.join(arguments)});"


@cache
def _scheduler():
    library = _build((_HERE / "shim.cpp").read_text(), "-O2", ctypes.RTLD_GLOBAL)
    library.launch.restype = ctypes.c_bool
    return library


def _build(source, optimization, mode=ctypes.RTLD_LOCAL):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "kernels.so"
        options = ["-std=c++17", optimization, "-ffp-contract=off", "-shared", "-fPIC", "-Wl,-Bsymbolic", f"-I{_HERE}"]
        subprocess.run([COMPILER, *options, "-o", path, "-x", "c++", "-"], input=source.encode(), check=True)
        return ctypes.CDLL(path, mode)
