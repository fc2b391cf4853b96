import numpy as np

from converter.ir import Quantization, layers
from converter_to_c.selection.linear_sums import find_linear_sum


def test_most_additions_have_a_cheap_formula_and_each_is_exact_in_32_bits():
    random, found = np.random.default_rng(0), 0
    for trial in range(24):
        dtype, function = np.dtype(random.choice(["int8", "uint8"])), ("add", "sub")[trial % 2]
        low, high = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
        scales = random.uniform(0.02, 0.2, 3).astype(np.float32).tolist()
        *encodings, output = (Quantization((scale,), (int(random.integers(low, high)),)) for scale in scales)
        operator = layers.IntegerOperator(layers.Elementwise(function), tuple(encodings), output, dtype)
        slopes = scales[0] / scales[2], scales[1] / scales[2] * (1 if function == "add" else -1)
        if not (linear := find_linear_sum(operator, (dtype, dtype), slopes, low, high)):
            continue
        found += 1
        x, y = np.meshgrid(*[np.arange(low, high + 1)] * 2)
        total = (x * linear.factors[0] + y * linear.factors[1] + linear.offset).astype(np.int32)
        results = np.clip((((total >> (linear.shift - 1)) + 1) >> 1) + linear.zero_point, low, high)
        np.testing.assert_array_equal(results, operator.evaluate(x.astype(dtype), y.astype(dtype)))
    assert found > 12
