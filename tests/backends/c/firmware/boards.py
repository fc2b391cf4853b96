"""Builds a firmware package's example, for this machine or for one of qemu's boards."""

from converter.conversion.api import emit
from converter.plugins import EmitRequest
from tests.backends.c.tools import STRICT, ExampleProgram, run
from tests.support.needs import need
from tests.support.samples import ROOT

BOARDS = {"cortex-m0plus": "mps2-an385", "cortex-m4": "mps2-an386", "cortex-m55": "mps3-an547"}
SOURCES = ["example.c", "model.c", "weights.c"]


def firmware(graph, folder, **options):
    emit(graph, "c", EmitRequest(path=folder, options=options))


def on_this_machine(graph, folder, **options):
    """The portable loops take any processor's layout, and the sanitizers watch them."""
    firmware(graph, folder, **options)
    flags = ["-std=c99", "-pedantic", "-O0", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    run("cc", *flags, *STRICT, "-o", "example", *SOURCES, "-lm", cwd=folder)
    return ExampleProgram(graph, folder, "env", "ASAN_OPTIONS=detect_leaks=0", "./example")


def on_board(graph, folder, cpu, **options):
    need("arm-none-eabi-gcc", "qemu-system-arm")
    firmware(graph, folder, cpu=cpu, **options)
    floats = "soft" if cpu == "cortex-m0plus" else "hard"
    target = [f"-mcpu={cpu}", "-mthumb", f"-mfloat-abi={floats}", "-O2", "--specs=rdimon.specs"]
    start = [ROOT / "examples" / "qemu" / "start.c", "-Wl,--section-start=.vectors=0"]
    run("arm-none-eabi-gcc", *target, *STRICT, "-o", "example.elf", *SOURCES, *start, "-lm", cwd=folder)
    qemu = f"qemu-system-arm -M {BOARDS[cpu]} -nodefaults -display none -semihosting -kernel example.elf"
    return ExampleProgram(graph, folder, "sh", "-c", f'timeout 100 {qemu} -append "$*"', "sh")
