"""Recurrent layers and attention, with and without masks."""

from .draw import generator


def _recurrent(d, **options):
    kind = d.pick("SimpleRNN", "GRU", "LSTM")
    options = {"use_bias": d.pick(True, True, False), "go_backwards": d.flag(), "return_sequences": d.flag()} | options
    options["activation"] = d.pick("tanh", "tanh", "relu", "softsign")
    if kind != "SimpleRNN":
        options["recurrent_activation"] = d.pick("sigmoid", "sigmoid", "hard_sigmoid")
    if kind == "GRU":
        options["reset_after"] = d.flag()
    return vars(d.layers)[kind](3, **options)


def _both_ways(d, mode, **options):
    """Keras 3 cannot wrap a layer that goes backwards."""
    return d.layers.Bidirectional(_recurrent(d, go_backwards=d.version == 2 and d.flag(), **options), mode)


@generator
def recurrent_layers(d):
    x = d.sequence(5, 4)
    first = _recurrent(d, return_state=True)
    states = [d.input(3) for _ in range(2 if isinstance(first, d.layers.LSTM) else 1)] if d.flag() else None
    return [*first(x, initial_state=states), _recurrent(d, zero_output_for_mask=d.flag())(x)]


@generator
def bidirectional(d):
    mode, x = d.pick("concat", "sum", "mul", "ave", None), d.sequence(5, 4)
    results = _both_ways(d, mode, return_state=d.flag())(x)
    return list(results) if isinstance(results, list | tuple) else [results]


@generator
def cells(d):
    parts = [vars(d.layers)[f"{kind}Cell"](d.randint(2, 4)) for kind in d.sample(["SimpleRNN", "GRU", "LSTM"], 2)]
    return [d.layers.RNN(d.pick(parts, parts[0]), return_sequences=d.flag(), go_backwards=d.flag())(d.sequence(5, 4))]


@generator
def stateful(d):
    x = d.input(4, 2, batch=2)
    both_ways = _both_ways(d, "concat", stateful=True)
    return [_recurrent(d, stateful=True)(x), both_ways(x)]


@generator
def convolutional_lstm(d):
    rank = d.pick(1, 2)
    options = {"padding": d.pick("same", "valid"), "strides": d.randint(1, 2), "return_sequences": d.flag()}
    layer = vars(d.layers)[f"ConvLSTM{rank}D"](2, d.randint(1, 3), go_backwards=d.flag(), **options)
    return [layer(d.input(3, *d.sizes(rank, 4, 6), 2))]


@generator
def travelling_masks(d):
    """Whether a mask gets through a layer shows in the average after it."""
    kinds = d.layers
    between = [
        lambda: kinds.Dense(3),
        lambda: kinds.Conv1D(3, 1),
        lambda: kinds.Dropout(0.5),
        lambda: kinds.BatchNormalization(),
        lambda: kinds.LayerNormalization(),
        lambda: kinds.Activation("tanh"),
        lambda: kinds.Rescaling(2.0),
        lambda: kinds.TimeDistributed(kinds.Dense(3)),
        lambda: _both_ways(d, "concat", return_sequences=True),
        lambda: _recurrent(d, return_sequences=True),
        lambda: d.keras.Sequential([kinds.Dense(3)]),
    ]
    if d.flag():
        parts = [kinds.Embedding(9, 4, mask_zero=True), *(make() for make in d.sample(between, 2))]
        return d.keras.Sequential([d.tokens(5), *parts, kinds.GlobalAveragePooling1D()])
    x = kinds.Embedding(9, 4, mask_zero=True)(d.tokens(5))
    return [kinds.GlobalAveragePooling1D()(make()(x)) for make in between]


@generator
def merged_masks(d):
    x, y = d.sequence(5, 4), d.layers.Embedding(9, 4, mask_zero=True)(d.tokens(5))
    merged = [vars(d.layers)[kind]()([x, y]) for kind in ("Add", "Multiply", "Maximum", "Concatenate")]
    return merged + [d.layers.GlobalAveragePooling1D()(z) for z in merged]


@generator
def attention(d):
    d.forms = d.forms if d.version == 2 else ["keras", "json"]  # Keras 3 cannot read this layer back from an .h5 file
    tensors = [d.sequence(4, 3), d.sequence(5, 3)]
    kinds = (
        d.layers.Attention(use_scale=d.flag(), score_mode=d.pick("dot", "concat")),
        d.layers.AdditiveAttention(d.flag()),
    )
    return [y for kind in kinds for y in kind(tensors, use_causal_mask=d.flag(), return_attention_scores=True)]


@generator
def multi_head_attention(d):
    query, value = d.sequence(4, 6), d.sequence(5, 6)
    options = {"use_bias": d.flag(), "dropout": d.pick(0, 0.1)}
    if d.version == 3:
        options |= {"use_gate": d.flag(), "sliding_window": d.pick(None, 2)}
    if d.version == 3 and d.flag():
        layer = d.layers.GroupQueryAttention(3, 4, 2, **options)
    else:
        layer = d.layers.MultiHeadAttention(2, 3, d.pick(None, 2), output_shape=d.pick(None, (5,), (2, 2)), **options)
    arguments = {"use_causal_mask": d.flag(), "return_attention_scores": d.flag()}
    if d.flag():
        arguments["attention_mask"] = d.input(4, 5, dtype="bool", make=lambda shape: d.numbers.random(shape) < 0.7)
    results = layer(query, value, **arguments)
    return list(results) if isinstance(results, tuple) else [results]


@generator
def attention_over_images(d):
    x = d.input(3, 4, 5)
    return list(
        d.layers.MultiHeadAttention(2, 3, attention_axes=d.pick(None, (1,), (2,)))(x, x, return_attention_scores=True)
    )
