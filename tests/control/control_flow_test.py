import itertools

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from jax import lax
from tests.support import (
    assert_close,
    check_derivatives,
    compilations,
    looped,
    primitives_of,
    random_array,
)


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("unroll", [1, 2, 9, True, False])
def test_scan_matches_a_python_loop(reverse, unroll):
    xs = random_array((5, 2))
    total, totals = np.zeros(2, np.float32), [None] * 5
    for i in range(5)[:: -1 if reverse else 1]:
        totals[i] = total = total / 2 + xs[i]

    def step(carry, x):
        new = carry["total"] / 2 + x[0]
        return {"total": new}, (new, None)

    def run():
        return lax.scan(step, {"total": jnp.zeros(2)}, [xs], reverse=reverse, unroll=unroll)

    assert_close(run(), ({"total": total}, (np.stack(totals), None)))
    with jax.disable_jit():
        assert_close(run(), ({"total": total}, (np.stack(totals), None)))


def test_scan_of_no_steps():
    assert_close(
        lax.scan(lambda c, x: (c + x, jnp.ones(2)), 1.0, jnp.zeros(0)), (1.0, np.zeros((0, 2)))
    )


def test_a_weak_carry_adopts_the_dtype_of_the_body():
    assert lax.scan(lambda c, x: (c + x, None), 0, jnp.ones(3, jnp.float16))[0].dtype == jnp.float16
    assert lax.while_loop(lambda c: c < 2, lambda c: c + 0.75, 0) == 2.25


def test_keys_go_through_loops_and_branches():
    def step(key, i):
        key, drawn = jax.random.split(key)
        return lax.cond(i > 0, lambda: key, lambda: drawn), drawn

    result = lax.scan(step, jax.random.key(0), jnp.arange(3))
    with jax.disable_jit():
        assert_close(result, lax.scan(step, jax.random.key(0), jnp.arange(3)))


def test_a_repeated_eager_loop_compiles_once():
    def run(scale):
        return lax.fori_loop(0, 3, lambda _, x: x * scale, jnp.ones(2))

    run(jnp.full(2, 2.0))
    with compilations() as compiled:
        assert run(jnp.full(2, 3.0)).tolist() == [27, 27]
    assert compiled == []


def test_fori_loop_with_traced_bounds():
    triangle = jax.jit(lambda n: lax.fori_loop(1, n, lambda i, total: total + i, 0))
    assert [triangle(n) for n in (0, 5)] == [0, 10]
    assert jax.vmap(triangle)(jnp.array([3, 0, 5], jnp.int16)).tolist() == [3, 0, 10]


def test_only_what_must_be_is_batched_or_perturbed():
    def rotate(x):
        return lax.scan(
            lambda c, _: ((c[1], c[2], c[2] * x, c[3] + 1), None), (1.0, 2.0, 3.0, 4.0), length=3
        )[0]

    assert jax.vmap(rotate, out_axes=(0, 0, 0, None))(jnp.array([1.0, 2.0]))[0].tolist() == [3, 6]
    (scan,) = [
        e
        for e in jax.make_jaxpr(lambda x: jax.jvp(rotate, (x,), (x,)))(1.0).eqns
        if e.primitive.name == "scan"
    ]
    assert scan.params["num_carry"] == 4 + 3


def test_unused_parts_of_loops_and_branches_are_not_compiled():
    def function(x):
        kept, _ = lax.scan(
            lambda c, _: ((c[0] * 2, jnp.sin(c[1])), jnp.cos(c[0])), (x, x), length=4
        )[0]
        return lax.cond(x > 0, lambda: (kept, jnp.tanh(x)), lambda: (x, x))[0]

    text = jax.jit(function).lower(1.0).as_text()
    assert not any(name in text for name in ("sine", "tanh"))
    assert jax.jit(function)(1.0) == 16


@pytest.mark.parametrize("run", [lambda f: f, jax.jit])
def test_switch_clamps_its_index(run):
    pick = run(lambda i: lax.switch(i, [lambda x: x, lambda x: 10 * x, lambda x: 100 * x], 2))
    assert [pick(i) for i in (-4, 0, 1, 2, 9)] == [2, 2, 20, 200, 200]
    assert pick(np.uint32(2**32 - 1)) == 200


def test_cond_takes_a_number_and_the_operand_keyword():
    assert lax.cond(0.5, lambda x: x + 1, lambda x: x - 1, operand=1) == 2


def test_a_branch_that_is_not_taken_adds_no_nan_under_vmap():
    def safe_root(x):
        return lax.cond(x > 0, jnp.sqrt, jnp.negative, x)

    x = jnp.array([-1.0, 4.0])
    assert jax.grad(lambda x: jax.vmap(safe_root)(x).sum())(x).tolist() == [-1, 0.25]
    assert_close(jax.vmap(jax.grad(safe_root))(x), looped(jax.grad(safe_root), [0])(x))


def deep(x, weight):
    for _ in range(3):
        x = jnp.sin(x @ weight)
    return x.sum()


@pytest.mark.parametrize(
    ("policy", "products"),
    [
        (None, 3 + 3 + 3),
        (jax.checkpoint_policies.dots_saveable, 3 + 3),
        (jax.checkpoint_policies.everything_saveable, 3 + 3),
    ],
)
def test_checkpoint_recomputes_what_its_policy_does_not_save(policy, products):
    args = random_array((2, 2)), random_array((2, 2), seed=1)
    gradient = jax.value_and_grad(jax.checkpoint(jax.jit(deep), policy=policy))
    assert primitives_of(gradient, *args).count("dot_general") == products
    assert "optimization_barrier" in jax.jit(gradient).lower(*args).as_text()
    assert_close(gradient(*args), jax.value_and_grad(deep)(*args))


def test_checkpoint_in_a_loop_needs_less_memory():
    def scratch_bytes(wrap):
        def loss(x):
            body = wrap(lambda x: jnp.sin(jnp.sin(jnp.sin(jnp.sin(x)))))
            return lax.scan(lambda x, _: (body(x), None), x, length=50)[0].sum()

        return (
            jax.jit(jax.grad(loss))
            .lower(jnp.ones(1000))
            .compile()
            .memory_analysis()
            .temp_size_in_bytes
        )

    assert scratch_bytes(jax.checkpoint) < scratch_bytes(lambda f: f) / 3


def test_checkpoint_with_static_arguments():
    function = jax.checkpoint(lambda x, powers: sum(x**n for n in powers), static_argnums=1)
    assert jax.grad(function)(2.0, [1, 3]) == 13


def test_half_precision_gradients_accumulate_over_steps():
    def total(weight):
        return lax.map(lambda x: x * weight, jnp.ones(1024, jnp.bfloat16)).astype(float).sum()

    assert jax.grad(total)(jnp.bfloat16(1)) == 1024


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("count", [0, 1, 2, 3, 6, 7, 16, 21])
def test_associative_scan_keeps_the_order_of_operands(count, reverse):
    def compose(f, g):
        return {"a": g["a"] * f["a"], "b": g["a"] * f["b"] + g["b"]}

    a, b = (random_array((2, count), "int32", seed) for seed in (0, 1))
    want = {"a": a.copy(), "b": b.copy()}
    order = list(range(count))[:: -1 if reverse else 1]
    for before, i in itertools.pairwise(order):
        want["a"][:, i] = a[:, i] * want["a"][:, before]
        want["b"][:, i] = a[:, i] * want["b"][:, before] + b[:, i]
    assert_close(lax.associative_scan(compose, {"a": a, "b": b}, reverse, -1), want)


def test_associative_scan_is_differentiable_and_checks_its_input(x64):
    products = jax.jit(lambda x: lax.associative_scan(jnp.matmul, x))
    check_derivatives(products, [random_array((5, 2, 2), "float64")])
    with pytest.raises(ValueError, match="same extent"):
        lax.associative_scan(lambda a, b: a, (jnp.ones(2), jnp.ones(3)))
    with pytest.raises(ValueError, match="out of bounds"):
        lax.associative_scan(jnp.add, jnp.ones(2), axis=1)


def test_only_the_branch_of_the_platform_is_compiled():
    def function(x):
        return lax.platform_dependent(x, tpu=jnp.tanh, default=jnp.sin)

    slopes = jax.jit(jax.vmap(jax.grad(function)))
    assert_close(slopes(jnp.ones(2)), np.cos(np.ones(2)))
    assert "tanh" not in slopes.lower(jnp.ones(2)).as_text()
    assert_close(jax.grad(function)(1.0), np.cos(1))
    with pytest.raises(NotImplementedError, match="no default"):
        jax.jit(lambda x: lax.platform_dependent(x, tpu=jnp.tanh))(1.0)


@pytest.mark.parametrize("disable_jit", [False, True])
def test_scan_shows_its_progress(capfd, disable_jit):
    with jax.disable_jit(disable_jit):
        total, _ = lax.scan(lambda c, x: (c + x, None), 0, jnp.arange(7), progress=True)
    assert total == 21
    assert "7/7" in capfd.readouterr().err


@pytest.mark.parametrize("flag", [True, False])
def test_each_function_of_cond_can_have_its_own_operand(flag):
    got = jax.jit(lambda flag: lax.cond(flag, (1.0, 2.0), sum, {"a": 5.0}, lambda d: d["a"]))(flag)
    assert got == (3 if flag else 5)
    callable_operand = jax.tree_util.Partial(jnp.add, 1.0)
    got = lax.cond(flag, lambda x, f: f(x), lambda x, f: -f(x), 2.0, callable_operand)
    assert got == (3 if flag else -3)


def test_what_every_branch_passes_on_stays_shared_under_vmap():
    def choose(flag, shared, a, b):
        return lax.cond(flag, lambda s, a, b: (s, a), lambda s, a, b: (s, b), shared, a, b)

    mapped = jax.vmap(choose, (0, None, None, None), (None, 0))
    shared, chosen = mapped(jnp.array([True, False]), 7.0, 1.0, 2.0)
    assert (shared.tolist(), chosen.tolist()) == (7, [1, 2])


def test_what_a_loop_passes_on_stays_shared_under_vmap():
    def count(n, step):
        return lax.while_loop(lambda c: c[0] < n, lambda c: (c[0] + c[1], c[1]), (0, step))

    totals, step = jax.vmap(count, (0, None), (0, None))(jnp.array([1, 5]), 2)
    assert (totals.tolist(), step.tolist()) == ([2, 6], 2)


def test_the_length_of_a_scan_is_any_concrete_number():
    def count(length):
        return lax.scan(lambda n, _: (n + 1, None), 0, length=length)[0]

    assert [count(length) for length in (3.0, np.float32(3), jnp.ceil(2.5))] == [3, 3, 3]
    with pytest.raises(jax.errors.ConcretizationTypeError, match="The length of scan"):
        jax.jit(count)(3)


@pytest.mark.parametrize("kind", [int, np.int64, jnp.int32])
def test_the_counter_of_a_loop_with_concrete_bounds_is_weak(kind):
    assert_close(lax.fori_loop(kind(0), kind(4), lambda i, n: n + i, jnp.int8(0)), np.int8(6))


def test_the_counter_is_an_integer_that_reaches_its_bound():
    assert lax.fori_loop(jnp.uint8(0), jnp.uint8(3), lambda i, _: i, 0) == 2
    assert lax.fori_loop(0.0, 3.0, lambda i, n: n + jnp.arange(3)[i], 0) == 3
    assert lax.fori_loop(2**31 - 1, jnp.uint32(2**31 + 2), lambda i, n: n + (i > 0), 0) == 3


def test_a_carry_that_changes_its_dtype_is_no_longer_weak():
    assert not lax.while_loop(lambda x: x < 3, lambda x: x + 1.5, 0).weak_type
    assert not lax.scan(lambda x, _: (x + 1j, None), 0.0, length=2)[0].weak_type


def test_the_only_branch_of_a_switch_is_simply_called():
    assert lax.switch(3, [str.upper], "text") == "TEXT"
