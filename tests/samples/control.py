"""Primitives that hold programs or take refs."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import lax
from tests.samples import (
    TRANSIENT,
    add,
    index,
)


def _recurrence(weight, start, xs, **options):
    def step(carry, x):
        total, count = carry
        return (jnp.sin(total * weight + x), count + 1), (total * x, 2 * weight)

    return lax.scan(step, (start, 0), xs, **options)


def _halve_until_small(x, factor):
    return lax.while_loop(
        lambda s: jnp.abs(s[0]).sum() > 0.3, lambda s: (s[0] / 2, s[1] * factor + s[0]), (x, x)
    )


def _accumulate(x, y):
    total = jax.new_ref(x)

    @jax.jit
    def update(y):
        total[0] = total[1] * y

    update(y)
    return total[...]


def _add_at(x, y, i):
    total = jax.new_ref(x)
    jax.jit(lambda y, i: total.addupdate(y, i))(y, i)
    return total[...]


@jax.custom_vjp
def _product(x, y):
    return x * y


_product.defvjp(lambda x, y: (x * y, (x, y)), lambda saved, g: (g * saved[1], g * saved[0]))

add("jit", jax.jit(lambda x, y: (jnp.sin(x) * y, x, 1.0)), [(3,), ()], ["float32"])
add("remat2", jax.checkpoint(lambda x, y: (jnp.sin(x * y), y)), [(3,), ()], ["float32"])
for options in [{}, {"reverse": True, "unroll": 2}, {"unroll": True}]:
    add("scan", partial(_recurrence, **options), [(2,), (2,), (5, 2)], ["float32"])
add("scan", _recurrence, [(2,), (2,), (0, 2)], ["float32"])
add("while", _halve_until_small, [(2,), ()], ["float32"])
_BRANCHES = [
    lambda x, y: (jnp.sin(x) * y, y),
    lambda x, y: (x, jnp.exp(y)),
    lambda x, y: (x * 0, y * y),
]
add("cond", lambda i, x, y: lax.switch(i, _BRANCHES, x, y), [index(0), (3,), ()], ["float32"])
add("custom_jvp_call", jnp.logaddexp, [(3,), ()], ["float32"])
add("custom_vjp_call", _product, [(3,), (3,)], ["float32"], forward=False)

TRANSIENT.update({"get", "swap", "addupdate", "clamp_index", "custom_lin"})
add("get", _accumulate, [(2,), ()], ["float32"])
add("swap", _accumulate, [(3,), ()], ["bfloat16"])
add("addupdate", _add_at, [(3,), (2,), index(1, 2)], ["float32"])
add("clamp_index", _add_at, [(3,), (), index(2)], ["float32"])
add("custom_lin", jax.grad(lambda x, y: _product(x, y) * x), [(), ()], ["float32"], forward=False)


def _solve_diagonal(diagonal, b):
    def divide(matvec, b):
        return lax.stop_gradient(b / matvec(jnp.ones_like(b)))

    return lax.custom_linear_solve(lambda x: (3 + diagonal) * x, b, divide, divide)


add("custom_linear_solve", _solve_diagonal, [(3,), (3,)], ["float32"])
add(
    "platform_index",
    partial(lax.platform_dependent, tpu=jnp.cos, default=jnp.sin),
    [(2,)],
    ["float32"],
)


@jax.custom_batching.custom_vmap
def _scaled_sine(x, y):
    return jnp.sin(x) * y


@_scaled_sine.def_vmap
def _(size, batched, x, y):
    return jnp.sin(x) * y, any(batched)


def _stretch(scale, x):
    return jax.custom_derivatives.linear_call(jnp.multiply, jnp.multiply, scale, x)


@jax.custom_vjp
def _logged_sine(x):
    return jnp.sin(x)


_logged_sine.defvjp_with_logs(
    lambda x: (jnp.sin(x), jnp.cos(x)), lambda c, g: ((c * g,), {"g": g}), optimize_remat=True
)

add("custom_vmap_call", _scaled_sine, [(3,), (3,)], ["float32"])
add("linear_call", _stretch, [(3,), (3,)], ["float32"])
add("composite", lax.composite(lambda x, y: jnp.sin(x) * y, "my.sine"), [(3,), ()], ["float32"])
for name in ["remat_opt", "backward_log"]:
    add(name, jax.grad(lambda x: x * _logged_sine(x)), [()], ["float32"])
add("name", lambda x: jax.ad_checkpoint.checkpoint_name(x, "x"), [(2,)], ["float32"])
add("stage", lax.stage, [(2,)], ["float32"])
add("dce_sink", lambda x: lax.dce_sink(x * x, prevent_mlir_dce=True) or x, [(2,)], ["float32"])
