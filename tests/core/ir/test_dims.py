import operator

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from converter import ConverterError
from converter.ir import Symbol
from converter.ir.dims import bounds, ceil_div, format_dim, is_at_least, maximum, minimum, substitute

h, w, shift = Symbol("h"), Symbol("w"), Symbol("shift", signed=True)
SYMBOLIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "min": minimum, "max": maximum}
SYMBOLIC |= {"//": operator.floordiv, "%": operator.mod}
PLAIN = SYMBOLIC | {"min": min, "max": max}

trees = st.recursive(
    st.sampled_from([h, w, shift]) | st.integers(-6, 6),
    lambda inner: (
        st.tuples(st.sampled_from(["+", "-", "*", "min", "max"]), inner, inner)
        | st.tuples(st.sampled_from(["//", "%"]), inner, st.sampled_from([-3, 1, 2, 3, 4, 6, ("+", w, 1)]))
    ),
    max_leaves=8,
)
values = st.fixed_dictionaries({h: st.integers(0, 40), w: st.integers(0, 40), shift: st.integers(-9, 9)})


def fold(tree, functions, leaves):
    if isinstance(tree, tuple):
        return functions[tree[0]](*(fold(branch, functions, leaves) for branch in tree[1:]))
    return leaves.get(tree, tree)


@settings(max_examples=600)
@given(trees, values)
def test_an_expression_means_what_integers_would_give(tree, sizes):
    dim, expected = fold(tree, SYMBOLIC, {}), fold(tree, PLAIN, sizes)
    assert substitute(dim, sizes) == expected
    assert eval(format_dim(dim, lambda symbol: f"({sizes[symbol]})")) == expected
    assert bounds(dim)[0] <= expected <= bounds(dim)[1]


@settings(max_examples=400)
@given(trees, trees, values)
def test_what_is_proved_holds(left, right, sizes):
    proved = is_at_least(fold(left, SYMBOLIC, {}), fold(right, SYMBOLIC, {}))
    assert not proved or fold(left, PLAIN, sizes) >= fold(right, PLAIN, sizes)


@pytest.mark.parametrize(
    ("dim", "simple"),
    [
        (ceil_div(ceil_div(h, 2), 2), (h + 3) // 4),
        ((h - 1) // 2 + 1, ceil_div(h, 2)),
        ((h - 2) * (w + 1) * 6 // (w + 1), 6 * h - 12),
        (minimum(h // 2, h), h // 2),
        (maximum(2 * ceil_div(h, 2) - h, 0), 2 * ceil_div(h, 2) - h),
        (maximum(maximum(h, w), h), maximum(w, h)),
    ],
)
def test_equal_sizes_have_one_form(dim, simple):
    assert dim == simple


@pytest.mark.parametrize("use", [int, bool, range])
def test_a_dynamic_size_is_refused_where_a_number_is_needed(use):
    with pytest.raises(ConverterError, match="--input-shape"):
        use(h + 1)


def test_an_expression_cannot_grow_without_bound():
    dim = h
    with pytest.raises(ConverterError, match="intricate"):
        for _ in range(40):
            dim = (dim + w) // 3 + (dim + 1) // 5
