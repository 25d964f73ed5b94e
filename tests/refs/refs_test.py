import copy

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from jax import lax
from tests.support import assert_close, check_derivatives, random_array


def test_reads_are_snapshots():
    start = jnp.arange(3.0)
    ref = jax.new_ref(start)
    before = ref[...]
    assert jax.ref.swap(ref, 1, 7.0) == 1
    jax.ref.addupdate(ref, jnp.array([0, 0]), 2.0)
    assert (start.tolist(), before.tolist(), jax.ref.get(ref).tolist()) == (
        [0, 1, 2],
        [0, 1, 2],
        [4, 7, 2],
    )


def test_jit_updates_a_ref_in_place_unless_its_value_is_held():
    ref, count = jax.new_ref(jnp.zeros(1000)), jax.new_ref(0)

    @jax.jit
    def bump(ref, amount):
        ref[0] += amount
        count[...] += 1

    bump(ref, 1.0)
    address = ref[...].unsafe_buffer_pointer()
    bump(ref, 1.0)
    held = ref[...]
    assert held.unsafe_buffer_pointer() == address
    bump(ref, 1.0)
    assert (held[0], ref[0], count[...]) == (2, 3, 3)


@pytest.mark.parametrize("run", [lambda f: f, jax.jit])
def test_refs_in_loops_and_branches(run):
    log = jax.new_ref(jnp.zeros(4, int))

    @run
    def collatz(start):
        n = jax.new_ref(start)

        def step(count):
            lax.cond(
                n[...] % 2 == 0,
                lambda: jax.ref.set(n, (), n[...] // 2),
                lambda: jax.ref.set(n, (), 3 * n[...] + 1),
            )
            log[count] = n[...]
            return count + 1

        return lax.while_loop(lambda _: n[...] != 1, step, 0)

    assert collatz(3) == 7
    assert log[...].tolist() == [10, 5, 16, 8]


def test_vmap_over_a_ref():
    ref = jax.new_ref(jnp.zeros((2, 3)))
    jax.vmap(lambda column, x: jax.ref.set(column, 1, x), (1, 0))(ref, jnp.arange(3.0))
    assert ref[...].tolist() == [[0, 0, 0], [0, 1, 2]]


@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit, jax.checkpoint])
def test_a_ref_from_outside_grad_is_written_once(wrap):
    calls = jax.new_ref(0.0)

    def function(x):
        def step(x, _):
            calls[...] += 1
            return x * calls[...], None

        return lax.scan(step, x, length=3)[0]

    assert jax.grad(wrap(function))(1.0) == 6
    assert calls[...] == 3


@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit])
def test_a_backward_rule_can_record_gradients(wrap):
    @jax.custom_vjp
    def recorded(ref, x):
        return x

    def backward(ref, g):
        ref[...] += g
        return None, g

    recorded.defvjp(lambda ref, x: (x, ref), backward)
    ref = jax.new_ref(0.0)
    jax.grad(wrap(lambda x: lax.fori_loop(0, 2, lambda _, x: 3 * recorded(ref, x), x)))(1.0)
    assert ref[...] == 3 + 9


def test_misuse():
    ref, leaked = jax.new_ref(jnp.zeros(2)), []
    with pytest.raises(TypeError, match="stop_gradient"):
        jax.grad(lambda x: (jax.ref.set(ref, 0, x), x)[1])(1.0)
    with pytest.raises(ValueError, match="batched value"):
        jax.vmap(lambda x: jax.ref.set(ref, 0, x))(jnp.ones(2))
    with pytest.raises(ValueError, match="returned a Ref"):
        jax.jit(jax.new_ref)(1.0)
    with pytest.raises(ValueError, match="same ref twice"):
        jax.jit(lambda other: jax.ref.set(ref, 0, other[1]))(ref)
    with pytest.raises(ValueError, match="Cannot write a value of dtype int32"):
        ref[0] = np.int32(1)
    with pytest.raises(TypeError, match=r"ref\[\.\.\.\]"):
        jnp.sin(ref)
    jax.jit(lambda x: leaked.append(jax.new_ref(x)))(1.0)
    with pytest.raises(jax.errors.UnexpectedTracerError):
        leaked[0][...]
    jax.freeze(ref)
    for use in (jax.ref.get, jax.jit(jax.ref.get)):
        with pytest.raises(ValueError, match="frozen"):
            use(ref)


@pytest.mark.parametrize("run", [lambda f: f, jax.jit])
def test_views(run):
    ref = jax.new_ref(jnp.zeros((2, 4)))

    @run
    def update(row):
        row.at[1:][::2] = jnp.array([1.0, 2.0])
        row.addupdate(1.0)
        return row[3]

    view = ref.at[jnp.array(1), :]
    assert (view.shape, len(view), view.dtype, update(view)) == ((4,), 4, "float32", 3)
    assert ref[...].tolist() == [[0, 0, 0, 0], [1, 2, 1, 3]]


def test_empty_and_freed_refs():
    ref = jax.empty_ref(jax.ShapeDtypeStruct((2,), "int8"))
    assert (ref.shape, ref.dtype) == ((2,), "int8")
    jax.free_ref(ref)
    with pytest.raises(ValueError, match="freed"):
        ref[0]


@pytest.mark.parametrize("unroll", [1, 2])
def test_nested_scans_over_a_ref(x64, unroll):
    def totals(x):
        ref, total = jax.new_ref(x), jax.new_ref(0 * x[0, 0])

        def add(_, item):
            total[...] += item[...] ** 2
            item[...] = total[...]
            return None, None

        lax.scan(lambda _, row: lax.scan(add, None, row, unroll=unroll), None, ref)
        return jax.freeze(ref)

    x = random_array((4, 2, 3), "float64")
    assert_close(jax.jit(jax.vmap(totals))(x), (x**2).reshape(4, 6).cumsum(1).reshape(x.shape))
    check_derivatives(jax.jit(totals), [x[0]])


def square_in_place(ref, scale):
    ref[...] *= ref[...]
    return scale * ref[...]


@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit])
def test_differentiating_by_a_ref(wrap):
    @wrap
    def run():
        function = wrap(square_in_place)
        x, dx, dscale = jax.new_ref(3.0), jax.new_ref(1.0), jax.new_ref(100.0)
        forward = jax.jvp(function, (x, 2.0), (dx, 0.0)), x[...], dx[...]
        x[...], dx[...] = 3.0, 1.0
        linear = jax.linearize(function, x, 2.0)[1](dx, 0.0), dx[...]
        x[...], dx[...] = 3.0, 1.0
        markers = jax.vjp(function, x, 2.0)[1].with_refs(dx, dscale)(1.0)
        assert markers == (jax.ad.GradRef(), jax.ad.GradRef())
        return forward, linear, (dx[...], dscale[...])

    assert run() == (((18, 12), 9, 6), (12, 6), (18, 109))


def test_the_gradient_of_a_ref_needs_a_ref():
    with pytest.raises(TypeError, match="with_refs"):
        jax.grad(square_in_place)(jax.new_ref(3.0), 2.0)
    with pytest.raises(ValueError, match="with_refs"):
        jax.vjp(square_in_place, jax.new_ref(3.0), 2.0)[1](1.0)
    with pytest.raises(TypeError, match="must be a Ref too"):
        jax.jvp(square_in_place, (jax.new_ref(3.0), 2.0), (1.0, 1.0))


@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit])
def test_custom_derivatives_take_refs_from_inside(wrap):
    def accumulate(ref, x):
        ref[...] += x

    @jax.custom_jvp
    def forward(ref, x):
        accumulate(ref, x)

    forward.defjvp(lambda xs, ts: (forward(*xs), accumulate(ts[0], 10 * ts[1])))

    @jax.custom_vjp
    def reverse(ref, x):
        return ref[...] * x

    reverse.defvjp(lambda ref, x: (ref[...] * x, ref), lambda ref, g: (None, 10 * ref[...] * g))

    def total(x):
        forward(ref := jax.new_ref(1.0), x)
        return ref[...]

    assert jax.value_and_grad(wrap(total))(2.0) == (3, 10)
    assert jax.value_and_grad(wrap(lambda x: reverse(jax.new_ref(3.0), x)))(2.0) == (6, 30)
    reverse.defvjp(reverse.fwd, lambda ref, g: (accumulate(ref, g), g))
    with pytest.raises(NotImplementedError, match="made outside"):
        jax.grad(wrap(lambda x: reverse(jax.new_ref(3.0), x)))(2.0)


def test_linear_call_refuses_a_ref():
    def scale(ref, x):
        return ref[...] * x

    with pytest.raises(TypeError, match="cannot take or close over a ref"):
        jax.grad(lambda x: jax.custom_derivatives.linear_call(scale, scale, jax.new_ref(2.0), x))(
            1.0
        )


def test_a_deep_copy_is_a_ref_of_its_own():
    original = jax.new_ref(jnp.zeros(2))
    deep = copy.deepcopy({"state": original})["state"]
    jax.jit(lambda ref: ref.__setitem__(0, 1.0))(deep)
    copy.copy(original)[1] = 2.0
    assert (original[...].tolist(), deep[...].tolist()) == ([0, 2], [1, 0])
    assert deep.sharding == jnp.zeros(2).sharding


def test_prints_and_debug_callbacks_see_what_a_ref_holds(capsys):
    @jax.jit
    def show(x):
        ref = jax.new_ref(x)
        jax.debug.print("{}", ref)
        ref[...] += 1
        jax.debug.callback(print, ref)

    show(1)
    assert capsys.readouterr().out == "1\n2\n"
