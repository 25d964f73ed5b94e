"""A small library of first-order optimizers. An optimizer is three pure functions.

>>> from jax.example_libraries import optimizers
>>> init, update, get_params = optimizers.sgd(0.25)
>>> get_params(update(0, {"w": jnp.ones(1)}, init({"w": jnp.zeros(1)})))
{'w': Array([-0.25], dtype=float32)}
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

from jax._src import ops
from jax._src.base import source
from jax._src.example_libraries.schedules import Step, make_schedule
from jax._src.numpy import creation, ufuncs
from jax._src.numpy.operands import inexact, widened
from jax._src.numpy.ufuncs import where
from jax._src.pytrees import tree, tree_nodes
from jax._src.pytrees.tree import leaves as leaves_of
from jax._src.types import dtypes, promotion, shapes

Array: TypeAlias = Any
Params: TypeAlias = Any
State: TypeAlias = Any
Updates: TypeAlias = Params


class OptimizerState(NamedTuple):
    """The flattened state of each leaf of the parameters, with all the structures."""

    packed_state: Any
    tree_def: Any
    subtree_defs: Any


tree_nodes.register_pytree_node(
    OptimizerState,
    lambda state: (state[:1], state[1:]),
    lambda structures, children: OptimizerState(*children, *structures),
)

InitFn: TypeAlias = Callable[[Params], OptimizerState]
UpdateFn: TypeAlias = Callable[[Step, Updates, OptimizerState], OptimizerState]
ParamsFn: TypeAlias = Callable[[OptimizerState], Params]
_Rules: TypeAlias = tuple[Callable[..., State], Callable[..., State], Callable[[State], Array]]


class Optimizer(NamedTuple):
    """`init_fn(params)` and `update_fn(step, grads, state)` give states for `params_fn`."""

    init_fn: InitFn
    update_fn: UpdateFn
    params_fn: ParamsFn


def _packed(structure: Any, states: Sequence[State]) -> OptimizerState:
    flat = [tree.flatten(state) for state in states]
    return OptimizerState(tuple(x for x, _ in flat), structure, tuple(inner for _, inner in flat))


def _unpacked(state: OptimizerState) -> list[State]:
    pairs = zip(state.subtree_defs, state.packed_state, strict=True)
    return [inner.unflatten(leaves) for inner, leaves in pairs]


def optimizer(opt_maker: Callable[..., _Rules]) -> Callable[..., Optimizer]:
    """Decorates a function that returns the three functions for one array, to work on pytrees."""

    @functools.wraps(opt_maker)
    def make(*args: Any, **kwargs: Any) -> Optimizer:
        init_leaf, update_leaf, read_leaf = opt_maker(*args, **kwargs)

        def init(params: Params) -> OptimizerState:
            leaves, structure = tree.flatten(params)
            return _packed(structure, [init_leaf(leaf) for leaf in leaves])

        def update(i: Step, grad_tree: Updates, opt_state: OptimizerState) -> OptimizerState:
            grads, structure = tree.flatten(grad_tree)
            if structure != opt_state.tree_def:
                raise TypeError(
                    f"The optimizer got gradients of the structure {structure} for parameters of "
                    f"the structure {opt_state.tree_def}."
                )
            pairs = zip(grads, _unpacked(opt_state), strict=True)
            result = _packed(structure, [update_leaf(i, grad, state) for grad, state in pairs])
            if result.subtree_defs != opt_state.subtree_defs:
                raise TypeError(
                    f"The optimizer's update turned states of the structures "
                    f"{opt_state.subtree_defs} into {result.subtree_defs}."
                )
            return result

        def get_params(opt_state: OptimizerState) -> Params:
            return opt_state.tree_def.unflatten(map(read_leaf, _unpacked(opt_state)))

        return Optimizer(init, source.api_boundary(update), get_params)

    return make


class JoinPoint:
    """A leaf that holds the state for one leaf of the parameters."""

    def __init__(self, subtree: State) -> None:
        self.subtree = subtree

    def __iter__(self) -> Any:
        yield self.subtree


def unpack_optimizer_state(opt_state: OptimizerState) -> Any:
    """The state in the structure of the parameters, with a `JoinPoint` for each leaf."""
    return opt_state.tree_def.unflatten(map(JoinPoint, _unpacked(opt_state)))


def pack_optimizer_state(marked_pytree: Any) -> OptimizerState:
    """The inverse of `unpack_optimizer_state`."""
    points, structure = tree.flatten(marked_pytree)
    if not all(isinstance(point, JoinPoint) for point in points):
        raise TypeError("pack_optimizer_state needs a pytree whose leaves are all JoinPoints.")
    return _packed(structure, [point.subtree for point in points])


def _rules(step_size: Any, averages: int, advance: Callable[..., tuple[Array, ...]]) -> _Rules:
    """For a state that is the parameter and arrays like it, which start at zero.

    `advance(i, rate, gradient, *those)` gives what the parameter loses, and their new values.
    """
    schedule = make_schedule(step_size)

    def update(i: Step, gradient: Array, state: State) -> State:
        change, *rest = advance(i, schedule(i), gradient, *state[1:])
        return state[0] - change, *rest

    return lambda x: (x, *[creation.zeros_like(x) for _ in range(averages)]), update, lambda s: s[0]


def _mixed(old: Array, new: Array, decay: float) -> Array:
    return decay * old + (1 - decay) * new


def _normalized(gradient: Array, squares: Array) -> Array:
    return gradient * where(squares > 0, 1 / ufuncs.sqrt(where(squares > 0, squares, 1)), 0)


def _warmed_up(average: Array, decay: float, i: Step) -> Array:
    """An average without the bias of its start at zero."""
    wide = dtypes.accumulator(dtypes.to_real(average.dtype))
    share = 1 - ops.convert(decay, wide) ** ops.convert(i + 1, wide)
    return average / ops.convert(share, average.dtype)


@optimizer
def sgd(step_size: Any) -> _Rules:
    """Gradient descent. Here and in the others, `step_size` is a number or a schedule."""
    schedule = make_schedule(step_size)
    return lambda x: x, lambda i, g, x: x - schedule(i) * g, lambda x: x


@optimizer
def momentum(step_size: Any, mass: float) -> _Rules:
    """Descent along a velocity, of which the share `mass` is kept at each step."""

    def advance(_: Step, rate: Any, g: Array, velocity: Array) -> tuple[Array, ...]:
        velocity = mass * velocity + g
        return rate * velocity, velocity

    return _rules(step_size, 1, advance)


@optimizer
def nesterov(step_size: Any, mass: float) -> _Rules:
    """`momentum` that looks one step ahead."""

    def advance(_: Step, rate: Any, g: Array, velocity: Array) -> tuple[Array, ...]:
        velocity = mass * velocity + g
        return rate * (mass * velocity + g), velocity

    return _rules(step_size, 1, advance)


@optimizer
def adagrad(step_size: Any, momentum: float = 0.9) -> _Rules:
    """Divides each gradient by the root of the sum of its squares so far, and averages that."""

    def advance(_: Step, rate: Any, g: Array, squares: Array, m: Array) -> tuple[Array, ...]:
        squares = squares + g * g
        m = _mixed(m, _normalized(g, squares), momentum)
        return rate * m, squares, m

    return _rules(step_size, 2, advance)


@optimizer
def rmsprop(step_size: Any, gamma: float = 0.9, eps: float = 1e-8) -> _Rules:
    """Divides each gradient by the root of a mean of its squares, which decays by `gamma`."""

    def advance(_: Step, rate: Any, g: Array, squares: Array) -> tuple[Array, ...]:
        squares = _mixed(squares, g * g, gamma)
        return rate * g / ufuncs.sqrt(squares + eps), squares

    return _rules(step_size, 1, advance)


@optimizer
def rmsprop_momentum(
    step_size: Any, gamma: float = 0.9, eps: float = 1e-8, momentum: float = 0.9
) -> _Rules:
    """`rmsprop` whose steps add up in a velocity."""

    def advance(_: Step, rate: Any, g: Array, squares: Array, velocity: Array) -> tuple[Array, ...]:
        squares = _mixed(squares, g * g, gamma)
        velocity = momentum * velocity + rate * g / ufuncs.sqrt(squares + eps)
        return velocity, squares, velocity

    return _rules(step_size, 2, advance)


@optimizer
def adam(step_size: Any, b1: float = 0.9, b2: float = 0.999, eps: float = 1e-8) -> _Rules:
    """Kingma and Ba (2015). The mean gradient decays by `b1`, and its mean square by `b2`."""

    def advance(i: Step, rate: Any, g: Array, m: Array, v: Array) -> tuple[Array, ...]:
        m, v = _mixed(m, g, b1), _mixed(v, g * g, b2)
        return rate * _warmed_up(m, b1, i) / (ufuncs.sqrt(_warmed_up(v, b2, i)) + eps), m, v

    return _rules(step_size, 2, advance)


@optimizer
def adamax(step_size: Any, b1: float = 0.9, b2: float = 0.999, eps: float = 1e-8) -> _Rules:
    """`adam` with a decaying maximum in place of the root mean square."""

    def advance(i: Step, rate: Any, g: Array, m: Array, peak: Array) -> tuple[Array, ...]:
        m, peak = _mixed(m, g, b1), ufuncs.maximum(b2 * peak, abs(g))
        return rate * _warmed_up(m, b1, i) / (peak + eps), m, peak

    return _rules(step_size, 2, advance)


@optimizer
def sm3(step_size: Any, momentum: float = 0.9) -> _Rules:
    """`adagrad` that keeps only the largest sum in each slice of each axis (Anil et al., 2019)."""
    schedule = make_schedule(step_size)

    def bounds(squares: Array) -> list[Array]:
        others = [shapes.other_axes(squares.ndim, [axis]) for axis in range(max(squares.ndim, 1))]
        return [squares.max(axes, keepdims=True, initial=0) for axes in others]

    def update(i: Step, g: Array, state: State) -> State:
        x, m, sums = state
        squares = functools.reduce(ufuncs.minimum, sums) + g * g
        m = _mixed(m, _normalized(g, squares), momentum)
        return x - schedule(i) * m, m, bounds(squares)

    return (
        lambda x: (x, creation.zeros_like(x), bounds(creation.zeros_like(x))),
        update,
        lambda s: s[0],
    )


def l2_norm(tree: Any) -> Array:
    """The Euclidean norm of all elements of a pytree together."""
    arrays = [inexact("l2_norm", leaf) for leaf in leaves_of(tree)]
    norm = ufuncs.sqrt(sum(ops.square(abs(widened(x))).sum() for x in arrays))
    return ops.convert(norm, dtypes.to_real(promotion.result_type(*arrays, 0.0)))


def clip_grads(grad_tree: Any, max_norm: float) -> Any:
    """The gradients, scaled down if their `l2_norm` is above `max_norm`."""
    norm = l2_norm(grad_tree)
    factor = where(norm <= max_norm, 1, max_norm / where(norm == 0, 1, norm))
    return tree.map(lambda g: g * ops.convert(factor, inexact("clip_grads", g).dtype), grad_tree)
