"""Numbers of twice the precision of float64, after T. Dekker (1971).

They are for a phase or an exponent, whose rounding error a wave or an exponential magnifies. They
carry no derivatives, and are NaN if a step overflows.
"""

from __future__ import annotations

import dataclasses

import numpy as np

from jax._src.ops.special.dual import Real, plain
from jax._src.ops.special.elementary import sum_error
from jax._src.ops.special.language import EPSILON


def product_error(x: Real, y: Real) -> Real:
    """What rounding `x * y` loses. The products of their halves are exact."""
    a, b = ((2.0**27 + 1) * each - ((2.0**27 + 1) * each - each) for each in (x, y))
    return ((a * b - x * y) + a * (y - b) + (x - a) * b) + (x - a) * (y - b)


@dataclasses.dataclass(frozen=True)
class DoubleDouble:
    """The sum of `high` and a much smaller `low`."""

    high: Real
    low: Real = 0.0

    def __add__(self, other: DoubleDouble) -> DoubleDouble:
        lost = sum_error(self.high, other.high)
        return DoubleDouble(self.high + other.high, lost + (self.low + other.low))

    def __sub__(self, other: DoubleDouble) -> DoubleDouble:
        return self + DoubleDouble(-other.high, -other.low)

    def __mul__(self, other: DoubleDouble) -> DoubleDouble:
        cross = self.high * other.low + self.low * other.high
        return DoubleDouble(self.high * other.high, product_error(self.high, other.high) + cross)

    def __truediv__(self, other: DoubleDouble) -> DoubleDouble:
        first = self.high / other.high
        return DoubleDouble(first, self._excess_over(DoubleDouble(first) * other) / other.high)

    def sqrt(self) -> DoubleDouble:
        first = np.sqrt(self.high)
        square = DoubleDouble(first * first, product_error(first, first))
        return DoubleDouble(first, 0.5 * self._excess_over(square) / first)

    def scaled(self, factor: Real) -> DoubleDouble:
        """Times a factor that causes no rounding, such as a power of two."""
        return DoubleDouble(factor * self.high, factor * self.low)

    def correction_to(self, rough: Real) -> Real:
        """What rounding has cost `rough`, which is this number as computed in float64.

        It is zero if they differ by more than rounding, as they do after an overflow here.
        """
        lost = self._excess_over(DoubleDouble(plain(rough)))
        return np.where(np.abs(lost) < 256 * EPSILON * np.abs(plain(rough)), lost, 0.0)

    def _excess_over(self, close: DoubleDouble) -> Real:
        return (self.high - close.high) + (self.low - close.low)
