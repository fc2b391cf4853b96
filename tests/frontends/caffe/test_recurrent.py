import numpy as np
import pytest

from converter import ConverterError
from tests.frontends.caffe.nets import assert_close, declare, floats, layer

X, MARKERS = floats(4, 2, 3), np.float32([[0, 1], [1, 1], [1, 0], [0.5, 1]])
ZEROS = np.zeros((2, 3))
THREE = "recurrent_param { num_output: 3 }"


def lstm_blobs(seed):
    return [floats(12, 3, seed=seed), floats(12, seed=seed), floats(12, 3, seed=seed + 1)]


def lstm(sequence, blobs, hidden=ZEROS, cell=ZEROS, extra=0):
    weights, bias, recurrence = blobs
    outputs = []
    for x, marker in zip(sequence, MARKERS[..., None]):
        gates = x @ weights.T + bias + extra + marker * hidden @ recurrence.T
        admit, forget, emit, _ = np.split(1 / (1 + np.exp(-gates)), 4, 1)
        cell = marker * forget * cell + admit * np.tanh(gates[:, 9:])
        hidden = emit * np.tanh(cell)
        outputs.append(hidden)
    return np.array(outputs), hidden, cell


def test_stacked_lstms_keep_their_state_until_reset(build):
    text = declare(x=X.shape, cont=MARKERS.shape) + layer("LSTM", "x cont", "a", THREE)
    model = build(text + layer("LSTM", "a cont", "y", THREE), {"a": lstm_blobs(0), "y": lstm_blobs(2)})
    lower, *lower_state = lstm(X, lstm_blobs(0))
    first, *upper_state = lstm(lower, lstm_blobs(2))
    second = lstm(lstm(X, lstm_blobs(0), *lower_state)[0], lstm_blobs(2), *upper_state)[0]
    inputs = {"x": X, "cont": MARKERS}
    assert_close(model.run(inputs)["y"], first)
    assert_close(model.run(inputs)["y"], second)
    model.reset()
    assert_close(model.run(inputs)["y"], first)


def test_exposed_state_and_a_static_input(run):
    blobs, static, static_weights, states = lstm_blobs(0), floats(2, 5), floats(12, 5), floats(2, 1, 2, 3)
    text = layer("LSTM", "x cont s h0 c0", "y h c", "recurrent_param { num_output: 3 expose_hidden: true }")
    weights, dynamic = {"y": [*blobs[:2], static_weights, blobs[2]]}, {"x": ["t", "n", 3], "cont": ["t", "n"]}
    got = run(text, weights, dynamic, x=X, cont=MARKERS, s=static, h0=states[0], c0=states[1])
    sequence, hidden, cell = lstm(X, blobs, *states[:, 0], extra=static @ static_weights.T)
    for name, expected in [("y", sequence), ("h", hidden[None]), ("c", cell[None])]:
        assert_close(got[name], expected)


def test_lstm_unit(run):
    weights, bias, _ = blobs = lstm_blobs(0)
    cell = floats(1, 2, 3)
    got = run(layer("LSTMUnit", "c0 gates cont", "c h"), c0=cell, gates=X[:1] @ weights.T + bias, cont=MARKERS[:1])
    _, expected_hidden, expected_cell = lstm(X[:1], blobs, cell=cell[0])
    assert_close(got["h"][0], expected_hidden)
    assert_close(got["c"][0], expected_cell)


def test_rnn_projects_its_hidden_state(run):
    (weights, recurrence, projection), (bias, output_bias) = floats(3, 3, 3), floats(2, 3)
    hidden, expected = ZEROS, []
    for x, marker in zip(X, MARKERS[..., None]):
        hidden = np.tanh(x @ weights.T + bias + marker * hidden @ recurrence.T)
        expected.append(np.tanh(hidden @ projection.T + output_bias))
    blobs = {"y": [weights, bias, recurrence, projection, output_bias]}
    assert_close(run(layer("RNN", "x cont", "y", THREE), blobs, x=X, cont=MARKERS), expected)


def test_a_layer_in_place_on_the_state_of_a_single_step_is_refused(run):
    text = layer("LSTM", "x cont", "y", THREE) + layer("ReLU", "y", "y", name="relu")
    with pytest.raises(ConverterError, match="a top of its own"):
        run(text, {"y": lstm_blobs(0)}, x=X[:1], cont=MARKERS[:1])
