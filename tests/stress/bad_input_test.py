"""What cannot be done raises at once, under a cap on memory and time, and the process goes on."""

import functools
import pickle

import numpy as np
import pytest
from _javelin import native

import jax
import jax.numpy as jnp
from jax import lax
from jax._src.host import cgroups, memory
from jax._src.xla.compiler import compile_module
from jax.errors import JaxRuntimeError
from tests.stress.support import capped
from tests.support import each_engine


@pytest.fixture(autouse=True)
def _capped_and_goes_on():
    jax.jit(lambda x: x @ x)(jnp.eye(200)).block_until_ready()  # Threads start outside the cap.
    with capped():
        yield
    assert jax.jit(jnp.negative)(jnp.ones(()) + 1) == -2


def line(size):
    return jnp.ones((size, 1), "int8")


TOO_LARGE = {
    "ones": lambda: jnp.ones(2**48, "uint8"),
    "arange": lambda: jnp.arange(2.0**42),
    "eye": lambda: jnp.eye(2**21),
    "broadcast": lambda: line(2**22) + line(2**22).T,
    "product": lambda: line(2**22) @ line(2**22).T,
    "random": lambda: jax.random.normal(jax.random.key(0), (2**20, 2**22)),
    "tile": lambda: jnp.tile(line(2), (2**21, 2**21)),
    "repeat": lambda: jnp.repeat(line(2), 2**42),
    "pad": lambda: jnp.pad(line(2), 2**21),
    "gather": lambda: line(2**22).T[jnp.zeros(2**22, int)],
    "fft": lambda: jnp.fft.fft(jnp.ones(2), 2**40),
    "from NumPy": lambda: jnp.asarray(np.broadcast_to(np.int8(1), (2**44,))),
    "scan": lambda: lax.scan(lambda x, _: (x, x), line(2**22), length=2**22),
    "scratch space": lambda: jnp.sort(line(2**22) * jnp.arange(2.0**22))[0, 0],
}


@each_engine
@pytest.mark.parametrize("name", TOO_LARGE)
def test_an_allocation_larger_than_memory(name, run):
    with pytest.raises(JaxRuntimeError, match="RESOURCE_EXHAUSTED") as caught:
        jax.block_until_ready(run(TOO_LARGE[name])())
    assert isinstance(caught.value, MemoryError)


def test_what_linux_would_grant_but_a_container_could_not_hold():
    x, before = jnp.ones(2**20), memory.limit()
    doubled = jax.jit(lambda x: jnp.tile(x, 4) * 2)
    memory.set_limit(10 << 20)
    try:
        for call in [lambda: jnp.ones(2**22), lambda: doubled(x), lambda: jnp.fft.fft(x)]:
            with pytest.raises(JaxRuntimeError, match="RESOURCE_EXHAUSTED"):
                jax.block_until_ready(call())
        assert doubled.lower(x).compile().memory_analysis().output_size_in_bytes == 16 << 20
    finally:
        memory.set_limit(before)


@pytest.mark.parametrize(
    ("membership", "files", "limit"),
    [
        ("0::/", {"memory.max": "4096"}, 4096),
        ("0::/a/b", {"a/memory.max": "4096", "a/b/memory.max": "max"}, 4096),
        ("4:memory:/a", {"memory/a/memory.limit_in_bytes": "8192"}, 8192),
        ("4:memory:/a", {"memory/a/memory.limit_in_bytes": str(2**63)}, None),
        ("1:cpu:/", {"memory.max": "4096"}, None),
    ],
)
def test_the_memory_limit_of_cgroups(tmp_path, membership, files, limit):
    physical = cgroups.memory_limit(str(tmp_path))
    named = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    named |= {"proc/self/cgroup": membership, "proc/meminfo": "SwapTotal:  3 kB"}
    for name, text in named.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert cgroups.memory_limit(str(tmp_path)) == (limit or physical) + 3072


SHAPED = {
    "zeros": jnp.zeros,
    "full": lambda shape: lax.full(shape, 1),
    "broadcast_to": lambda shape: jnp.broadcast_to(1, shape),
    "reshape": lambda shape: jnp.zeros(0).reshape(*shape),
    "iota": lambda shape: lax.broadcasted_iota("float32", shape, 0),
    "eye": lambda shape: jnp.eye(*shape),
    "tile": lambda shape: jnp.tile(line(1), shape),
    "pad": lambda shape: jnp.pad(line(1), [(0, n) for n in shape]),
    "resize": lambda shape: jnp.resize(line(1), shape),
    "uniform": lambda shape: jax.random.uniform(jax.random.key(0), shape),
    "split": lambda shape: jax.random.split(jax.random.key(0), shape),
    "image": lambda shape: jax.image.resize(jnp.ones((1, 1)), shape, "nearest"),
    "eval_shape": lambda shape: jax.eval_shape(jnp.sin, jax.ShapeDtypeStruct(shape, "float32")),
    "callback": lambda shape: jax.pure_callback(abs, jax.ShapeDtypeStruct(shape, "float32"), 1.0),
}


@each_engine
@pytest.mark.parametrize("shape", [(-2, 3), (-2, -2), (2**32, 2**32), (2**63, 2), (2**64 + 1, 1)])
@pytest.mark.parametrize("name", SHAPED)
def test_a_negative_or_overflowing_shape(name, shape, run):
    with pytest.raises((TypeError, ValueError), match=r"negative|too large|can reach|reshape"):
        run(lambda: SHAPED[name](shape))()


@jax.tree_util.register_pytree_node_class
class Unfolds:
    """A node whose child is a new one of its kind."""

    def tree_flatten(self):
        return [Unfolds()], None

    @classmethod
    def tree_unflatten(cls, *_):
        return cls()


def holding_itself(container, key):
    container[key] = container
    return container


TREES = {
    "list": lambda: holding_itself([0], 0),
    "dict": lambda: holding_itself({}, "self"),
    "wide": lambda: holding_itself([0] * 100_000, -1),
    "deep": lambda: functools.reduce(lambda tree, _: [tree], range(100_000), 0),
    "endless": Unfolds,
}


@pytest.mark.parametrize("name", TREES)
def test_a_pytree_without_an_end(name):
    tree = TREES[name]()
    for use in [
        jax.tree.leaves,
        jax.tree.leaves_with_path,
        lambda tree: jax.tree.leaves(tree, lambda _: False),
        lambda tree: jax.tree.map(abs, tree),
        lambda tree: jax.tree.broadcast(0, tree),
        jax.jit(len),
        jax.grad(len),
        jax.vmap(len),
        jax.device_put,
        jax.block_until_ready,
        lambda tree: jax.jit(lambda: tree)(),
        lambda tree: jax.vmap(abs, in_axes=(tree,))(line(1)),
        lambda tree: lax.scan(lambda x, _: (x, x), tree, length=1),
        lambda tree: jnp.array([tree]),
    ]:
        with pytest.raises(RecursionError, match=r"contains itself|nests more than 2000"):
            use(tree)


def test_the_deepest_pytree_works_and_one_may_hold_a_part_twice():
    deep = functools.reduce(lambda tree, _: [tree], range(1990), 1)
    for tree in [deep, [part := [1, [2]], part]]:
        structure = pickle.loads(pickle.dumps(jax.tree.structure(tree)))
        assert jax.tree.structure(jax.jit(lambda x: x)(tree)) == structure


USES = {
    "operator": lambda x: x + 1,
    "function": jnp.sin,
    "composite": jnp.var,
    "jit": jax.jit(jnp.sin),
    "closure": lambda x: jax.jit(lambda: x + 1)(),
    "grad": jax.grad(lambda x: (x * x).sum()),
    "vmap": jax.vmap(jnp.sin),
    "scan": lambda x: lax.scan(lambda c, y: (c, y), 0, x),
    "index": lambda x: x[0],
    "update": lambda x: x.at[0].set(1),
    "reshape": lambda x: x.reshape(2, 2),
    "astype": lambda x: x.astype("int8"),
    "array": jnp.array,
    "list": lambda x: jnp.array([x, x]),
    "device_put": lambda x: jax.device_put(x, jax.devices()[0]),
    "device_get": jax.device_get,
    "ref": jax.new_ref,
    "NumPy": np.asarray,
    "DLPack": np.from_dlpack,
    "buffer": memoryview,
    "pickle": pickle.dumps,
    "wait": jax.block_until_ready,
    "shards": lambda x: x.addressable_data(0),
}


@pytest.mark.parametrize("name", USES)
def test_a_donated_or_deleted_array(name):
    for end in [lambda x: x.delete(), jax.jit(jnp.negative, donate_argnums=0)]:
        USES[name](x := jnp.ones(4))
        end(x)
        with pytest.raises(RuntimeError, match="has been deleted"):
            USES[name](x)


def test_what_would_abort_in_native_code():
    for error, call in [
        (
            JaxRuntimeError,
            jax.jit(lambda: [jnp.sort(jnp.ones((2**29, 2**30)) * i) for i in range(9)]),
        ),
        (JaxRuntimeError, lambda: compile_module("not a module", "junk", jax.devices()[:1])),
        (JaxRuntimeError, lambda: native.Executable([jax.devices()[0].handle], "", b"")),
        (JaxRuntimeError, lambda: native.Client("/no/such/plugin.so", {}, False, None)),
        (TypeError, lambda: type(jnp.ones(1))()),
        (TypeError, lambda: jax.Array() + 1),
        (ValueError, lambda: native.unpickle_treedef([(2, -(2**63), None, None)])),
    ]:
        with pytest.raises(error):
            call()
