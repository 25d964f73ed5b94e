"""Stacked LSTMs whose weights are one flat vector, in cuDNN's order.

A cell is one direction of one layer. The vector has each cell's matrices for the input and for the
hidden state, and then each cell's two biases. The gates are input, forget, candidate and output.
"""

from __future__ import annotations

import functools
import math
from typing import Any

from jax._src.control.scan import scan
from jax._src.core.values import Array, ArrayLike
from jax._src.nn.activations import sigmoid
from jax._src.numpy import manipulation, products, ranges, ufuncs
from jax._src.numpy.operands import operand, promote
from jax._src.random.continuous import uniform
from jax._src.types.shapes import Shape

ByCell = dict[int, Array]


def _shapes(input_size: int, hidden_size: int, num_layers: int, bidirectional: bool) -> list[Shape]:
    directions, gates = 1 + bool(bidirectional), 4 * hidden_size
    widths = [input_size] * directions + [directions * hidden_size] * directions * (num_layers - 1)
    matrices = [(gates, extent) for width in widths for extent in (width, hidden_size)]
    return matrices + [(gates,)] * len(matrices)


def get_num_params_in_lstm(
    input_size: int, hidden_size: int, num_layers: int, bidirectional: bool
) -> int:
    """The length of the vector of weights."""
    return sum(map(math.prod, _shapes(input_size, hidden_size, num_layers, bidirectional)))


def init_lstm_weight(
    rng: ArrayLike, input_size: int, hidden_size: int, num_layers: int, bidirectional: bool
) -> Array:
    """Weights that are uniform within `1 / sqrt(hidden_size)` of zero."""
    count = get_num_params_in_lstm(input_size, hidden_size, num_layers, bidirectional)
    bound = hidden_size**-0.5
    return uniform(rng, (count,), "float32", -bound, bound)


def unpack_lstm_weights(
    weights: ArrayLike, input_size: int, hidden_size: int, num_layers: int, bidirectional: bool
) -> tuple[ByCell, ByCell, ByCell, ByCell]:
    """The matrices for the input and for the hidden state, and the two biases, by cell."""
    shapes = _shapes(input_size, hidden_size, num_layers, bidirectional)
    rest, count = operand("lstm", weights), sum(map(math.prod, shapes))
    if rest.shape != (count,):
        raise ValueError(f"This LSTM has a vector of {count} weights, got the shape {rest.shape}.")
    parts = []
    for shape in shapes:
        parts.append(rest[: math.prod(shape)].reshape(shape))
        rest = rest[math.prod(shape) :]
    matrices, biases = parts[: len(parts) // 2], parts[len(parts) // 2 :]
    groups = matrices[::2], matrices[1::2], biases[::2], biases[1::2]
    for_input, for_hidden, input_bias, hidden_bias = (dict(enumerate(x)) for x in groups)
    return for_input, for_hidden, input_bias, hidden_bias


def _step(
    matrix: Array, precision: Any, state: tuple[Array, Array], now: tuple[Array, Array]
) -> tuple[tuple[Array, Array], Array]:
    (hidden, memory), (from_input, is_active) = state, now
    gates = from_input + products.matmul(hidden, matrix.T, precision=precision)
    enter, keep, candidate, leave = manipulation.split(gates, 4, -1)
    new_memory = sigmoid(keep) * memory + sigmoid(enter) * ufuncs.tanh(candidate)
    output = sigmoid(leave) * ufuncs.tanh(new_memory)
    where_active = functools.partial(ufuncs.where, is_active)
    return (where_active(output, hidden), where_active(new_memory, memory)), where_active(output, 0)


def lstm(
    x: ArrayLike,
    h_0: ArrayLike,
    c_0: ArrayLike,
    weights: ArrayLike,
    seq_lengths: ArrayLike,
    input_size: int,
    hidden_size: int,
    num_layers: int,
    dropout: float,
    bidirectional: bool,
    precision: Any = None,
) -> tuple[Array, Array, Array]:
    """Runs a stacked LSTM over sequences, on any platform.

    Args:
      x: of the shape [batch, time, input_size].
      h_0, c_0: the first hidden state and memory, of the shape [cells, batch, hidden_size].
      weights: all of them in one vector, as `init_lstm_weight` makes it.
      seq_lengths: the length of each sequence. What follows it in `x` is ignored.
      input_size, hidden_size, num_layers: the sizes that the weights were made for. They are
        static.
      dropout: must be 0, since there is no key to draw with.
      bidirectional: whether each layer has a second cell, which runs backwards in time.
      precision: that of the matrix products.

    Returns:
      The last layer's outputs, which are zero past a sequence's end, and the last `h` and `c`.
    """
    if dropout:
        raise NotImplementedError("lstm has no key for dropout. Apply it between separate calls.")
    inputs, hidden, memory, weights = promote("lstm", x, h_0, c_0, weights)
    lengths, directions = operand("lstm", seq_lengths), 1 + bool(bidirectional)
    state_shape = (directions * num_layers, *lengths.shape, hidden_size)
    fits = inputs.ndim == 3 and (inputs.shape[::2], lengths.ndim) == (
        (*lengths.shape, input_size),
        1,
    )
    if not fits or not hidden.shape == memory.shape == state_shape:
        raise ValueError(
            f"lstm needs x [batch, time, {input_size}], seq_lengths [batch], and h_0 and c_0 "
            f"[{state_shape[0]}, batch, {hidden_size}]. It got {inputs.shape}, {lengths.shape}, "
            f"{hidden.shape} and {memory.shape}."
        )
    parts = unpack_lstm_weights(weights, input_size, hidden_size, num_layers, bidirectional)
    is_active = ranges.arange(inputs.shape[1])[:, None, None] < lengths[None, :, None]
    inputs, ends = ufuncs.where(is_active, manipulation.swapaxes(inputs, 0, 1), 0), []
    for layer in range(num_layers):
        outputs = []
        for direction in range(directions):
            cell = layer * directions + direction
            for_input, for_hidden, input_bias, hidden_bias = (part[cell] for part in parts)
            from_input = products.matmul(inputs, for_input.T, precision=precision)
            steps = from_input + (input_bias + hidden_bias)[None, None], is_active
            step = functools.partial(_step, for_hidden, precision)
            end, output = scan(step, (hidden[cell], memory[cell]), steps, reverse=direction == 1)
            ends.append(end)
            outputs.append(output)
        inputs = manipulation.concatenate(outputs, -1)
    last_hidden, last_memory = map(manipulation.stack, zip(*ends, strict=True))
    return manipulation.swapaxes(inputs, 0, 1), last_hidden, last_memory
