"""What the recorded models leave out of Paddle 1's sequences: refusals, and operators that Paddle's Python hides."""

import numpy as np
import pytest

from converter.errors import ConverterError
from tests.frontends.paddle.writer import floats, op

UNPAD = op("sequence_unpad", {"X": "x", "Length": "n"}, "rows")


def test_erasing_can_leave_a_sequence_empty(run):
    x, n = np.array([[1, 2, 3], [2, 2, 9], [4, 2, 5]]), np.array([3, 2, 3])
    erase = op("sequence_erase", "rows", "kept", tokens=[2, 5])
    pad = op("sequence_pad", {"X": "kept", "PadValue": "fill"}, {"Out": "y", "Length": "lengths"})
    y, lengths = run(UNPAD, erase, pad, outputs="y lengths", x=x, n=n, fill=np.array([-1]))
    assert (y[..., 0].tolist(), lengths.tolist()) == ([[1, 3], [-1, -1], [4, -1]], [2, 0, 1])


def test_a_length_past_the_batch_is_refused(run):
    with pytest.raises((ConverterError, ValueError), match="longer than the padded batch"):
        run(UNPAD, outputs="rows", x=floats(2, 3, 1), n=np.array([2, 4]))


def test_lengths_that_no_longer_fit_the_rows_are_refused(run):
    operators = UNPAD, op("reshape2", "rows", "more", shape=[-1, 1]), op("sequence_pool", "more", pooltype="SUM")
    with pytest.raises((ConverterError, ValueError), match="must add up to the number of rows"):
        run(*operators, x=floats(2, 3, 2), n=np.array([2, 3]))


def test_rows_without_lengths_are_refused(run):
    with pytest.raises(ConverterError, match="lengths of the sequences in X are not known"):
        run(op("sequence_pool", "x", pooltype="SUM"), x=floats(4, 2))
