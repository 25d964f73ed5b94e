"""Density estimation with Gaussian kernels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.core.values import Array, ArrayLike
from jax._src.eager.composite import composite
from jax._src.linalg.decompositions import cholesky
from jax._src.linalg.solving import inv
from jax._src.nn.categorical import logsumexp
from jax._src.numpy import creation, reductions, stacking
from jax._src.numpy.covariance import cov
from jax._src.numpy.operands import inexact, promote
from jax._src.pytrees import tree_nodes
from jax._src.random import discrete, keys, matrices
from jax._src.scipy.special.normal import ndtr
from jax._src.scipy.stats.multivariate_normal import log_peak, whiten
from jax._src.types import dtypes

_FIELDS = ("neff", "dataset", "weights", "covariance", "inv_cov")


class gaussian_kde:  # noqa: N801
    """A mixture of equal normal distributions, one on each point of a sample. It is a pytree.

    Args:
      dataset: `n` points of `d` coordinates, with the shape `(d, n)`, or `(n,)` if `d` is one.
      bw_method: the width of the kernel over that of the data: "scott" (the default),
        "silverman", a scalar, or a function of this object.
      weights: one for each point. They are scaled to add up to one.

    Attributes:
      neff: the effective number of points.
      covariance: that of the kernel. `inv_cov` is its inverse.
    """

    def __init__(
        self, dataset: ArrayLike, bw_method: Any = None, weights: ArrayLike | None = None
    ) -> None:
        given = [dataset] if weights is None else [dataset, weights]
        data, *shares = promote("gaussian_kde", *given, adjust=dtypes.to_inexact)
        if dtypes.kind(data.dtype) == "c":
            raise NotImplementedError("gaussian_kde does not support complex data.")
        if data.size < 2 or data.ndim > 2:
            raise ValueError(
                "gaussian_kde: `dataset` should have multiple elements, and at most two axes. "
                f"Its shape is {data.shape}."
            )
        self.dataset = stacking.atleast_2d(data)
        share = shares[0] if shares else ops.full((self.n,), 1, data.dtype)
        if share.shape != (self.n,):
            raise ValueError(
                f"gaussian_kde: `weights` should have the shape ({self.n},), got {share.shape}."
            )
        self.weights = share / reductions.sum(share)
        self.neff = 1 / reductions.sum(self.weights**2)
        self.set_bandwidth(bw_method)

    def set_bandwidth(self, bw_method: Any = None) -> None:
        """Chooses the width of the kernel anew."""
        if bw_method is None or isinstance(bw_method, str):
            if bw_method not in (None, "scott", "silverman"):
                raise ValueError(
                    f"gaussian_kde: `bw_method` {bw_method!r} is neither 'scott' nor 'silverman'."
                )
            count = self.neff * ((self.d + 2) / 4 if bw_method == "silverman" else 1)
            factor = count ** (-1 / (self.d + 4))
        else:
            factor = bw_method(self) if callable(bw_method) else bw_method
        if np.ndim(factor):
            raise ValueError(
                "gaussian_kde: `bw_method` should be 'scott', 'silverman', a scalar, or a "
                f"function that returns one. It gave the shape {np.shape(factor)}."
            )
        spread = stacking.atleast_2d(cov(self.dataset, aweights=self.weights))
        self.covariance = spread * ops.convert(factor, spread.dtype, True) ** 2
        self.inv_cov = inv(self.covariance)

    @property
    def d(self) -> int:
        """The number of coordinates."""
        return self.dataset.shape[0]

    @property
    def n(self) -> int:
        """The number of points."""
        return self.dataset.shape[1]

    def tree_flatten(self) -> tuple[Sequence[Any], None]:
        return [getattr(self, name) for name in _FIELDS], None

    @classmethod
    def tree_unflatten(cls, aux_data: None, children: Sequence[Any]) -> gaussian_kde:
        estimate = cls.__new__(cls)
        vars(estimate).update(zip(_FIELDS, children, strict=True))
        return estimate

    def logpdf(self, x: ArrayLike) -> Array:
        """The logarithm of the density at points that are laid out as `dataset` is."""
        points = stacking.atleast_2d(inexact("gaussian_kde", x))
        if points.shape == (1, self.d):
            points = points.T
        if points.ndim != 2 or points.shape[0] != self.d:
            raise ValueError(
                f"gaussian_kde: the points have the shape {points.shape}, but the dataset has "
                f"{self.d} coordinates along its first axis."
            )
        return self._log_mixture(points, self.covariance)

    def evaluate(self, points: ArrayLike) -> Array:
        """The density at points that are laid out as `dataset` is."""
        return ops.exp(self.logpdf(points))

    __call__ = evaluate

    def pdf(self, x: ArrayLike) -> Array:
        """The same as `evaluate`."""
        return self.evaluate(x)

    def integrate_gaussian(self, mean: ArrayLike, cov: ArrayLike) -> Array:
        """The integral of the product of this density and a normal one."""
        centre = creation.asarray(mean).reshape(-1, 1)
        spread = stacking.atleast_2d(creation.asarray(cov))
        if centre.shape[0] != self.d or spread.shape != (self.d, self.d):
            raise ValueError(
                f"gaussian_kde: `mean` and `cov` do not have the dimension {self.d}. Their shapes "
                f"are {np.shape(mean)} and {np.shape(cov)}."
            )
        return ops.exp(self._log_mixture(centre, self.covariance + spread))[0]

    def integrate_kde(self, other: gaussian_kde) -> Array:
        """The integral of the product of two estimates."""
        if other.d != self.d:
            raise ValueError(f"gaussian_kde: the dimensions {self.d} and {other.d} differ.")
        overlaps = ops.exp(self._log_mixture(other.dataset, self.covariance + other.covariance))
        return reductions.sum(overlaps * other.weights)

    def integrate_box_1d(self, low: ArrayLike, high: ArrayLike) -> Array:
        """The chance between two scalars, for data of one coordinate."""
        if self.d != 1 or np.ndim(low) or np.ndim(high):
            raise ValueError("integrate_box_1d needs data of one coordinate, and scalar limits.")
        width = ops.sqrt(self.covariance[0, 0])
        left, right = ((limit - self.dataset[0]) / width for limit in (low, high))
        # In the right tail, the mirror image keeps the digits.
        chances = ops.select(left > 0, ndtr(-left) - ndtr(-right), ndtr(right) - ndtr(left))
        return reductions.sum(self.weights * chances)

    def integrate_box(self, low_bounds: Any, high_bounds: Any, maxpts: int | None = None) -> Array:
        """`integrate_box_1d`, with limits of one element. It is exact, and ignores `maxpts`."""
        if self.d != 1:
            raise NotImplementedError("gaussian_kde integrates over boxes in one dimension only.")
        return self.integrate_box_1d(
            *[creation.asarray(limit).reshape(()) for limit in (low_bounds, high_bounds)]
        )

    def resample(self, key: Array, shape: Sequence[int] = ()) -> Array:
        """Random points from the estimate, with the shape `(d, *shape)`."""
        first, second = keys.split(key)
        chosen = discrete.choice(first, self.n, shape, p=self.weights)
        origin = ops.full((self.d,), 0, self.covariance.dtype)
        noise = matrices.multivariate_normal(
            second, origin, self.covariance, shape, self.dataset.dtype
        )
        return self.dataset[:, chosen] + ops.move_axis(noise, noise.ndim - 1, 0)

    def _log_mixture(self, points: Array, covariance: Array) -> Array:
        return _log_mixture(
            *promote("gaussian_kde", points, covariance, self.dataset, self.weights)
        )


tree_nodes.register_pytree_node_class(gaussian_kde)


@composite
def _log_mixture(points: Array, covariance: Array, dataset: Array, weights: Array) -> Array:
    factor = cholesky(covariance)
    # Centring first keeps the digits of data that lie far from the origin.
    centre = ops.stop_gradient(reductions.mean(dataset, 1, keepdims=True))
    targets, sources = (whiten(factor, (x - centre).T) for x in (points, dataset))
    squares = reductions.sum((targets[:, None] - sources[None]) ** 2, -1)
    return logsumexp(-0.5 * squares, 1, b=weights[None]) + log_peak(factor)
