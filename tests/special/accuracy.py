"""Measures the error of a function against mpmath. The tables beside this file list the functions.

`accuracy_test.py` does so on few points, and `tools/measure_special_functions.py` on many.
"""

import dataclasses
import functools
import json
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from mpmath import mp

import jax

BATCH = 32
KEPT = Path(__file__).with_name("exact_values.json")


class Draw:
    """Seeded points for one dtype."""

    def __init__(self, name, dtype, count):
        self.rng, self.count = np.random.default_rng(zlib.crc32(name.encode())), count
        self.is_single = dtype == "float32"
        self.huge, self.eps = (1e37, 1.2e-7) if self.is_single else (1e300, 2.3e-16)
        self.tiny = 1 / self.huge

    def between(self, low, high):
        return self.rng.uniform(low, high, self.count)

    def scales(self, low, high):
        return np.exp(self.between(np.log(low), np.log(high)))

    def whole(self, high):
        return np.floor(self.scales(1, high + 2)) - 1

    def signs(self):
        return self.rng.choice([-1.0, 1.0], self.count)

    def mix(self, *choices):
        return np.choose(self.rng.integers(len(choices), size=self.count), choices)

    def near(self, point):
        return point * (1 + self.signs() * self.scales(self.eps, 0.3))

    def positive(self, usual=10):
        """Ordinary sizes, and every size that the dtype has."""
        ordinary = self.between(0, usual), self.between(0, usual), self.scales(1e-4, 100 * usual)
        return self.mix(*ordinary, self.scales(self.tiny, self.huge))

    def real(self, usual=10):
        return self.signs() * self.positive(usual)

    def chance(self):
        ends = self.scales(self.tiny, 1), self.scales(1e-6, 1), 1 - self.scales(self.eps, 1)
        return self.mix(self.between(0, 1), self.near(0.5), *ends)

    def around(self, mean, deviation):
        """Positive points in the bulk and in the tails of a distribution."""
        bulk = np.abs(mean + deviation * self.mix(self.between(-2, 2), self.between(-9, 9)))
        return self.mix(bulk, bulk, mean * self.scales(0.01, 20))


@dataclasses.dataclass
class Row:
    """A function, and where it is measured.

    The error is relative to the result or, near the roots of some functions, to `floor(*point)`.
    If the reference `is_slow`, its values for the tests are kept in a file, which the tool writes.
    """

    name: str
    domain: str
    function: Callable
    reference: Callable
    points: Callable
    floor: Callable | None = None
    may_give_up: bool = False
    is_slow: bool = False


class Error(NamedTuple):
    """The largest error in epsilons, where it is, and the share of results that are NaN."""

    largest: float
    at: tuple
    declined: float


def _error(got, want, floors, points):
    info = np.finfo(got.dtype)
    declined = np.isnan(got) & ~np.isnan(want[0])
    with np.errstate(all="ignore"):
        # Compiled code flushes subnormal numbers, also on the way to a result just above them.
        size = np.maximum(np.maximum(np.abs(want[0]), floors), info.tiny / info.eps)
        errors = np.abs((got - want[0]) - want[1]) / size / float(info.eps)
        same = (got == want[0].astype(got.dtype)) & np.isinf(got)
    errors[same | np.isnan(got)] = 0
    errors[np.isnan(errors)] = np.inf
    worst = np.argmax(errors)
    return Error(float(errors[worst]), tuple(x[worst].item() for x in points), declined.mean())


def _exact(row, point):
    """The value as the sum of two floats, and the floor of its error."""
    with mp.workdps(50):
        point = [mp.mpmathify(x.item()) for x in point]
        value = mp.mpmathify(row.reference(*point))
        rounded = complex(value)
        floor = float(row.floor(*point)) if row.floor else 0.0
        return rounded, complex(value - rounded) if np.isfinite(rounded) else 0, floor


def draw_points(row, dtype, count):
    points = row.points(Draw(row.name, dtype, count))
    points = [points] if isinstance(points, np.ndarray) else points
    kinds = {"c": np.result_type(dtype, np.complex64), "i": np.int32, "f": dtype}
    return [x.astype(kinds[x.dtype.kind]) for x in points]


def _in_batches(function, points):
    """All calls have one shape, so that a function is compiled once."""
    starts = range(0, len(points[0]), BATCH)
    return np.concatenate([function(*[x[i : i + BATCH] for x in points]) for i in starts])


def _compiled(row, points):
    """A float32 function that iterates is the float64 program between casts. That is reused."""
    function, dtype = jax.jit(row.function), points[-1].dtype
    if dtype == "float32" and "stablehlo.while" in function.lower(*points).as_text():
        with jax.enable_x64(True), np.errstate(over="ignore"):
            wide = _in_batches(function, [np.float64(x) if x.dtype == dtype else x for x in points])
            return wide.astype(np.complex64 if np.iscomplexobj(wide) else dtype)
    return _in_batches(function, points)


def _sample(row, dtype, batches):
    """The operands, the two parts of the exact values, and the floors."""
    points = draw_points(row, dtype, batches * BATCH)
    exact = [_exact(row, point) for point in zip(*points, strict=True)]
    return [*points, *map(np.array, zip(*exact, strict=True))]


@functools.cache
def _kept():
    return json.loads(KEPT.read_text())


def keep(row):
    """Writes one batch for each dtype, of a function of real numbers."""
    for dtype in "float32", "float64":
        _kept()[f"{row.name} {dtype}"] = [x.real.tolist() for x in _sample(row, dtype, 1)]
    lines = [f"{json.dumps(name)}: {json.dumps(columns)}" for name, columns in _kept().items()]
    KEPT.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def measure(row, dtype, batches):
    """The `Error` of the eager engine, and that of the compiled one."""
    is_kept = row.is_slow and batches == 1
    columns = _kept()[f"{row.name} {dtype}"] if is_kept else _sample(row, dtype, batches)
    *points, rounded, rest, floors = map(np.array, columns)
    points, want = [x.astype(dtype) for x in points] if is_kept else points, [rounded, rest]
    with jax.enable_x64(dtype == "float64"):
        results = np.asarray(row.function(*points)), _compiled(row, points)
    assert all(x.real.dtype == dtype for x in results)
    if not np.iscomplexobj(results[0]):
        want = [x.real for x in want]
    return [_error(got, want, floors, points) for got in results]
