"""Gathers the distinct kernels of a program, and puts them into files."""

import textwrap
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

from converter.codegen.device.dialect import Pages
from converter.codegen.device.naming import describe
from converter.codegen.device.steps import Launch
from converter.codegen.device.target import DeviceTarget
from converter.codegen.device.writer import DeviceWriter

_NAME, _COMMENT = "\0name", "\0comment"  # stand-ins, until it is known which layers share a kernel


@dataclass
class _Kernel:
    name: str
    description: dict[str, Any]
    layers: dict[str, None] = field(default_factory=dict)
    """What it computes: an ordered set."""


class KernelFiles:
    def __init__(self, target: DeviceTarget) -> None:
        self._target = target
        self._kernels: dict[str, _Kernel] = {}
        self._stems: Counter[str] = Counter()

    def add(self, launch: Launch, k: DeviceWriter, pages: Pages) -> str:
        """The name of the kernel that `k` has written. Equal kernels have one name."""
        text, stem = self._target.dialect.kernel(_NAME, _COMMENT, k, pages), launch.kernel.name
        if text not in self._kernels:
            self._stems[stem] += 1
            name = f"{stem}_{self._stems[stem]}"
            description: dict[str, Any] = {
                "file": self._target.kernel_file.format(name),
                "threads": k.threads,
                "tensors": [argument.name for argument in k.tensors],
                "sizes": list(k.size_arguments),
            }
            if self._target.page_bytes is not None:
                description |= {"arena_pages": pages.arena, "weights_pages": pages.weights}
            self._kernels[text] = _Kernel(name, description)
        self._kernels[text].layers[describe(launch.compute)] = None
        return self._kernels[text].name

    @property
    def descriptions(self) -> dict[str, dict[str, Any]]:
        return {kernel.name: kernel.description for kernel in self._kernels.values()}

    def texts(self) -> dict[str, str]:
        """By the names of the files."""
        files = defaultdict(list)
        for text, kernel in self._kernels.items():
            comments = (textwrap.fill(x, 120, initial_indent="// ", subsequent_indent="//     ") for x in kernel.layers)
            commented = text.replace(_COMMENT, "\n".join(comments))
            files[kernel.description["file"]].append(commented.replace(_NAME, kernel.name))
        return {name: self._target.dialect.source(kernels) for name, kernels in files.items()}
