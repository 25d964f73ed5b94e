"""A generator that keeps its own state, in the manner of `numpy.random.default_rng`."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Sequence
from typing import Any

from jax._src import ops
from jax._src.core.refs import Ref
from jax._src.core.trace import is_eager
from jax._src.core.values import Array, ArrayLike
from jax._src.numpy.operands import checked
from jax._src.pytrees.tree_nodes import register_dataclass
from jax._src.random import continuous, discrete, gaussian, keys, sampling
from jax._src.refs.interface import new_ref
from jax._src.types import dtypes, shapes
from jax._src.types.dtypes import DTypeLike
from jax._src.types.shapes import Shape

Size = int | Sequence[int] | None


@dataclasses.dataclass(frozen=True)
class StatefulPRNG:
    """A key, and a ref that counts its draws. It is a pytree, and goes on counting under `jit`.

    A `size` of None is the shape that the parameters broadcast to.
    """

    _base_key: Array
    _counter: Ref

    @classmethod
    def _of(cls, key: Array) -> StatefulPRNG:
        return cls(key, new_ref(ops.full(key.shape, 0, dtypes.int32)))

    def key(self, shape: int | Sequence[int] = ()) -> Array:
        """New keys, for the functions of `jax.random`."""
        if self._base_key.shape:
            raise ValueError(
                f"A split generator of shape {self._base_key.shape} cannot draw. Map over it with "
                "vmap, or use `spawn` in place of `split`."
            )
        count = self._counter[...]
        self._counter[...] = count + 1
        key, shape = keys.fold_in(self._base_key, count), shapes.as_shape(shape)
        return keys.split(key, shape) if shape else key

    def random(self, size: Size = None, dtype: DTypeLike = float) -> Array:
        """Uniform numbers in [0, 1)."""
        return self.uniform(size=size, dtype=dtype)

    def uniform(
        self,
        low: ArrayLike = 0,
        high: ArrayLike = 1,
        size: Size = None,
        *,
        dtype: DTypeLike = float,
    ) -> Array:
        """Uniform numbers in [low, high)."""
        shape = _shape("uniform", size, low, high)
        return continuous.uniform(self.key(), shape, dtype, low, high)

    def normal(
        self,
        loc: ArrayLike = 0,
        scale: ArrayLike = 1,
        size: Size = None,
        *,
        dtype: DTypeLike = float,
    ) -> Array:
        """Normal numbers with the mean `loc` and the standard deviation `scale`."""
        shape = _shape("normal", size, loc, scale)
        standard = gaussian.normal(self.key(), shape, dtype)
        mean, deviation = (
            sampling.ranked(ops.convert_like(x, standard), len(shape)) for x in (loc, scale)
        )
        return standard * deviation + mean

    def integers(
        self,
        low: ArrayLike,
        high: ArrayLike | None = None,
        size: Size = None,
        *,
        dtype: DTypeLike = int,
    ) -> Array:
        """Uniform integers in [low, high), or without `high` in [0, low)."""
        low, high = (0, low) if high is None else (low, high)
        return discrete.randint(self.key(), _shape("integers", size, low, high), low, high, dtype)

    def split(self, num: int | Sequence[int]) -> StatefulPRNG:
        """Independent generators in one object, for `vmap` to map over."""
        return self._of(self.key(num))

    def spawn(self, n_children: int) -> list[StatefulPRNG]:
        """Independent generators in a list."""
        return list(map(self._of, self.key(n_children)))


register_dataclass(StatefulPRNG)


def _shape(function: str, size: Size, *parameters: Any) -> Shape:
    given = [getattr(checked(function, x, i), "shape", ()) for i, x in enumerate(parameters)]
    return sampling.sample_shape(function, size, *given)


def stateful_rng(seed: ArrayLike | None = None, *, impl: Any = None) -> StatefulPRNG:
    """A generator whose every draw is new. Without a seed, it takes one from the system.

    >>> from jax.experimental.random import stateful_rng
    >>> rng = stateful_rng(42)
    >>> draw = jax.jit(rng.random)
    >>> bool(draw() != draw())
    True
    """
    if seed is None:
        if not is_eager():
            raise TypeError(
                "Under a transformation, stateful_rng requires an explicit seed. One from the "
                "system would be fixed when the function is traced."
            )
        seed = int.from_bytes(os.urandom(8), signed=True)
    return StatefulPRNG._of(keys.key(seed, impl=impl))
