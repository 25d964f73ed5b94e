"""Primitives of checks, of safe gradients and of loops under vmap."""

import jax
import jax.numpy as jnp
from jax._src.control.batched_while import idle_lanes_p, most_of_lanes_p
from jax._src.ops import absorbing
from jax._src.ops.checked import require_in_bounds
from tests.samples import INEXACT, add, index


def _checked_sine(x, i):
    with jax.checked(True):
        require_in_bounds(i, (100,), 0)
    return jnp.sin(x)


add("check", _checked_sine, [(3,), index(1, -2)], ["float32"])

for flags in [(True, False), (False, True), (True, True)]:
    add(
        "absorbing_mul",
        lambda x, y, flags=flags: absorbing.mul(x, y, flags),
        [(2, 3), (1, 3)],
        INEXACT,
    )
add("absorbing_div", absorbing.div, [(2, 3), (1, 3)], INEXACT, low=0.5)

# Both are the identity, as far as anything that uses their results can tell.
add("idle_lanes", lambda x, y: idle_lanes_p.bind(x, y, x, y), [(2, 3), ()], ["float32"])
add(
    "most_of_lanes",
    lambda n: jnp.minimum(most_of_lanes_p.bind(n), n),
    [index(3)],
    ["float32"],
    differentiable=False,
)
