"""The primitive that passes a signal through a cascade of recursive filters."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from jax._src import ops
from jax._src.control.scan import scan
from jax._src.core.primitive import Tangent
from jax._src.core.values import Array
from jax._src.custom_rules.linear_solve import custom_linear_solve
from jax._src.linalg import matrices
from jax._src.linalg.families import Core, NativePrimitive
from jax._src.transforms.jvp import jvp_call

# Up to here, a sum of shifted copies fuses into one loop. Beyond, it would be slow to compile.
_MOST_SHIFTS = 32


class RecursiveFilter(NativePrimitive):
    """(x, b, a, state) -> (y, final state), in transposed direct form II.

    Each section has a row of `b` and of `a`, whose first entry is taken for 1, and a row of
    `state`, which is shorter by one.
    """

    multiple_results = True
    core_ranks = (1, 2, 2, 2)

    def cores(self, x: Any, b: Any, a: Any, state: Any) -> list[Core]:
        count, order = state.shape[-2:]
        if not b.shape[-2:] == a.shape[-2:] == (count, order + 1) or 0 in (count, order):
            raise ValueError(
                f"{self} needs coefficients [..., sections, order + 1] and a state [..., sections, "
                f"order], which are not empty. It got {b.shape}, {a.shape} and {state.shape}."
            )
        return [Core(x.shape[-1:], x.dtype), Core((count, order), x.dtype)]

    def expand(self, x: Array, b: Array, a: Array, state: Array) -> list[Array]:
        def step(z: Array, sample: Array) -> tuple[Array, Array]:
            rows, sample = [], matrices.as_column(sample)
            for i in range(z.shape[-2]):
                y = z[..., i, :1] + b[..., i, :1] * sample
                later = _padded(z[..., i, 1:], 0, 1)
                rows.append(later + b[..., i, 1:] * sample - a[..., i, 1:] * y)
                sample = y
            return ops.stack(rows, z.ndim - 2), sample[..., 0]

        state, y = scan(step, state, ops.move_axis(x, x.ndim - 1, 0))
        return [ops.move_axis(y, 0, x.ndim - 1), state]

    def jvp(self, primals: Sequence[Array], tangents: Sequence[Tangent]) -> Any:
        return self.bind(*primals), jvp_call(_by_polynomials, primals, tangents)[1]


recursive_filter_p = RecursiveFilter("recursive_filter")


def _padded(x: Array, before: int, after: int) -> Array:
    return ops.pad(x, ops.constant(x, 0), [(0, 0, 0)] * (x.ndim - 1) + [(before, after, 0)])


def convolved(taps: Array, x: Array) -> Array:
    """The full convolution along the last axis. `taps` is one vector, or one for each signal."""
    order, length = taps.shape[-1] - 1, x.shape[-1]
    if order < _MOST_SHIFTS or x.size == 0:
        taps = ops.broadcast_to_rank(taps, x.ndim)
        padded = _padded(x, order, order)
        terms = [
            taps[..., k : k + 1] * padded[..., order - k : 2 * order - k + length]
            for k in range(order + 1)
        ]
        return sum(terms[1:], terms[0])
    groups = math.prod(taps.shape[:-1])
    result = ops.conv_general_dilated(
        x.reshape(-1, groups, length),
        taps[..., ::-1].reshape(groups, 1, order + 1),
        [1],
        [(order, order)],
        feature_group_count=groups,
        precision=ops.Precision.HIGHEST,
    )
    return result.reshape(*x.shape[:-1], length + order)


def feed_forward(b: Array, x: Array, state: Array) -> tuple[Array, Array]:
    """The result and the final state of a filter without feedback."""
    length = x.shape[-1]
    whole = convolved(b, x) + _padded(state, 0, length)
    return whole[..., :length], whole[..., length:]


def _feed_back(a: Array, x: Array) -> tuple[Array, Array]:
    """Solves `convolved(a, y) = x` for `y`. The transposed system is the same in reversed time."""
    length, is_first = x.shape[-1], matrices.positions(a, -1) == 0
    a = matrices.choose(is_first, 1, a)
    section = matrices.as_row(ops.stop_gradient(a))
    unit = matrices.identity_like(section)

    def solve(_: Any, forcing: Array) -> Array:
        at_rest = ops.full_like(section[..., 1:], 0)
        return recursive_filter_p.bind(forcing, unit, section, at_rest)[0]

    y = custom_linear_solve(
        lambda y: convolved(a, y)[..., :length],
        x,
        solve,
        lambda _, forcing: solve(None, forcing[..., ::-1])[..., ::-1],
    )
    return y, -convolved(a, y)[..., length:]


def _by_polynomials(x: Array, b: Array, a: Array, state: Array) -> list[Array]:
    """The cascade in a form whose derivatives are filters again, and record no state per sample."""
    finals = []
    for i in range(state.shape[-2]):
        x, fed_forward = feed_forward(b[..., i, :], x, state[..., i, :])
        x, fed_back = _feed_back(a[..., i, :], x)
        finals.append(fed_forward + fed_back)
    return [x, ops.stack(finals, state.ndim - 2)]
