"""Other packages' traces, and their changes to calls with custom derivatives."""

import pytest

import jax
import jax.numpy as jnp
from jax.extend import linear_util
from jax.extend.core import set_current_trace, take_current_trace


@jax.custom_jvp
def rounded(x, n):
    return jnp.round(x) * n


rounded.defjvp(lambda primals, tangents: (rounded(*primals), 3 * tangents[0]))


@jax.custom_vjp
def clipped(x, n):
    return x * n


clipped.defvjp(lambda x, n: (x * n, x), lambda x, g: (g * x, None))


@linear_util.transformation2
def logged(function, log, *args):
    log.append(len(args))
    return function(*args)


class Passing(jax.core.Trace):
    """Notes what it sees, and hands it on with each flat function wrapped."""

    def __init__(self, parent):
        super().__init__()
        self.outer, self.seen, self.calls = parent, {}, []

    def process_primitive(self, primitive, tracers, params):
        self.seen[primitive.name] = params
        return primitive.bind_with_trace(self.outer, tracers, (), params)

    def _custom(self, primitive, functions, tracers, **params):
        params["subfuns"] = tuple(logged(function, self.calls) for function in functions)
        return primitive.bind_with_trace(self.outer, tracers, (), params)

    def process_custom_jvp_call(self, primitive, fun, jvp, tracers, *, symbolic_zeros):
        return self._custom(primitive, (fun, jvp), tracers, symbolic_zeros=symbolic_zeros)

    def process_custom_vjp_call(self, primitive, fun, fwd, bwd, tracers, out_trees, symbolic_zeros):
        params = {"out_trees": out_trees, "symbolic_zeros": symbolic_zeros}
        return self._custom(primitive, (fun, fwd, bwd), tracers, **params)


def passed(function, *args):
    with take_current_trace() as parent, set_current_trace(trace := Passing(parent)):
        return function(*args), trace


@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit], ids=["eager", "jit"])
@pytest.mark.parametrize(("function", "slope"), [(rounded, 3), (clipped, 4)])
def test_a_custom_derivative_survives_another_trace(function, slope, wrap):
    traces = []

    @wrap
    def f(x):
        result, trace = passed(function, x, 2)
        traces.append(trace)
        return result

    assert f(4.0) == 8
    assert [float(jax.grad(f)(4.0)) for _ in range(2)] == [slope, slope]
    assert jax.vmap(jax.grad(f))(jnp.float32([4])).tolist() == [slope]
    assert 4 in traces[-1].calls


def test_a_trace_sees_only_primitives_that_jax_has_and_all_their_parameters():
    result, trace = passed(jax.jit(jnp.negative), 1.0)
    assert (result, trace.seen["jit"]["inline"]) == (-1, jax.Inline.AUTO)
    result, trace = passed(jnp.mean, jnp.arange(3.0))
    assert (result, trace.seen["reduce_sum"]) == (1, {"axes": (0,), "out_sharding": None})
    assert "reduce_mean" not in trace.seen


def test_the_derivative_of_a_recorded_call_is_there_as_a_jaxpr():
    (eqn,) = jax.make_jaxpr(rounded)(1.0, 2).eqns
    assert eqn.params["call_jaxpr"].eqns
    jaxpr, consts, zeros = eqn.params["jvp_jaxpr_fun"].call_wrapped(False, True)
    assert (jax.core.eval_jaxpr(jaxpr, consts, 1.4, 2, 1.0), zeros) == ([2, 3], [False])


def test_determinants_are_calls_of_their_names():
    jaxpr = jax.make_jaxpr(lambda a: (jnp.linalg.slogdet(a), jnp.linalg.det(a)))(jnp.eye(2))
    assert [eqn.params["name"] for eqn in jaxpr.eqns] == ["slogdet", "det"]


@pytest.mark.parametrize(
    ("index", "names"),
    [(1, ["slice", "squeeze"]), (None, ["broadcast_in_dim"]), ((..., None, 0), ["slice"])],
)
def test_simple_indices_record_no_reshape(index, names):
    x = jnp.arange(6).reshape(2, 3)
    assert [eqn.primitive.name for eqn in jax.make_jaxpr(lambda x: x[index])(x).eqns] == names
    assert jax.jit(lambda x: x[index])(x).tolist() == x[index].tolist()


def test_a_new_axis_comes_before_one_of_extent_one():
    (eqn,) = jax.make_jaxpr(lambda x: x[None])(jnp.ones((1, 3))).eqns
    assert eqn.params["broadcast_dimensions"] == (1, 2)


def test_a_rule_of_ours_hands_another_trace_no_tangent_back_as_it_came():
    eqns = jax.make_jaxpr(jax.nn.logsumexp)(jnp.ones(2)).eqns
    eqn = next(eqn for eqn in eqns if "rule" in eqn.params)
    inputs = [jnp.ones(var.aval.shape) for var in eqn.invars * 2]
    tangent = eqn.primitive.get_bind_params(eqn.params)["subfuns"][1].call_wrapped(*inputs)[-1]
    assert tangent.tolist() == [1, 1]
    assert all(tangent is not x for x in inputs)
