"""Rotations in three dimensions, held as unit quaternions `[x, y, z, w]` along a last axis."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from jax._src import ops
from jax._src.core.values import Array, ArrayLike
from jax._src.eager.composite import composite
from jax._src.linalg import matrices, norms
from jax._src.linalg.eigh import eigh
from jax._src.numpy import (
    creation,
    differences,
    indexing,
    manipulation,
    products,
    searching,
    stacking,
    ufuncs,
)
from jax._src.numpy.ufuncs import where
from jax._src.pytrees import tree_nodes
from jax._src.random.gaussian import normal
from jax._src.types import dtypes
from jax._src.types.dtypes import DTypeLike
from jax._src.types.shapes import Axes, Shape


def _shaped(function: str, value: ArrayLike, core: Shape) -> Array:
    (x,) = matrices.inexact(function, creation.asarray(value))
    if x.shape[-len(core) :] != core:
        raise ValueError(f"{function} needs a shape that ends in {core}, got {x.shape}.")
    return x


def _parts(x: Array) -> tuple[Array, Array]:
    """The vector and the scalar, which keeps its axis."""
    return x[..., :3], x[..., 3:]


def _joined(vector: Array, scalar: Array) -> Array:
    return manipulation.concatenate([vector, scalar], -1)


def _square(x: Array) -> Array:
    return (x * x).sum(-1, keepdims=True)


def _unit(x: Array) -> Array:
    return x / ops.sqrt(_square(x))


@composite
def _product(p: Array, q: Array) -> Array:
    (u, a), (v, b) = map(_parts, manipulation.broadcast_arrays(p, q))
    return _unit(
        _joined(a * v + b * u + products.cross(u, v), a * b - (u * v).sum(-1, keepdims=True))
    )


def _is_small(square: Array) -> Array:
    """Whether three terms of a series are exact. They also have derivatives at zero."""
    return square < float(dtypes.finfo(square.dtype).eps) ** (1 / 3)


@composite
def _from_vector(vector: Array) -> Array:
    square = _square(vector) / 4
    is_small = _is_small(square)
    half = ops.sqrt(where(is_small, 1, square))
    sinc = where(is_small, 1 - square / 6 + square**2 / 120, ops.sin(half) / half)
    cosine = where(is_small, 1 - square / 2 + square**2 / 24, ops.cos(half))
    return _joined(vector * sinc / 2, cosine)


@composite
def _to_vector(quat: Array) -> Array:
    vector, scalar = _parts(_canonical(_unit(quat)))
    square = _square(vector)
    is_small = _is_small(square)
    sine = ops.sqrt(where(is_small, 1, square))
    series = 1 + square / 6 + 3 * square**2 / 40
    return 2 * vector * where(is_small, series, ops.atan2(sine, scalar) / sine)


def _canonical(quat: Array) -> Array:
    """Of `q` and `-q`, the one whose first nonzero among w, x, y and z is positive."""
    leading = quat[..., 2]
    for i in (1, 0, 3):
        leading = where(quat[..., i] != 0, quat[..., i], leading)
    return where(leading[..., None] < 0, -quat, quat)


def _matrix(rows: Sequence[Sequence[Array]]) -> Array:
    return manipulation.stack([manipulation.stack(row, -1) for row in rows], -2)


@composite
def _to_matrix(quat: Array) -> Array:
    x, y, z, w = manipulation.unstack(quat, axis=-1)
    return _matrix(
        [
            [w * w + x * x - y * y - z * z, 2 * (x * y - z * w), 2 * (x * z + y * w)],
            [2 * (x * y + z * w), w * w - x * x + y * y - z * z, 2 * (y * z - x * w)],
            [2 * (x * z - y * w), 2 * (y * z + x * w), w * w - x * x - y * y + z * z],
        ]
    )


@composite
def _from_matrix(matrix: Array) -> Array:
    """Each row of `4 * outer(q, q)` is a multiple of `q`. The largest is the most accurate."""
    (a, b, c), (d, e, f), (g, h, i) = (
        manipulation.unstack(row, axis=-1) for row in manipulation.unstack(matrix, axis=-2)
    )
    outer = _matrix(
        [
            [1 + a - e - i, b + d, c + g, h - f],
            [b + d, 1 - a + e - i, f + h, c - g],
            [c + g, f + h, 1 - a - e + i, d - b],
            [h - f, c - g, d - b, 1 + a + e + i],
        ]
    )
    best = matrices.diagonal(outer).argmax(-1)
    return _unit(indexing.take_along_axis(outer, best[..., None, None], -2)[..., 0, :])


def _euler_axes(function: str, sequence: str, lengths: Sequence[int]) -> Axes:
    """The axes of `sequence` in the order of rotations about fixed axes."""
    is_known = set(sequence) <= set("xyz") or set(sequence) <= set("XYZ")
    repeats = any(axis * 2 in sequence for axis in sequence)
    if len(sequence) not in lengths or not is_known or repeats:
        raise ValueError(
            f"{function} needs {' or '.join(map(str, lengths))} axes from 'xyz' or from 'XYZ', "
            f"none the same as the one before, got {sequence!r}."
        )
    axes = tuple("xyz".index(axis) for axis in sequence.lower())
    return axes[::-1] if sequence.isupper() else axes


@composite
def _from_euler(angles: Array, *, axes: Axes) -> Array:
    def about(axis: int, angle: Array) -> Array:
        vector = [ops.sin(angle / 2) if i == axis else creation.zeros_like(angle) for i in range(3)]
        return manipulation.stack([*vector, ops.cos(angle / 2)], -1)

    turns = map(about, axes, manipulation.unstack(angles, axis=-1))
    return functools.reduce(lambda first, then: _product(then, first), turns)


@composite
def _to_euler(quat: Array, *, axes: Axes, is_intrinsic: bool) -> Array:
    """Bernardes and Viollet, "Quaternion to Euler angles conversion" (PLoS ONE, 2022)."""
    i, j, k = axes[0], axes[1], 3 - axes[0] - axes[1]
    is_proper, parity = axes[0] == axes[2], (i - j) * (j - k) * (k - i) // 2
    a, b, c, d = quat[..., 3], quat[..., i], quat[..., j], parity * quat[..., k]
    if not is_proper:
        a, b, c, d = a - c, b + d, c + a, d - b
    second = 2 * ops.atan2(ufuncs.hypot(c, d), ufuncs.hypot(a, b))

    # In gimbal lock only a sum or a difference is known, and the last angle is taken to be zero.
    margin = max(1e-7, 4 * matrices.epsilon(quat))
    is_aligned, is_opposed = second <= margin, second >= math.pi - margin
    plus = ops.atan2(b, where(is_opposed, 1, a))
    minus = ops.atan2(d, where(is_aligned, 1, c))
    side = 1 if is_intrinsic else -1
    plus, minus = where(is_opposed, side * minus, plus), where(is_aligned, side * plus, minus)
    first, third = plus - minus, plus + minus
    if not is_proper:
        second, third = second - math.pi / 2, third * parity
    angles = manipulation.stack(
        [third, second, first] if is_intrinsic else [first, second, third], -1
    )
    return where(abs(angles) > math.pi, angles - 2 * math.pi * ops.sign(angles), angles)


@tree_nodes.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class Rotation:
    """One rotation, or an array of them. It is a pytree. `p * q` applies `q` first.

    >>> from jax.scipy.spatial.transform import Rotation
    >>> Rotation.from_euler("z", 90, degrees=True).apply(jnp.array([1.0, 0.0, 2.0])).round(3)
    Array([0., 1., 2.], dtype=float32)
    """

    quat: Array

    @classmethod
    def from_quat(cls, quat: ArrayLike, *, scalar_first: bool = False) -> Rotation:
        """From quaternions `[x, y, z, w]` of any length, or `[w, x, y, z]` with `scalar_first`."""
        quat = _shaped("from_quat", quat, (4,))
        quat /= norms.norm(quat, axis=-1, keepdims=True)  # Its squares may be out of range.
        return cls(manipulation.roll(quat, -1, -1) if scalar_first else quat)

    @classmethod
    def from_matrix(cls, matrix: ArrayLike) -> Rotation:
        """From orthogonal matrices with determinant 1."""
        return cls(_from_matrix(_shaped("from_matrix", matrix, (3, 3))))

    @classmethod
    def from_rotvec(cls, rotvec: ArrayLike, degrees: bool = False) -> Rotation:
        """From vectors along the axis, whose length is the angle."""
        vector = _shaped("from_rotvec", rotvec, (3,))
        return cls(_from_vector(ufuncs.deg2rad(vector) if degrees else vector))

    @classmethod
    def from_mrp(cls, mrp: ArrayLike) -> Rotation:
        """From modified Rodrigues parameters: along the axis, of length `tan(angle / 4)`."""
        vector = _shaped("from_mrp", mrp, (3,))
        return cls(_joined(2 * vector, 1 - _square(vector)) / (1 + _square(vector)))

    @classmethod
    def from_euler(cls, seq: str, angles: ArrayLike, degrees: bool = False) -> Rotation:
        """From turns about up to three axes: "xyz" are fixed, and "XYZ" turn with the body."""
        axes = _euler_axes("from_euler", seq, (1, 2, 3))
        turns = _shaped("from_euler", stacking.atleast_1d(creation.asarray(angles)), (len(axes),))
        turns = ufuncs.deg2rad(turns) if degrees else turns
        return cls(_from_euler(turns[..., ::-1] if seq.isupper() else turns, axes=axes))

    @classmethod
    def identity(cls, num: int | None = None, dtype: DTypeLike = float) -> Rotation:
        """No rotation, once or `num` times."""
        quat = creation.asarray([0, 0, 0, 1], dtype)
        return cls(quat if num is None else manipulation.broadcast_to(quat, (num, 4)))

    @classmethod
    def random(cls, random_key: Array, num: int | None = None) -> Rotation:
        """A uniformly random rotation, or `num` of them."""
        return cls.from_quat(normal(random_key, (4,) if num is None else (num, 4)))

    @classmethod
    def concatenate(cls, rotations: Sequence[Rotation]) -> Rotation:
        """All of `rotations` along one first axis."""
        return cls(manipulation.vstack([rotation.quat for rotation in rotations]))

    @property
    def single(self) -> bool:
        """Whether it is one rotation, and not an array of them."""
        return self.quat.ndim == 1

    def __len__(self) -> int:
        if self.single:
            raise TypeError("Single rotation has no len().")
        return self.quat.shape[0]

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[Rotation]:
        return (self[i] for i in range(len(self)))

    def __getitem__(self, indexer: Any) -> Rotation:
        if self.single:
            raise TypeError("Single rotation is not subscriptable.")
        indices = indexer if isinstance(indexer, tuple) else (indexer,)
        return Rotation(self.quat[(*indices, slice(None))])

    def __mul__(self, other: Rotation) -> Rotation:
        if not isinstance(other, Rotation):
            return NotImplemented
        return Rotation(_product(*matrices.inexact("Rotation", self.quat, other.quat)))

    def inv(self) -> Rotation:
        """The rotation that undoes this one."""
        vector, scalar = _parts(self.quat)
        return Rotation(_joined(-vector, scalar))

    def apply(self, vectors: ArrayLike, inverse: bool = False) -> Array:
        """`vectors` rotated. Their leading axes broadcast with those of the rotations."""
        matrix = (self.inv() if inverse else self).as_matrix()
        matrix, x = manipulation.broadcast_arrays(
            matrix, _shaped("apply", vectors, (3,))[..., None, :]
        )
        return (matrix * x).sum(-1)

    def magnitude(self) -> Array:
        """The angle in radians, from 0 to pi."""
        vector, scalar = _parts(self.quat)
        square = _square(vector)
        sine = where(square == 0, 0, ufuncs.sqrt(where(square == 0, 1, square)))
        return 2 * ufuncs.arctan2(sine, abs(scalar))[..., 0]

    def mean(self, weights: ArrayLike | None = None) -> Rotation:
        """The rotation whose matrix is closest to all of these, in weighted squared distance."""
        quats = manipulation.reshape(self.quat, (-1, 4))
        shares = (
            creation.ones(len(quats), quats.dtype) if weights is None else creation.asarray(weights)
        )
        if shares.shape != (len(quats),) or quats.size == 0:
            raise ValueError(
                f"mean needs one weight for each of one or more rotations, got the shape "
                f"{shares.shape} for {len(quats)}."
            )
        moments = matrices.product(quats.T, quats * ops.convert(shares, quats.dtype)[:, None])
        return Rotation(eigh(moments)[0][:, -1])

    def as_quat(self, canonical: bool = False, scalar_first: bool = False) -> Array:
        """The inverse of `from_quat`. `canonical` picks the sign that makes `w` positive."""
        quat = _canonical(self.quat) if canonical else self.quat
        return manipulation.roll(quat, 1, -1) if scalar_first else quat

    def as_matrix(self) -> Array:
        """The matrices that rotate column vectors."""
        return _to_matrix(self.quat)

    def as_rotvec(self, degrees: bool = False) -> Array:
        """The inverse of `from_rotvec`, with angles of at most half a turn."""
        vector = _to_vector(self.quat)
        return ufuncs.rad2deg(vector) if degrees else vector

    def as_mrp(self) -> Array:
        """The inverse of `from_mrp`, with lengths of at most 1."""
        vector, scalar = _parts(_canonical(self.quat))
        return vector / (1 + scalar)

    def as_euler(self, seq: str, degrees: bool = False) -> Array:
        """The inverse of `from_euler` for three axes. In gimbal lock the last angle is zero."""
        axes = _euler_axes("as_euler", seq, (3,))
        angles = _to_euler(self.quat, axes=axes, is_intrinsic=seq.isupper())
        return ufuncs.rad2deg(angles) if degrees else angles


class Slerp(NamedTuple):
    """Turns at a steady rate from each of some rotations to the next. Make one with `init`."""

    times: Array
    timedelta: Array
    rotations: Rotation
    rotvecs: Array

    @classmethod
    def init(cls, times: ArrayLike, rotations: Rotation) -> Slerp:
        """The path that passes through `rotations` at the rising `times`."""
        if not isinstance(rotations, Rotation):
            raise TypeError(f"Slerp needs a Rotation, got {type(rotations).__name__}.")
        knots = creation.asarray(times, rotations.quat.dtype)
        if knots.ndim != 1 or knots.size < 2 or knots.shape != rotations.quat.shape[:-1]:
            raise ValueError(
                "Slerp needs a time for each of two or more rotations, got the shapes "
                f"{knots.shape} and {rotations.quat.shape[:-1]}."
            )
        turns = rotations[:-1].inv() * rotations[1:]
        return cls(knots, differences.diff(knots), rotations[:-1], turns.as_rotvec())

    def __call__(self, times: ArrayLike) -> Rotation:
        """The rotations at `times`. Beyond the ends, the first and the last turn go on."""
        at = creation.asarray(times, self.times.dtype)
        index = ufuncs.clip(searching.searchsorted(self.times, at) - 1, 0, len(self.timedelta) - 1)
        share = (at - self.times[index]) / self.timedelta[index]
        return self.rotations[index] * Rotation.from_rotvec(self.rotvecs[index] * share[..., None])
