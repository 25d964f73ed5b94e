"""The private paths of JAX, and the names of `jaxlib`, that libraries import."""

import collections
import functools
import importlib
import inspect
from pathlib import Path

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from jax._src import ad_util, api_util, core, dispatch, dtypes, tree_util, util
from jax.experimental import layout
from jax.extend import backend
from jax.interpreters import mlir, pxla
from tests.support import run_python

ALIASES = Path(jax.__file__).parent / "_src" / "aliases"
PATHS = [
    ".".join(path.relative_to(ALIASES).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted(ALIASES.rglob("*.py"))
]


@pytest.mark.parametrize("path", PATHS)
def test_a_path_has_the_names_of_its_alias(path):
    module = importlib.import_module(path if path.startswith("jaxlib") else f"jax._src.{path}")
    names = dir(importlib.import_module(f"jax._src.aliases.{path}"))
    assert [name for name in names if name[:2] != "__" and not hasattr(module, name)] == []
    assert not hasattr(module, "no_such_name")


def test_aliases_are_the_public_objects():
    from jax._src.interpreters import ad
    from jax._src.lax.control_flow import scan
    from jax._src.scipy.special import gammaln

    assert ad.primitive_jvps is jax.interpreters.ad.primitive_jvps
    assert (scan, gammaln) == (jax.lax.scan, jax.scipy.special.gammaln)
    assert core.Primitive is jax.extend.core.Primitive


def test_the_number_of_the_native_code_promises_profiles_of_subprocesses():
    from jax._src.lib import jaxlib_extension_version

    assert jaxlib_extension_version >= 448
    assert callable(jax.profiler.register_subprocess)


def test_importing_jax_loads_no_alias():
    code = "import sys, jax; print([name for name in sys.modules if '_src.aliases' in name])"
    assert run_python(code) == "[]"


def test_jaxlib_has_our_classes_whatever_else_has_its_name(tmp_path):
    (tmp_path / "jaxlib").mkdir()
    (tmp_path / "jaxlib" / "__init__.py").write_text("raise ImportError('not ours')")
    code = f"""
        import importlib.util, sys
        sys.path.insert(0, {str(tmp_path)!r})
        import jax, jaxlib.version
        from jaxlib import xla_client
        from jaxlib._jax import PjitFunction
        assert isinstance(jax.jit(abs), PjitFunction)
        assert isinstance(jax.devices()[0], xla_client.Device)
        assert xla_client.XlaRuntimeError is jax.errors.JaxRuntimeError
        assert importlib.util.find_spec("jaxlib.xla_extension") is None
        print(jaxlib.__version__, jaxlib.version.__version__, jax.lib.__version__)
    """
    assert run_python(code) == "0.12.1 0.12.1 0.12.1"


@pytest.mark.parametrize(
    "node", [(1, 2), [1], {"b": 1, "a": 2}, None, collections.OrderedDict(b=1, a=2)], ids=str
)
def test_the_registry_takes_a_node_apart_and_rebuilds_it(node):
    rules = tree_util._registry[type(node)]
    children, data = rules.to_iter(node)
    assert rules.from_iter(data, children) == node and list(children) == jax.tree.leaves(node)
    assert type(node) in set(tree_util._registry) and int not in tree_util._registry


def test_dtypes():
    given = ["bool", "int32", "bfloat16", "complex64", "int64", "float64", "complex128"]
    assert [dtypes.to_complex_dtype(x).itemsize for x in given] == [8] * 4 + [16] * 3
    assert list(map(dtypes.dtype, [1, np.ones(2), jnp.int8])) == ["int32", "float32", "int8"]


def test_positions_and_names_follow_from_each_other():
    signature = inspect.signature(lambda a, b, *, c: None)
    infer = functools.partial(api_util.infer_argnums_and_argnames, signature)
    assert infer(1, None) == ((1,), ("b",))
    assert infer(None, ["a", "c"]) == ((0,), ("a", "c"))
    assert infer(None, None) == ((), ())


def test_lists():
    assert util.split_list(range(5), [2, 0]) == [[0, 1], [], [2, 3, 4]]
    assert util.unzip2(util.safe_zip("ab", [1, 2])) == (("a", "b"), (1, 2))
    assert util.unzip2([]) == ((), ())
    with pytest.raises(ValueError):
        util.safe_zip("ab", [1])


@pytest.mark.parametrize("disabled", [False, True])
def test_a_lowering_serves_as_the_impl(disabled):
    scale_p, traces = core.Primitive("scale"), []

    def scale(x, by):
        traces.append(by)
        return x * by

    scale_p.def_impl(functools.partial(dispatch.apply_primitive, scale_p))
    scale_p.def_abstract_eval(lambda x, by: x)
    mlir.register_lowering(scale_p, mlir.lower_fun(scale, multiple_results=False))
    with jax.disable_jit(disabled):
        assert [scale_p.bind(jnp.ones(()), by=by) for by in (2, 3, 2)] == [2, 3, 2]
    assert traces == [2, 3]


def test_the_zero_tangent_of_a_value():
    assert ad_util.p2tz(jnp.arange(3)).aval == jax.core.ShapedArray((3,), jax.float0)


def test_back_ends_and_the_default_device():
    assert backend.backends()["cpu"].devices() == jax.devices("cpu")
    assert backend.get_default_device() == jax.devices()[0]
    for chosen in ["cpu", jax.devices("cpu")[0]]:
        with jax.default_device(chosen):
            assert backend.get_default_device() == jax.devices("cpu")[0]


def test_the_physical_mesh_is_that_of_the_block():
    with jax.sharding.Mesh(jax.devices()[:1], "x") as mesh:
        assert pxla.thread_resources.env.physical_mesh == mesh
    assert pxla.thread_resources.env.physical_mesh.empty


def test_a_layout_constraint():
    def total(x, order=(0, 1)):
        return layout.with_layout_constraint({"x": x}, layout.Layout(order))["x"].sum()

    assert jax.jit(jax.grad(total))(jnp.ones((1, 2))).tolist() == [[1, 1]]
    with pytest.raises(ValueError, match="does not fit"):
        total(jnp.ones(2))


def test_an_annotation_knows_whether_it_is_recorded(tmp_path):
    with jax.profiler.trace(tmp_path):
        assert jax.profiler.TraceAnnotation.is_enabled()
    assert not jax.profiler.TraceAnnotation.is_enabled()
