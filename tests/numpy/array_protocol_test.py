"""An object with `__jax_array__` can stand wherever an array can, also if it is a pytree."""

import pytest

import jax
import jax.numpy as jnp
from tests.numpy.tables import CASES
from tests.support import assert_close


class Boxed:
    def __init__(self, inner):
        self.inner = inner

    def __jax_array__(self):
        return self.inner


class Node(Boxed):
    pass


jax.tree_util.register_pytree_node(Node, lambda x: ([x.inner], None), lambda _, xs: Node(*xs))

FIRST_CASES = {case.name: case for case in reversed(CASES) if case.using is None}


@pytest.mark.parametrize("name", FIRST_CASES)
def test_every_function_unwraps_its_operands(name):
    case = FIRST_CASES[name]
    operands = [jnp.asarray(x) for x in case.operands(case.dtypes[0])]
    want = case.call(jnp, operands)
    for wrap in [Boxed, Node] if operands else []:
        assert_close(case.call(jnp, list(map(wrap, operands))), want, same_dtype=False)


@pytest.mark.parametrize("wrap", [Boxed, Node])
def test_nested_lists_and_concrete_arguments(wrap):
    four, v = wrap(jnp.array(4)), jnp.arange(3)
    assert jnp.array([(four, four), [four, 1]]).tolist() == [[4, 4], [4, 1]]
    assert jax.jit(lambda x: jnp.array([[wrap(x), 1]]))(2).tolist() == [[2, 1]]
    assert jnp.delete(v, wrap(v[:1])).tolist() == [1, 2]
    assert jnp.repeat(v, wrap(v)).tolist() == [1, 2, 2]
