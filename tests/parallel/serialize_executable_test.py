"""A compiled function is stored, and runs in another process without being compiled."""

import pickle

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from jax import lax
from jax._src.options import config
from jax.experimental.serialize_executable import deserialize_and_load, serialize
from jax.sharding import AxisType
from tests.parallel.support import counting, mesh_of, put
from tests.support import assert_close, random_array, run_python

WEIGHTS = random_array((40, 40))
each_compiler = pytest.mark.parametrize("compiler", ["javelin", "xla"])


def model(inputs, key):
    hidden = lax.fori_loop(0, 3, lambda _, x: jnp.tanh(x @ WEIGHTS), inputs["x"])
    return {"sorted": jnp.sort(hidden), "noise": jax.random.normal(key, (3,)), "key": key}


def compiled(function, *args, **options):
    return jax.jit(function, **options).lower(*args).compile()


@each_compiler
def test_another_process_runs_it_without_compiling(compiler, tmp_path):
    arguments = {"x": jnp.asarray(WEIGHTS)}, jax.random.key(0)
    with config.cpu_compiler(compiler):
        original = compiled(model, *arguments)
    (path := tmp_path / "stored").write_bytes(pickle.dumps((serialize(original), arguments)))
    code = """
        import pathlib, pickle, sys, jax
        from jax.experimental.serialize_executable import deserialize_and_load

        jax.config.update("jax_log_compiles", True)
        stored, arguments = pickle.loads((path := pathlib.Path(sys.argv[1])).read_bytes())
        path.write_bytes(pickle.dumps(deserialize_and_load(*stored)(*arguments)))
    """
    run_python(code, str(path))
    assert_close(pickle.loads(path.read_bytes()), original(*arguments), tolerance=0)


@each_compiler
def test_it_keeps_its_signature_donation_and_analyses(compiler):
    with config.cpu_compiler(compiler):
        original = compiled(jnp.cumsum, jnp.ones(3), donate_argnums=0)
    loaded = deserialize_and_load(*serialize(deserialize_and_load(*serialize(original))))
    assert loaded(x := jnp.ones(3)).tolist() == [1, 2, 3] and x.is_deleted()
    assert (loaded.args_info, loaded.out_info) == (original.args_info, original.out_info)
    assert loaded.cost_analysis() == original.cost_analysis() and loaded.as_text()
    with pytest.raises(TypeError, match="other argument types"):
        loaded(jnp.ones(4))


@pytest.mark.parametrize("kind", [AxisType.Auto, AxisType.Explicit])
@pytest.mark.parametrize("is_manual", [False, True])
def test_a_mesh_keeps_its_shardings(kind, is_manual):
    mesh = mesh_of(kind, x=4)
    x, offset = put(counting(8, 40), mesh, "x"), put(counting(8, 40), mesh, "x")
    mapped = jax.shard_map(
        lambda part: part - lax.pmax(part, "x"),
        mesh=mesh,
        in_specs=jax.P("x"),
        out_specs=jax.P("x"),
    )
    original = compiled(lambda x: (mapped if is_manual else jnp.sin)(x + offset), x)
    result = deserialize_and_load(*serialize(original))(x)
    assert_close(result, original(x))
    assert result.sharding == original(x).sharding


def test_only_our_own_programs_can_move_to_another_device():
    first, second = jax.devices()[:2]
    x = jax.device_put(np.ones(2), first)
    with config.cpu_compiler("xla"), pytest.raises(ValueError, match="cannot run it"):
        deserialize_and_load(*serialize(compiled(jnp.negative, x)), execution_devices=[second])
    with config.cpu_compiler("javelin"):
        stored = serialize(compiled(jnp.negative, x))
    result = deserialize_and_load(*stored, execution_devices=[second])(np.ones(2))
    assert result.tolist() == [-1, -1] and result.device == second
    with pytest.raises(ValueError, match="execution_devices"):
        deserialize_and_load(*stored, execution_devices=[first, second])


@each_compiler
def test_what_belongs_to_the_process_is_refused(compiler):
    cell = jax.new_ref(0.0)
    for function in [lambda x: jax.debug.print("{}", x), lambda x: x + cell[...]]:
        with config.cpu_compiler(compiler), pytest.raises(ValueError, match="cannot be serialized"):
            serialize(compiled(function, 1.0))


def test_bad_bytes_and_structures_are_refused():
    data, *trees = serialize(compiled(jnp.negative, 1.0))
    other_build = data[:20] + bytes([data[20] ^ 1]) + data[21:]
    for bad, words in [
        (b"", "not an executable"),
        (data[:-1], "damaged"),
        (other_build, "release"),
    ]:
        with pytest.raises(ValueError, match=words):
            deserialize_and_load(bad, *trees)
    with pytest.raises(ValueError, match="structures"):
        deserialize_and_load(data, trees[0], jax.tree.structure([0, 0]))
