"""Checks for a plugin's own tests. They need no test framework, and fail with an AssertionError."""

from converter.testing.answers import check_answers, runnable_backends
from converter.testing.contract import check_frontend

__all__ = ["check_answers", "check_frontend", "runnable_backends"]
