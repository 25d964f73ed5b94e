"""The work of a call grows no faster than the number of its leaves."""

import sys

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from jax._src.options import config
from jax._src.xla import compiler


def sharding(*spec):
    return jax.NamedSharding(jax.sharding.Mesh(jax.devices()[:2], "a"), jax.P(*spec))


def leaves(count, is_on_mesh):
    values = [np.full(4, i, "float32") for i in range(count)]
    return jax.device_put(values, sharding("a") if is_on_mesh else None)


def python_calls(work):
    count = 0

    def note(*_):
        nonlocal count
        count += 1

    sys.setprofile(note)
    try:
        work()
    finally:
        sys.setprofile(None)
    return count


on_mesh_or_not = pytest.mark.parametrize("is_on_mesh", [False, True])


@on_mesh_or_not
@pytest.mark.parametrize("donated", [(), 0])
def test_ten_times_the_leaves_take_ten_times_the_calls(is_on_mesh, donated):
    def work(count):
        step = jax.jit(lambda xs: [-x for x in xs], donate_argnums=donated)
        return python_calls(lambda: jax.device_get(step(step(leaves(count, is_on_mesh)))))

    work(2)
    assert work(150) < 10.5 * work(15)


@on_mesh_or_not
@pytest.mark.parametrize("prints", [False, True])
@config.cpu_compiler("xla")
def test_donated_leaves_that_come_back_unchanged_do_not_reach_xla(is_on_mesh, prints, monkeypatch):
    texts, seen, compile_module = [], [], compiler.compile_module
    monkeypatch.setattr(
        compiler, "compile_module", lambda *args: texts.append(args[0]) or compile_module(*args)
    )

    def step(xs):
        if prints:
            jax.debug.callback(lambda x: seen.append(int(x[0])), xs[7])
        return [xs[0] + xs[5], *xs[:0:-1]], xs[3], 1

    given = leaves(100, is_on_mesh)
    place = given[0].sharding
    results, again, one = jax.jit(step, donate_argnums=0)(given)
    assert [int(np.asarray(x)[0]) for x in (*results, again)] == [5, *range(99, 0, -1), 3]
    assert {x.sharding for x in results} == {place}
    assert all(x.is_deleted() for x in given)
    assert one == 1
    assert seen == [7] * prints
    assert texts[0].count("tensor<4xf32>") < 30


def test_unchanged_leaves_still_go_where_they_are_told_to():
    same = jax.jit(
        lambda xs: xs, donate_argnums=0, out_shardings=[sharding()] + [sharding("a")] * 99
    )
    results = same([*leaves(99, True), jnp.arange(4.0)])
    assert [x.sharding for x in results] == [sharding()] + [sharding("a")] * 99
    assert [x.tolist() for x in results[-2:]] == [[98] * 4, [0, 1, 2, 3]]
