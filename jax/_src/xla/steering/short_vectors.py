"""Loop bodies on short vectors, as arithmetic on scalars.

XLA makes a loop over memory of each vector that is joined from parts. Scalars stay in registers.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.core.evaluation import Environment
from jax._src.core.jaxpr import Atom, Jaxpr, JaxprEqn, Literal, derived
from jax._src.core.primitive import REGISTRY
from jax._src.core.staging import stage
from jax._src.core.values import Array
from jax._src.ops.families import Elementwise
from jax._src.transforms.decompose import inline_calls
from jax._src.transforms.prune import prune_jaxpr
from jax._src.types import dtypes
from jax._src.types.array_type import ArrayType

_MOST_ELEMENTS, _FEWEST_STEPS = 4, 256
_JOINING = {"concatenate", "pad"}
_MOVING = _JOINING | {"broadcast_in_dim", "reshape", "rev", "slice", "split", "transpose"}
_BY_ELEMENT = {"convert_element_type", "select_n"}


def _is_short(aval: Any) -> bool:
    return (
        isinstance(aval, ArrayType)
        and not aval.is_annotated
        and all(isinstance(extent, int) for extent in aval.shape)
        and isinstance(aval.dtype, np.dtype)
        and 0 < aval.size <= _MOST_ELEMENTS
        and dtypes.kind(aval.dtype) in "biuf"
        and dtypes.working(aval.dtype) == aval.dtype
    )


def _has_rule(eqn: JaxprEqn) -> bool:
    known = eqn.primitive.name in (*_MOVING, *_BY_ELEMENT, "reduce_sum")
    is_ours = eqn.primitive.has_eager_rule
    return (isinstance(eqn.primitive, Elementwise) or (known and is_ours)) and not eqn.effects


def applies(body: Jaxpr) -> bool:
    """Whether it only computes on short vectors, and joins some from parts."""
    body = inline_calls(body)
    results = [var for eqn in body.eqns for var in eqn.outvars]
    return (
        all(_is_short(var.aval) for var in (*body.invars, *body.constvars, *results))
        and all(map(_has_rule, body.eqns))
        and any(eqn.primitive.name in _JOINING for eqn in body.eqns)
    )


class _Scalars:
    """A numbered list of scalars. A vector is a NumPy array of such numbers."""

    def __init__(self) -> None:
        self._values: list[Array] = []

    def add(self, values: Sequence[Array], shape: Sequence[int]) -> np.ndarray:
        first = len(self._values)
        self._values += values
        return np.arange(first, len(self._values)).reshape(shape)

    def read(self, numbers: Any) -> list[Array]:
        return [self._values[number] for number in np.ravel(numbers)]

    def take_apart(self, x: Array) -> np.ndarray:
        if not x.shape:
            return self.add([x], ())
        parts = ops.split(ops.reshape(x, (x.size,)), [1] * x.size, 0)
        return self.add([ops.reshape(part, ()) for part in parts], x.shape)

    def join(self, numbers: np.ndarray, aval: ArrayType) -> Array:
        parts = [ops.convert(x, aval.dtype, aval.weak_type) for x in self.read(numbers)]
        return ops.reshape(ops.concatenate([ops.reshape(x, (1,)) for x in parts], 0), aval.shape)

    def apply(self, eqn: JaxprEqn, operands: list[np.ndarray]) -> Sequence[np.ndarray]:
        primitive: Any = eqn.primitive
        shape = eqn.outvars[0].aval.shape
        if primitive.name in _MOVING:
            types = [ArrayType(np.shape(x), x.dtype) for x in operands]
            result = primitive.infer(*types, **eqn.params)
            rule = primitive.eager_for and primitive.eager_for(result, *types, **eqn.params)
            return primitive.results(
                (rule or functools.partial(primitive.eager, **eqn.params))(*operands)
            )
        if primitive.name == "reduce_sum":
            axes = eqn.params["axes"]
            terms = np.moveaxis(operands[0], axes, range(-len(axes), 0))
            rows = terms.reshape(eqn.outvars[0].aval.size, -1)
            return [self.add([functools.reduce(ops.add, self.read(row)) for row in rows], shape)]
        rows = np.stack([np.broadcast_to(x, shape).ravel() for x in operands], 1)
        return [self.add([primitive.bind(*self.read(row), **eqn.params) for row in rows], shape)]


@derived
def on_scalars(body: Jaxpr) -> Jaxpr:
    """A body for which `applies` holds, with vectors left only as its inputs and outputs."""
    body = inline_calls(body)

    def run(*inputs: Array) -> list[Array]:
        scalars, given = _Scalars(), Environment(body)
        given.write(body.invars, inputs)
        vectors: dict[Atom, np.ndarray] = {var: scalars.take_apart(x) for var, x in given.items()}

        def read(atom: Atom) -> np.ndarray:
            return scalars.take_apart(atom.array) if isinstance(atom, Literal) else vectors[atom]

        for eqn in body.eqns:
            results = scalars.apply(eqn, list(map(read, eqn.invars)))
            vectors.update(zip(eqn.outvars, map(np.asarray, results), strict=True))
        return [scalars.join(read(atom), atom.aval) for atom in body.outvars]

    return prune_jaxpr(stage(run, body.in_avals)).jaxpr


def suits_scan(*_: Any, jaxpr: Jaxpr, length: int, **params: Any) -> bool:
    """A short loop takes next to no time either way."""
    return length >= _FEWEST_STEPS and applies(jaxpr)


def scan_on_scalars(*operands: Array, jaxpr: Jaxpr, **params: Any) -> Any:
    scan: Any = REGISTRY["scan"]
    return scan.expand(*operands, jaxpr=on_scalars(jaxpr), **params)
