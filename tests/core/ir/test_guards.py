"""What a guard tells the user."""

import pytest

from converter.ir import Guard, Symbol, dims

N, H, READ = Symbol("n"), Symbol("h"), Symbol("size1", signed=True)


@pytest.mark.parametrize(
    ("left", "relation", "right", "demand"),
    [
        (H, ">=", 11, "why (needs h >= 11)"),
        (dims.is_zero(N - 1), "==", 0, "why (needs n != 1)"),
        (dims.is_zero(H - 4), "==", 1, "why (needs h == 4)"),
        (1 - dims.is_zero(H // 32 - 1), "==", 0, "why (needs h // 32 == 1)"),
        (dims.maximum(N - 3, 0) * dims.minimum(H, 2), "==", 4, "why"),
        (READ, ">=", 0, "why"),
    ],
)
def test_a_guard_gives_only_formulas_that_a_user_can_read(left, relation, right, demand):
    assert Guard(left, relation, right, "why").demand == demand
