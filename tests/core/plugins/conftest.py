import os
import subprocess
import sys

import pytest


@pytest.fixture
def install(tmp_path):
    """Makes a distribution with the given plugins visible to the `python` fixture."""

    def write_metadata(distribution, frontends, backends=None):
        (info := tmp_path / f"{distribution}-1.2.dist-info").mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {distribution}\nVersion: 1.2\n")
        lines = []
        for group, plugins in ("frontends", frontends), ("backends", backends or {}):
            lines += [f"[converter.{group}]", *(f"{name} = {target}" for name, target in plugins.items())]
        (info / "entry_points.txt").write_text("\n".join(lines))

    return write_metadata


@pytest.fixture
def python(tmp_path):
    """Runs a module in a new process, which finds plugins afresh, and demands the exit status."""

    def run(*arguments, status=0):
        command, environment = [sys.executable, "-m", *map(str, arguments)], os.environ | {"COLUMNS": "300"}
        result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)
        assert result.returncode == status, result.stdout + result.stderr
        return result.stdout + result.stderr

    return run
