"""Recurrent operators, each run three times."""

from tests.frontends.tflite.writer import Tensor

from .draw import generator

ACTIVATIONS = ["TANH", "TANH", "RELU", "RELU6", "RELU_N1_TO_1"]


def state(*shape):
    return Tensor(shape, is_variable=True)


def sequence(d, time_major, width):
    """An input sequence and its batch size."""
    batch, steps = d.ints(2, 1, 3)
    shape = [steps, batch, width] if time_major else [batch, steps, width]
    return d.input(d.values(shape), dynamic_axes=[0, 1] if d.is_dynamic else []), batch


def lstm_parameters(d, width, cells, size, coupled):
    def per_gate(*shape):
        return [None if coupled else d.weights(*shape), *(d.weights(*shape) for _ in range(3))]

    peepholes = per_gate(cells)[:3] if d.chance(0.4) else [None] * 3
    projection = [d.weights(size, cells), d.choice([None, d.weights(size)])] if size != cells else [None, None]
    return [*per_gate(cells, width), *per_gate(cells, size), *peepholes, *per_gate(cells), *projection]


def lstm_options(d):
    clips = {"cell_clip": d.choice([0, 0.5, 10]), "proj_clip": d.choice([0, 0.3])}
    return clips | {"fused_activation_function": d.choice(ACTIVATIONS)}


@generator
def lstm(d):
    width, cells, coupled = d.randint(1, 4), d.randint(3, 5), d.chance(0.3)
    size = d.choice([cells, cells, 2])
    if d.chance(0.3):
        kind, options, batch = "LSTM", {}, d.randint(1, 3)
        x = d.input(d.values([batch, width]))
    else:
        kind, options = "UNIDIRECTIONAL_SEQUENCE_LSTM", {"time_major": d.chance()}
        x, batch = sequence(d, options["time_major"], width)
    norms = [None if coupled else d.weights(cells), *(d.weights(cells) for _ in range(3))]
    norms = d.choice([[], [None] * 4, norms])
    d.repeat_runs()
    parameters = lstm_parameters(d, width, cells, size, coupled)
    return d.op(kind, x, *parameters, state(batch, size), state(batch, cells), *norms, **lstm_options(d), **options)


@generator
def bidirectional_lstm(d):
    width, cells, coupled, time_major, merge = d.randint(1, 4), d.randint(3, 5), d.chance(0.3), d.chance(), d.chance()
    size = d.choice([cells, cells, 2])
    x, batch = sequence(d, time_major, width)
    merge &= time_major or batch == 1  # else LiteRT writes past the end of the state
    parameters = [p for _ in range(2) for p in lstm_parameters(d, width, cells, size, coupled)]
    states = [state(batch, length) for length in (size, cells, size, cells)]
    second, second_weights = second_input(d, x, [not coupled, 1, 1, 1] * 2, cells, width)
    d.repeat_runs()
    options = lstm_options(d) | {"time_major": time_major, "merge_outputs": merge}
    inputs = [x, *parameters, *states, second, *second_weights]
    return d.op("BIDIRECTIONAL_SEQUENCE_LSTM", *inputs, out=["float32"] * (1 if merge else 2), **options)


def second_input(d, x, gates, *shape):
    """None; or one that feeds the backward direction; or one with weights of its own."""
    second = d.input(d.values(d.inputs[x.name].shape)) if d.chance() else None
    has_weights = second and d.chance()
    return second, [d.weights(*shape) if has_weights and present else None for present in gates]


def rnn_parameters(d, batch, width, units):
    return [d.weights(units, width), d.weights(units, units), d.weights(units), state(batch, units)]


@generator
def rnn(d):
    width, units, time_major = d.randint(1, 4), d.randint(1, 4), d.chance()
    x, batch = sequence(d, time_major, width)
    step = d.input(d.values([batch, width]))
    d.repeat_runs()
    options = {"fused_activation_function": d.choice([*ACTIVATIONS, "NONE"])}
    parameters = rnn_parameters(d, batch, width, units)
    whole = d.op("UNIDIRECTIONAL_SEQUENCE_RNN", x, *parameters, time_major=time_major, **options)
    return [whole, d.op("RNN", step, *rnn_parameters(d, batch, width, units), **options)]


@generator
def bidirectional_rnn(d):
    width, units, time_major, merge = d.randint(1, 4), d.randint(1, 4), d.chance(), d.chance()
    x, batch = sequence(d, time_major, width)
    second, second_weights = second_input(d, x, [1, 1], units, width)
    d.repeat_runs()
    inputs = [
        x,
        *rnn_parameters(d, batch, width, units),
        *rnn_parameters(d, batch, width, units),
        second,
        *second_weights,
    ]
    options = {"fused_activation_function": d.choice(ACTIVATIONS), "time_major": time_major, "merge_outputs": merge}
    return d.op("BIDIRECTIONAL_SEQUENCE_RNN", *inputs, out=["float32"] * (1 if merge else 2), **options)


@generator
def svdf(d):
    batch, width, units, rank, memory = d.ints(5, 1, 3)
    x = d.input(d.values([batch, width]))
    d.repeat_runs(3)
    weights = [d.weights(units * rank, width), d.weights(units * rank, memory), d.choice([None, d.weights(units)])]
    past = state(batch, memory * units * rank)
    return d.op("SVDF", x, *weights, past, rank=rank, fused_activation_function=d.choice([*ACTIVATIONS, "NONE"]))
