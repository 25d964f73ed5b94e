"""Solves Liouville's equation, u_xx + u_yy + exp(u) = 0, on a square by Newton's method.

The program states only the discrete residual. Its sparse Jacobian is found from that, and takes
a few passes on any grid. The result is compared with the exact solution.
"""

from __future__ import annotations

import argparse

import jax
import jax.numpy as jnp
from jax.experimental import sparse
from jax.experimental.sparse.linalg import spsolve

MOST_STEPS = 20


def exact_solution(points: int) -> jax.Array:
    """On the grid of `points` by `points` unknowns, and on the boundary around it."""
    x = jnp.linspace(-0.5, 0.5, points + 2)
    return jnp.log(8 / (1 + x[:, None] ** 2 + x**2) ** 2)


def residual(unknowns: jax.Array, boundary: jax.Array) -> jax.Array:
    """The five-point stencil, times the square of the spacing."""
    points = len(boundary) - 2
    inner = unknowns.reshape(points, points)
    u = boundary.at[1:-1, 1:-1].set(inner)
    neighbors = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]
    return (neighbors - 4 * inner + jnp.exp(inner) / (points + 1) ** 2).ravel()


@jax.jit
def newton_step(unknowns: jax.Array, boundary: jax.Array) -> jax.Array:
    """The pattern is found and colored once, when this is traced."""
    value, jacobian = sparse.value_and_sparse_jacobian(residual)(unknowns, boundary)
    rows = sparse.BCSR.from_bcoo(jacobian)  # type: ignore[attr-defined]
    return spsolve(rows.data, rows.indices, rows.indptr, -value)


def solve(points: int) -> tuple[float, list[float]]:
    """The largest error against the exact solution, and the size of each step."""
    exact = exact_solution(points)
    unknowns, sizes = jnp.zeros(points**2), []
    tolerance = jnp.finfo(unknowns.dtype).eps ** 0.5
    for _ in range(MOST_STEPS):
        step = newton_step(unknowns, exact)
        unknowns += step
        sizes.append(float(abs(step).max()))
        if sizes[-1] < tolerance:
            return float(abs(unknowns - exact[1:-1, 1:-1].ravel()).max()), sizes
    raise RuntimeError(f"Newton's method did not converge in {MOST_STEPS} steps.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=200, help="unknowns along each side")
    args = parser.parse_args()
    if args.points < 1:
        parser.error("The solver needs at least one point.")
    jax.config.update("jax_enable_x64", True)
    error, sizes = solve(args.points)
    for number, size in enumerate(sizes, 1):
        print(f"step {number}: {size:.1e}")
    print(f"largest error {error:.2e}")


if __name__ == "__main__":
    main()
