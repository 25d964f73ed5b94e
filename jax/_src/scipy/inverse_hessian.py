"""Estimates of the inverse Hessian from steps: Nocedal and Wright, chapters 6 and 7."""

from __future__ import annotations

from typing import NamedTuple

from jax._src import ops
from jax._src.control.scan import scan
from jax._src.core.values import Array
from jax._src.numpy import creation, products
from jax._src.pytrees import tree


def dot(x: Array, y: Array) -> Array:
    return ops.dot(x, y, precision=ops.Precision.HIGHEST)


def largest(x: Array) -> Array:
    return abs(x).max(initial=0)


class Secant(NamedTuple):
    """A step and the change of the gradient over it, scaled so that no product leaves the range.

    Attributes:
      step, change: their product is 1, if the function curves upward.
      ratio: the true step is to the true change as `ratio * step` is to `change`.
    """

    step: Array
    change: Array
    ratio: Array

    @classmethod
    def of(cls, step: Array, change: Array) -> Secant:
        s, y = step / largest(step), change / largest(change)
        overlap = dot(s, y)
        return cls(s / overlap, y, largest(step) / largest(change) * overlap)

    @property
    def curves_upward(self) -> Array:
        return (self.ratio > 0) & ops.is_finite(self.ratio * dot(self.step, self.step))

    @property
    def scale(self) -> Array:
        """The multiple of the identity that fits it best."""
        return self.ratio / dot(self.change, self.change)


class Dense(NamedTuple):
    """BFGS, which keeps the whole matrix."""

    matrix: Array

    def restarted(self, scale: Array) -> Dense:
        return Dense(creation.eye(len(self.matrix), dtype=scale.dtype) * scale)

    def apply(self, gradient: Array) -> Array:
        return dot(self.matrix, gradient)

    def learn(self, secant: Secant) -> Dense:
        """Projects from one side at a time, so that the old curvature cancels before the new comes.

        In one sum, a new inverse curvature that is much smaller would be lost in rounding.
        """
        s, y, ratio = secant
        h = self.matrix - products.outer(s, dot(y, self.matrix))
        h = h - products.outer(dot(h, y), s)
        return Dense((h + h.T) / 2 + products.outer(ratio * s, s))


class Limited(NamedTuple):
    """L-BFGS, which keeps the last few secants, the oldest first."""

    secants: Secant
    scale: Array

    def restarted(self, scale: Array) -> Limited:
        return Limited(tree.map(creation.zeros_like, self.secants), scale)

    def apply(self, gradient: Array) -> Array:
        def project(q: Array, secant: Secant) -> tuple[Array, Array]:
            alpha = dot(secant.step, q)
            return q - alpha * secant.change, alpha

        def restore(r: Array, pair: tuple[Secant, Array]) -> tuple[Array, None]:
            (s, y, ratio), alpha = pair
            return r + (ratio * alpha - dot(y, r)) * s, None

        q, alphas = scan(project, gradient, self.secants, reverse=True)
        return scan(restore, self.scale * q, (self.secants, alphas))[0]

    def learn(self, secant: Secant) -> Limited:
        secants = tree.map(
            lambda old, new: ops.concatenate([old[1:], new[None]], 0), self.secants, secant
        )
        return Limited(secants, secant.scale)
