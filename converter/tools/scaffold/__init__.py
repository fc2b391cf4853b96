"""Writes the package that a new frontend starts from."""

import re
from pathlib import Path
from string import Template

from converter.conversion.output import staged
from converter.conversion.registry import frontend_names
from converter.errors import ConverterError, os_errors
from converter.plugins import INTERFACE_VERSION

_TEMPLATE = Path(__file__).parent / "template"


def write_frontend(name: str, folder: Path) -> None:
    if not re.fullmatch(r"[a-z][a-z0-9]*(_[a-z0-9]+)*", name):
        raise ConverterError(f"{name!r} cannot name a format", hint="use small letters, digits and _, as in my_format2")
    if name in frontend_names():
        raise ConverterError(f"a frontend called {name} is installed already", hint="choose another name")
    package = f"converter_from_{name}"
    words = {"name": name, "package": package, "interface": INTERFACE_VERSION}
    with os_errors(folder):
        if folder.exists():
            raise ConverterError(f"{folder} exists", hint="move it, or choose another folder with -o")
        with staged(folder, force=False) as new:
            for source in _TEMPLATE.rglob("*.in"):
                parts = source.relative_to(_TEMPLATE).with_suffix("").parts
                target = new.joinpath(*(package if part == "package" else part for part in parts))
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_text(Template(source.read_text("utf-8")).substitute(words), "utf-8")
