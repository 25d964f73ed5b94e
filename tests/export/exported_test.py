"""Exporting, calling and differentiating."""

import collections
import dataclasses
import json
from typing import NamedTuple

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from jax import export, lax
from jax.extend.core import Primitive
from jax.interpreters import mlir
from tests.support import assert_close, compilations, each_engine, random_array, run_python

X = random_array((3,))


def spec(text, dtype="float32", **options):
    return jax.ShapeDtypeStruct(export.symbolic_shape(text, **options), dtype)


def reloaded(function, *args, vjp_order=0, **options):
    exported = export.export(jax.jit(function), **options)(*args)
    return export.deserialize(exported.serialize(vjp_order))


@each_engine
def test_pytrees_keywords_and_statics(run):
    @jax.jit(static_argnames="power")
    def model(params, x, *, shift, power):
        return {"y": params["w"] * x**power + shift}, [params["n"] + 1, None]

    params = collections.OrderedDict(w=X, n=2)
    exported = export.export(model)(params, X, shift=1.0, power=2)
    loaded = export.deserialize(bytes(exported.serialize()))
    assert (loaded.fun_name, loaded.platforms) == ("model", (export.default_export_platform(),))
    for name in ("in_tree", "in_avals", "out_tree", "out_avals", "nr_devices"):
        assert getattr(loaded, name) == getattr(exported, name)
    assert_close(run(loaded.call)(params, X, shift=2.0), model(params, X, shift=2.0, power=2))


def test_another_process_calls_and_differentiates(tmp_path):
    weights = random_array((3, 100))

    def loss(x):
        return jax.scipy.stats.norm.logcdf(x @ weights).mean()

    path, x = tmp_path / "loss", np.ones((2, 3), np.float32)
    path.write_bytes(export.export(jax.jit(loss))(spec("b, 3")).serialize(vjp_order=1))
    assert path.read_bytes().count(weights.tobytes()) == 1
    code = """
        import pathlib, pickle, sys, jax
        pickle.load = pickle.loads = None
        loaded = jax.export.deserialize(pathlib.Path(sys.argv[1]).read_bytes())
        value, gradient = jax.value_and_grad(loaded.call)(jax.numpy.ones((2, 3)))
        print([value.tolist(), *gradient.ravel().tolist()])
    """
    value, gradient = jax.value_and_grad(loss)(x)
    assert_close(np.float32(json.loads(run_python(code, path))), np.append(value, gradient))


def test_derivatives_go_as_far_as_was_stored():
    loaded = reloaded(jnp.sin, 1.0, vjp_order=2)
    assert_close(jax.grad(jax.grad(loaded.call))(1.0), -jnp.sin(1.0))
    assert (loaded.vjp().has_vjp(), loaded.vjp().vjp().has_vjp()) == (True, False)
    with pytest.raises(ValueError, match="No VJP is available"):
        jax.grad(jax.grad(jax.grad(loaded.call)))(1.0)


def test_custom_rules_survive_beside_integers_and_keys():
    @jax.custom_vjp
    def clipped(x):
        return x

    clipped.defvjp(lambda x: (x, None), lambda _, g: (jnp.clip(g, -1, 1),))

    def f(x, count, key):
        return (count * clipped(x)).sum(), (count + 1, jax.random.fold_in(key, 1))

    key = jax.random.key(3)
    loaded = reloaded(f, spec("b"), 1, key, vjp_order=1)
    gradient, aux = jax.grad(loaded.call, has_aux=True)(X, 5, key)
    assert_close((gradient, aux), (np.ones(3, np.float32), f(X, jnp.int32(5), key)[1]))


def test_vmap_and_exporting_again():
    inner = reloaded(lambda x: jnp.cumsum(x) / x.shape[0], spec("n"), vjp_order=1)
    outer = reloaded(lambda x: jax.vmap(inner.call)(jnp.tile(x, 2)), spec("a, b"), vjp_order=1)
    assert str(outer.out_avals[0].shape) == "(a, 2*b)"
    x = random_array((2, 3))
    assert_close(outer.call(x), np.cumsum(np.tile(x, 2), 1) / 6)
    assert_close(jax.grad(lambda x: outer.call(x).sum())(x)[0], np.float32([9, 7, 5]) / 6)


def test_a_size_compiles_once():
    loaded = reloaded(jnp.cos, spec("b"))
    loaded.call(X)
    with compilations() as compiled:
        loaded.call(X + 1)
    assert not compiled


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ([(2, 3), (4,)], r"args\[1\].shape\[0\] is 4, but the specification '2\*b \+ 1' gives 5"),
        ([(0, 3), (1,)], ">= 1 for dimension variable 'b'"),
        ([(9, 3), (19,)], "constraint 'b <= 8' does not hold"),
        ([(2, 4), (5,)], r"Shape mismatch for args\[0\]"),
        ([(2, 3), ()], r"Rank mismatch for args\[1\]"),
        ([(2, 3)], "of structure"),
    ],
)
def test_arguments_are_checked(shapes, message):
    specs = export.symbolic_args_specs((X[None], X), ("b, 3", "2*b + 1"), ["b <= 8"])
    loaded = reloaded(lambda x, y: x.sum() + y, *specs)
    with pytest.raises(ValueError, match=message):
        loaded.call(*map(jnp.ones, shapes))
    with pytest.raises(ValueError, match="Dtype mismatch"):
        loaded.call(jnp.ones((2, 3), int), jnp.ones(5))


def test_variables_are_found_one_after_another():
    loaded = reloaded(lambda x: x.reshape(x.shape[1], -1, 2), spec("2*a*b, a"))
    assert loaded.call(jnp.ones((12, 2))).shape == (2, 6, 2)
    even = reloaded(lambda x: x.reshape(-1, 2), spec("b", constraints=["mod(b, 2) == 0"]))
    assert even.call(jnp.ones(6)).shape == (3, 2)
    with pytest.raises(ValueError, match="does not hold"):
        even.call(X)
    with pytest.raises(ValueError, match=r"Cannot solve .*\['a'\]"):
        reloaded(jnp.sin, spec("a * a"))
    with pytest.raises(ValueError, match="a value to the dimension variable 'c'"):
        reloaded(lambda: jnp.ones(export.symbolic_shape("c")))
    with pytest.raises(ValueError, match="mixing of symbolic scopes"):
        reloaded(lambda x, y: (x, y), spec("a"), spec("b"))


def test_a_platform_that_is_not_present():
    def f(x):
        return lax.platform_dependent(x, tpu=jnp.sin, default=jnp.cos)

    loaded = reloaded(f, X, platforms=["tpu"])
    assert ("sine" in loaded.mlir_module(), "cosine" in loaded.mlir_module()) == (True, False)
    with pytest.raises(ValueError, match="exported for platforms"):
        loaded.call(X)
    unchecked = [export.DisabledSafetyCheck.platform()]
    assert_close(reloaded(f, X, platforms=["tpu"], disabled_checks=unchecked).call(X), np.cos(X))
    assert export.DisabledSafetyCheck.custom_call("a:b").is_custom_call() == "a:b"


def test_the_module_stands_alone():
    weights = random_array((300, 300))
    text = reloaded(lambda x: jnp.linalg.cholesky(x @ weights), weights).mlir_module()
    main = next(line for line in text.splitlines() if "@main" in line)
    assert main.count("tensor<300x300xf32>") == 2
    assert "custom_call" not in text
    with pytest.raises(NotImplementedError, match="eig"):
        reloaded(jnp.linalg.eigvals, weights).mlir_module()


def test_64_bits_are_never_narrowed():
    narrow = reloaded(lambda x: jnp.sort(x)[::-1], spec("b"), vjp_order=1)
    with jax.enable_x64(True):
        wide = reloaded(lambda x: x.astype("float64") / 3, X)
        assert_close(wide.call(X), X.astype(np.float64) / 3)
        assert_close(jax.grad(lambda x: narrow.call(x)[0])(X), np.float32(X.max() == X))
    with pytest.raises(ValueError, match="64-bit"):
        wide.call(X)


def test_what_cannot_leave_the_process():
    foreign = Primitive("foreign")
    foreign.def_abstract_eval(lambda x: x)
    ref = jax.new_ref(X)
    for function, error, message in [
        (lambda x: jax.pure_callback(np.sin, x, x), NotImplementedError, "back into Python"),
        (lambda x: jax.debug.print("{}", x), NotImplementedError, "back into Python"),
        (foreign.bind, NotImplementedError, "'foreign' cannot be exported"),
        (lambda x: x + ref[...], ValueError, "concrete arrays only"),
    ]:
        with pytest.raises(error, match=message):
            export.export(jax.jit(function))(X)
    with pytest.raises(ValueError, match="takes a jitted function"):
        export.export(lambda x: x)
    with pytest.raises(ValueError, match="sequence"):
        export.export(jax.jit(jnp.sin), platforms="cpu")
    mlir.register_lowering(foreign, mlir.lower_fun(jnp.negative, multiple_results=False))
    assert_close(reloaded(lambda x: foreign.bind(x), X).call(X), -X)


def test_nodes_must_be_registered():
    class Pair(NamedTuple):
        first: object
        second: object

    @jax.tree_util.register_dataclass
    @dataclasses.dataclass
    class Layer:
        weights: object
        name: str = jax.tree.static()

    exported = export.export(jax.jit(lambda x: x))(value := Pair(Layer(X, "dense"), {2: X}))
    with pytest.raises(ValueError, match=r"unregistered type .*Layer"):
        exported.serialize()
    export.register_namedtuple_serialization(Pair, serialized_name="test.Pair")
    export.register_pytree_node_serialization(
        Layer,
        serialized_name="test.Layer",
        serialize_auxdata=lambda data: json.dumps(data).encode(),
        deserialize_auxdata=lambda data: tuple(json.loads(data)),
    )
    assert_close(export.deserialize(exported.serialize()).call(value), value)
    with pytest.raises(ValueError, match="Duplicate"):
        export.register_namedtuple_serialization(Pair, serialized_name="test.Layer")
