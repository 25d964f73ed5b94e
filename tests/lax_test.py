"""The rules of every primitive, outside `jit`. The samples are in samples/."""

import functools

import numpy as np
import pytest
from _javelin import native

import jax
import jax.numpy as jnp
from jax._src.compat.primitives import call_p, closed_call_p
from jax._src.core.evaluation import Environment
from jax._src.core.primitive import REGISTRY, Primitive
from jax._src.eager import dispatch
from jax._src.transforms.decompose import inline_calls
from tests.samples import SAMPLES, TRANSIENT, each_sample
from tests.support import assert_close, check_derivatives, looped

CALLS = [call_p, closed_call_p]


def test_every_primitive_has_samples():
    defined = set(REGISTRY)
    # The first three are bound only while a program is lowered.
    tested_elsewhere = {"gpu_kernel", "parallel_loop", "show_progress", *(p.name for p in CALLS)}
    tested_elsewhere |= {"fused_attention", "fused_attention_gradient"}  # In tests/nn.
    assert defined - tested_elsewhere == {sample.primitive for sample in SAMPLES}


@pytest.mark.parametrize("primitive", CALLS, ids=str)
def test_the_calls_that_only_other_packages_bind(primitive):
    body = jax.make_jaxpr(jnp.sin)(np.float32(0))

    def f(x):
        return primitive.bind(x, call_jaxpr=body)[0]

    x = np.float32([0.5, 1])
    assert_close(f(x[0]), np.sin(x[0]))
    assert_close(jax.jit(jax.vmap(jax.value_and_grad(f)))(x), (np.sin(x), np.cos(x)))


@each_sample
def test_sample_binds_its_primitive(sample, monkeypatch):
    bound, bind = set(), Primitive.bind
    monkeypatch.setattr(
        Primitive, "bind", lambda self, *a, **k: bound.add(self.name) or bind(self, *a, **k)
    )
    jax.clear_caches()
    jaxpr = jax.make_jaxpr(sample.function)(*sample.arguments(sample.dtypes[0]))
    eqns = jaxpr.eqns + inline_calls(jaxpr).eqns
    names = bound if sample.primitive in TRANSIENT else [eqn.primitive.name for eqn in eqns]
    assert sample.primitive in names


@each_sample
def test_kernel_and_expansion_give_the_inferred_type(sample):
    for dtype in [dtype for dtype in sample.dtypes if dtype != "key"]:
        args = list(map(jnp.asarray, sample.arguments(dtype)))
        jaxpr = inline_calls(jax.make_jaxpr(sample.function)(*args))
        values = Environment(jaxpr)
        values.write(jaxpr.invars, args)
        for eqn in jaxpr.eqns:
            values.run(eqn)
            primitive, operands, results = (
                eqn.primitive,
                values.read(eqn.invars),
                values.read(eqn.outvars),
            )
            inferred = [
                (var.aval.physical().shape, var.aval.physical().dtype) for var in eqn.outvars
            ]
            assert [(native.view(x).shape, native.view(x).dtype) for x in results] == inferred
            types, avals = [x.aval for x in operands], [var.aval for var in eqn.outvars]
            result = avals if primitive.multiple_results else avals[0]
            if kernel := dispatch.kernel_for(primitive, types, result, eqn.rule_params):
                if kernel is dispatch.EAGER_RULE:
                    kernel = functools.partial(primitive.eager, **eqn.rule_params)
                with np.errstate(all="ignore"):
                    raw = primitive.results(kernel(*map(native.view, operands)))
                assert [(x.shape, x.dtype) for x in raw] == inferred
            if primitive.expand:
                assert_close(
                    list(primitive.results(primitive.expand(*operands, **eqn.rule_params))), results
                )


@pytest.mark.parametrize(
    ("sample", "dtype"),
    [
        pytest.param(sample, wide, id=f"{sample.primitive}-{wide}")
        for sample in SAMPLES
        for narrow, wide in [("float32", "float64"), ("complex64", "complex128")]
        if sample.differentiable and narrow in sample.dtypes
    ],
)
def test_derivatives_match_differences_and_transposes(sample, dtype, x64):
    args = sample.arguments(dtype)
    varied = [i for i, x in enumerate(args) if x.dtype == dtype]
    # Each operand alone too, so that rules meet tangents that are known to be zero.
    for chosen in {tuple(varied), *((i,) for i in varied)}:

        def function(*values, chosen=chosen):
            given = dict(zip(chosen, values, strict=True))
            results = jax.tree.leaves(
                sample.function(*[given.get(i, x) for i, x in enumerate(args)])
            )
            return [x if jnp.issubdtype(x.dtype, jnp.inexact) else x.astype(float) for x in results]

        order = 2 if len(chosen) == len(varied) else 1
        check_derivatives(
            function,
            [args[i] for i in chosen],
            forward=sample.forward,
            reverse=sample.reverse,
            order=order,
        )


@each_sample
def test_vmap_matches_a_loop(sample):
    for dtype in {sample.dtypes[0], sample.dtypes[-1]}:
        for axes, args in sample.batches(dtype):
            assert_close(
                jax.vmap(sample.function, axes)(*args), looped(sample.function, axes)(*args)
            )


@each_sample
def test_vmap_over_an_empty_axis(sample):
    args = sample.arguments(sample.dtypes[0])
    results = jax.vmap(sample.function)(*[jnp.asarray(x)[None][:0] for x in args])
    expected = jax.eval_shape(sample.function, *args)
    assert [x.shape for x in jax.tree.leaves(results)] == [
        (0, *x.shape) for x in jax.tree.leaves(expected)
    ]
