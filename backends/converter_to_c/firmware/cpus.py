"""The processors that `--cpu` names."""

from typing import NamedTuple

from converter.errors import ConverterError, unknown_name


class Cpu(NamedTuple):
    chunk: int
    """How many 8-bit weights of one channel its innermost loop takes at once."""
    kernel_bytes: int
    """About how much flash one more copy of a kernel takes."""
    has_pixel_tiles: bool = False
    """Whether a convolution widens four pixels at a time, for which it needs scratch memory."""


_PORTABLE, _DSP, _HELIUM = Cpu(1, 800), Cpu(4, 1400, has_pixel_tiles=True), Cpu(16, 700)

CPUS = {
    "cortex-m0plus": _PORTABLE,
    "cortex-m4": _DSP,
    "cortex-m7": _DSP,
    "cortex-m33": _DSP,
    "cortex-m55": _HELIUM,
    "rv32imc": _PORTABLE,
    "generic": _PORTABLE,
}


def find_cpu(name: str) -> Cpu:
    if name not in CPUS:
        raise ConverterError(f"--cpu: {unknown_name('processor', name, CPUS)}", hint="generic suits any processor")
    return CPUS[name]
