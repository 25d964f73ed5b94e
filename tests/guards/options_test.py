"""`no_execution`, and the options that make a check stricter or looser."""

import gc
import os
import signal
import subprocess
import sys

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from jax import lax
from jax._src.options import config
from tests.support import each_engine

RUNS = {
    "operator": lambda x: x + x,
    "ufunc": jnp.sin,
    "index": lambda x: x[1:],
    "update": lambda x: x.at[0].set(1.0),
    "composite": jnp.sinc,
    "planned": jnp.cumsum,
    "jit": jax.jit(jnp.negative),
    "grad": jax.grad(jnp.sum),
    "scan": lambda x: lax.map(jnp.sin, x),
    "custom_jvp": jax.nn.relu,
}


@pytest.mark.parametrize("name", RUNS)
def test_no_execution_holds_on_every_fast_path(name):
    x = jnp.arange(3.0)
    for _ in range(3):
        want = RUNS[name](x)
    with jax.no_execution(), pytest.raises(RuntimeError, match="no_execution"):
        RUNS[name](x)
    assert RUNS[name](x).tolist() == want.tolist()


def test_no_execution_allows_all_but_running():
    def f(x):
        y = jnp.linalg.solve(jnp.eye(3), x + jnp.array([1.0, 2, 3]) + jnp.linspace(0, 1, 3))
        return jax.nn.gelu(y).sum() + jax.random.normal(jax.random.key(0))

    with jax.no_execution():
        x = jax.device_put(np.ones(3), jax.devices()[0])
        assert np.asarray(x).tolist() == [1, 1, 1]
        compiled = jax.jit(jax.grad(f)).lower(x).compile()
        with pytest.raises(RuntimeError, match="no_execution"):
            compiled(x)
    assert compiled(x).shape == (3,)


def test_a_guard_keeps_donation_and_the_debug_checks():
    x = jnp.ones(3)
    with jax.debug_key_reuse():
        jax.jit(jnp.negative, donate_argnums=0)(x)
        with jax.debug_nans(), pytest.raises(FloatingPointError):
            jnp.log(-jnp.ones(2))
    assert x.is_deleted()


@each_engine
def test_static_indices_are_checked_on_request(run):
    x = jnp.arange(6.0).reshape(2, 3)
    with config.check_static_indices():
        for index in [2, -3, np.int32(2), (..., 3), (jnp.array([0]), 3)]:
            with pytest.raises(IndexError, match="out of bounds for axis"):
                run(lambda x, index=index: x[index])(x)
        allowed = run(lambda x: (x[-2, 2], x[0, 1:9], x.at[0, 3].get(mode="clip")))(x)
    assert [y.tolist() for y in allowed] == [2, [1, 2], 2]


def test_checks_of_a_backward_rule_can_be_switched_off():
    total = jax.custom_vjp(lambda x: x.sum())
    total.defvjp(lambda x: (x.sum(), None), lambda _, cotangent: (jnp.full(2, cotangent),))
    with pytest.raises(ValueError, match="returned a cotangent"):
        jax.grad(total)(jnp.ones(3))
    with config.disable_bwd_checks():
        assert jax.grad(total)(jnp.ones(3)).tolist() == [1, 1]


THIRD = 1 / 3
WIDE = {
    "full": lambda: jnp.full(2, THIRD, "float64"),
    "asarray": lambda: jnp.asarray(np.full(2, THIRD), "float64"),
    "list": lambda: jnp.array([THIRD], jnp.float64),
    "scalar type": lambda: jnp.float64(THIRD),
    "astype": lambda: jnp.ones(2).astype("float64") / 3,
    "lax": lambda: lax.convert_element_type(THIRD, np.float64),
    "promoted": lambda: jnp.ones(2) / jnp.full(2, 3, "float64"),
    "integers": lambda: jnp.array(2**40, "int64") / (3 * jnp.array([2**40], "int64")),
    "stacked": lambda: jnp.array([jnp.float64(THIRD)] * 2),
    "mean": lambda: jnp.array([0, 0, 1], "float64").mean(),
    "linspace": lambda: jnp.linspace(0, 1, 4, dtype="float64")[1],
    "arange": lambda: jnp.arange(4, dtype="float64")[1] / 3,
    "inverse": lambda: jnp.linalg.inv(3 * jnp.eye(1, dtype="float64")),
    "grad": lambda: jax.grad(jnp.log)(jnp.float64(3)),
}


@each_engine
@pytest.mark.parametrize("name", WIDE)
def test_named_dtypes_can_keep_their_64_bits(name, run):
    with config.explicit_x64_dtypes("allow"):
        result = run(WIDE[name])()
    assert result.dtype == np.float64 and (np.asarray(result) == THIRD).all()


def test_other_dtypes_are_still_narrowed():
    with config.explicit_x64_dtypes("ALLOW"):
        narrow = [jnp.ones(2, float), jnp.asarray(np.ones(2)), jnp.ones(2) + np.ones(2)]
        narrow += [jnp.array([1.0]), jnp.ones(2).astype(float), jax.jit(jnp.sin)(np.ones(2))]
        assert {x.dtype.name for x in narrow} == {"float32"}
        assert (jnp.int32(1) + jnp.uint32(1)).dtype == jnp.array([1]).dtype == np.int32
        assert jax.eval_shape(jnp.sin, jax.ShapeDtypeStruct((), "float64")).dtype == np.float64
        assert jax.random.normal(jax.random.key(0), (), "float64").dtype == np.float64


@pytest.mark.parametrize("name", WIDE)
def test_named_64_bit_dtypes_can_be_refused(name):
    with config.explicit_x64_dtypes("error"):
        assert jnp.ones(2, float).dtype == jnp.asarray(np.ones(2)).dtype == np.float32
        with pytest.raises(ValueError, match="Explicitly requested dtype"):
            WIDE[name]()


def test_an_option_knows_its_global_value():
    with jax.numpy_rank_promotion("raise"):
        assert jax.numpy_rank_promotion.get_global() == "allow"


def test_an_array_in_a_cycle_is_reported(capfd):
    gc.collect()
    with jax.array_garbage_collection_guard("log"):
        plain, cycle = jnp.ones(5), [jnp.ones(7)]
        del plain
        gc.collect()
        assert capfd.readouterr().err == ""
        cycle.append(cycle)
        del cycle
        gc.collect()
    assert "reference counting: float32[7]." in capfd.readouterr().err


def test_an_array_in_a_cycle_can_be_fatal():
    code = "import gc, jax; x = [jax.numpy.ones(2)]; x.append(x); del x; gc.collect()"
    environment = os.environ | {"JAX_ARRAY_GARBAGE_COLLECTION_GUARD": "fatal"}
    done = subprocess.run([sys.executable, "-P", "-c", code], env=environment, capture_output=True)
    assert done.returncode == -signal.SIGABRT and b"float32[2]" in done.stderr
