"""Puts an emitted package together."""

from pathlib import Path

from converter.memory import Plan
from converter_to_numpy.model_writer import ModelWriter
from converter_to_numpy.weights import write_weights

_INIT = '''\
"""A converted model, which needs only NumPy: `Model().run({name: array})` gives `{name: array}`."""

from .model import Model
from .runtime.network import RunError

__all__ = ["Model", "RunError"]
'''


def write_package(plan: Plan, folder: Path) -> None:
    writer = ModelWriter(plan)
    files = {"__init__.py": _INIT, "model.py": writer.text()}
    files |= {f"{name}.py": excerpt.text() for name, excerpt in writer.excerpts.items() if excerpt}
    files |= {f"runtime/{path.name}": path.read_text("utf-8") for path in Path(__file__).parent.glob("runtime/*.py")}
    (folder / "runtime").mkdir(parents=True)
    for name, text in files.items():
        (folder / name).write_bytes(text.encode())
    write_weights(writer.weights, folder)
