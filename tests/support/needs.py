"""A test that needs a program is skipped without it, except in CI."""

import os
import shutil

import pytest


def require(is_there, what):
    if not is_there:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {what}")


def need(*programs):
    for program in programs:
        require(shutil.which(program), program)
