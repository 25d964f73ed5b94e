"""The objects that `vjp` and `linear_transpose` return."""

import numpy as np
import pytest

import jax
import jax.numpy as jnp


def test_markers_for_absent_cotangents_can_leave_jit():
    def pull(u, v):
        pullback = jax.vjp(lambda u, v, w: u * v * w, u, v, 1.0)[1]
        return pullback.with_refs(jax.ad.DontWant(), jax.ad.GradValue(), jax.new_ref(0.0))(1.0)

    assert jax.jit(pull)(4.0, 7.0) == (jax.ad.DidntWant(), 4.0, jax.ad.GradRef())


def test_a_transpose_is_a_pytree_of_what_it_closes_over():
    back = jax.jit(lambda scale: jax.linear_transpose(lambda t: scale * t, 0.5))(4.0)
    assert jax.tree.leaves(back) == [4.0]
    assert back(2.0) == jax.jit(lambda f: f(2.0))(back) == (8.0,)


def test_residuals_can_be_assigned():
    _, pullback = jax.vjp(jnp.multiply, jnp.ones(1), jnp.ones(1), saveable_args=False)
    pullback.args_res = [jnp.full(1, 5.0), jnp.full(1, 6.0)]
    assert pullback(jnp.ones(1)) == (6.0, 5.0)


def test_a_pullback_shows_its_linear_program():
    _, pullback = jax.vjp(lambda x: (jnp.exp(x), 2.0), 1.0)
    assert [eqn.primitive.name for eqn in pullback.jaxpr.eqns] == ["mul"]
    assert pullback.out_nzs == [True, False]


@pytest.mark.parametrize("held", [np.ones(2, "float32"), np.ones(5, "float16")])
def test_a_ref_must_have_the_type_of_its_cotangent(held):
    with pytest.raises(ValueError, match=r"cotangent is float32\[5\]"):
        jax.vjp(jnp.mean, jnp.ones(5))[1].with_refs(jax.new_ref(held))


def test_cotangents_of_integers_can_be_compared():
    slope = jax.jit(jax.grad(lambda n, v: v * n.sum(), allow_int=True))(jnp.arange(2), 2.0)
    zero = np.zeros((), jax.dtypes.float0)
    assert (slope == zero).tolist() == [True, True] and not (slope != zero).any()


def test_integers_of_numpy_reach_the_function_as_they_are():
    with jax.numpy_dtype_promotion("strict"):
        slopes = jax.grad(lambda n, x: x * (n + 0.5).sum(), (0, 1), allow_int=True)(
            np.arange(3), 1.0
        )
    assert slopes[0].dtype == jax.dtypes.float0 and slopes[1] == 4.5
