from functools import partial

import pytest

from converter.passes import fuse
from tests.core.passes.support import conv, layers_after


def residual_block(b, x):
    return b.clip(b.add(x, conv(b, x, pad=1)), 0, 6)


def many_steps(b, x):
    for _ in range(12):
        x = b.elementwise("sin", x)
    return x


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (residual_block, "Conv+add+clip"),
        (lambda b, x: b.mul(y := conv(b, x), y), "Conv+mul"),
        (lambda b, x: [y := conv(b, x), b.mul(y, 2)], "Conv mul"),
        (lambda b, x: b.add(y := conv(b, x), b.mul(y, 2)), "Conv mul+add"),
        (lambda b, x: b.add(conv(b, x, outputs=1, pad=1), x), "Conv add"),
        (lambda b, x: b.elementwise("less", conv(b, x), 0), "Conv less"),
        (many_steps, "sin" + "+sin" * 8 + " sin+sin+sin"),
    ],
)
def test_what_is_fused(function, expected):
    assert layers_after(partial(fuse, accepts=lambda layer, types: True), function) == expected


def test_the_backend_may_decline_a_step():
    def accepts(layer, types):
        return layer.epilogue[-1].function == "add"

    assert layers_after(partial(fuse, accepts=accepts), residual_block) == "Conv+add clip"
