"""Sets up `.venv` with this checkout in it, and runs a task there. Needs only Python.

python dev.py demo    converts a sample model and runs the result
python dev.py test    runs the tests; further arguments go to pytest
python dev.py lint    checks style, types and imports
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
TASKS = {
    "demo": [
        "converter convert models/tflite/digits.tflite -o build/digits --force",
        "converter run build/digits --input models/tflite/input.npz",
    ],
    "test": ["pytest --numprocesses auto --durations 10"],
    "lint": ["ruff check", "ruff format --check", "mypy", "lint-imports"],
}


def run(program: str, *arguments: str) -> None:
    print("$", program, *arguments, flush=True)
    if status := subprocess.run([PROGRAMS / program, *arguments], cwd=ROOT, check=False).returncode:
        sys.exit(status)


def main(task: str = "", *arguments: str) -> None:
    if task not in TASKS:
        sys.exit(__doc__)
    if not PROGRAMS.exists():
        venv.create(ENVIRONMENT, with_pip=True)
    run("python", "-m", "pip", "install", "--quiet", "--editable", "." if task == "demo" else f".[{task}]")
    for command in TASKS[task]:
        run(*command.split(), *arguments)


if __name__ == "__main__":
    main(*sys.argv[1:])
