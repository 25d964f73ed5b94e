"""Reading and writing parts of refs, against NumPy."""

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental import checkify
from tests.support import assert_close, check_derivatives, each_seed, equations, random_array


def random_index(rng, shape):
    """A function from a way to make arrays to an index, which may have any kind of item."""
    items, arrays = [], [(2,), (3, 1), (1,), (1, 2)]
    for extent in shape[: rng.integers(len(shape) + 1)]:
        start = int(rng.integers(extent))
        step = int(rng.choice([1, 1, 2, -1, -2]))
        size = int(rng.integers(1, len(range(start, extent, abs(step))) + 1))
        items += [None] * (rng.random() < 0.1)
        items.append(
            [
                start - extent * int(rng.integers(2)),
                np.array(start - extent * int(rng.integers(2))),
                slice(None),
                slice(start, None, step),
                ("ds", start, size, abs(step)),
                rng.integers(-extent, extent, arrays[rng.integers(4)]),
            ][rng.integers(6)]
        )

    def ours(item):
        if isinstance(item, tuple):
            return jax.ds(lax.stage(item[1]), *item[2:])
        return lax.stage(item) if isinstance(item, np.ndarray) else item

    def numpys(item):
        is_window = isinstance(item, tuple)
        return slice(item[1], item[1] + item[2] * item[3], item[3]) if is_window else item

    return lambda: tuple(map(ours, items)), tuple(map(numpys, items))


def random_access(rng, shape):
    """A function from a ref to a view and an index, and the offsets of the elements selected."""
    offsets, steps = np.arange(np.prod(shape, dtype=int)).reshape(shape), []
    for _ in range(rng.integers(3)):
        choice, order = rng.random(), tuple(rng.permutation(offsets.ndim).tolist())
        if choice < 0.2:
            steps.append(lambda ref, order=order: ref.transpose(order))
            offsets = offsets.transpose(order)
        elif choice < 0.3:
            steps.append(lambda ref: ref.reshape(-1, *ref.shape[:1]))
            offsets = offsets.reshape(-1, *offsets.shape[:1])
        else:
            ours, numpys = random_index(rng, offsets.shape)
            steps.append(lambda ref, ours=ours: ref.at[ours()])
            offsets = np.asarray(offsets[numpys])
    index, numpys = random_index(rng, offsets.shape)

    def locate(ref):
        for step in steps:
            ref = step(ref)
        return ref, index()

    return locate, np.asarray(offsets[numpys])


@each_seed(60)
def test_random_parts(seed):
    rng = np.random.default_rng(seed)
    shape = tuple(rng.integers(1, 6, rng.integers(4)).tolist())
    locate, offsets = random_access(rng, shape)
    start = rng.integers(-99, 99, shape).astype("int32")
    # A place that is selected twice gets the same value twice.
    values = (3 * offsets + 1).astype("int32")

    def access(ref):
        jax.ref.addupdate(*locate(ref), values)
        return jax.ref.swap(*locate(ref), -values), jax.ref.get(*locate(ref))

    want = start.ravel().copy()
    np.add.at(want, offsets, values)
    old = want[offsets]
    want[offsets] = -values
    for run in (access, jax.jit(access)):
        ref = jax.new_ref(start)
        assert_close((*run(ref), ref[...]), (old, -values, want.reshape(shape)))
    pair = jax.new_ref(np.stack([start, start], -1))
    results = jax.vmap(access if seed % 2 else jax.jit(access), -1)(pair)
    assert_close((results[0][1], pair[..., 1]), (old, want.reshape(shape)))


@pytest.mark.parametrize("run", [lambda f: f, jax.jit])
def test_traced_indices_out_of_bounds_are_clipped_or_dropped(run):
    ref = jax.new_ref(jnp.arange(6))

    @run
    def access(i):
        ref[i] = ref[jax.ds(i - 2, 2)] = ref.at[:3][i - 3] = -1
        ref[jnp.stack([i, 0])] = 9
        return ref[i], ref[jax.ds(i, 2)], ref.at[:3][i]

    assert_close(access(jnp.array(7)), (np.int32(5), np.int32([4, 5]), np.int32(2)))
    assert ref[...].tolist() == [9, 1, 2, 3, 4, 5]


@pytest.mark.parametrize("index", [6, -7, np.int64(6), jax.ds(4, 3), (..., 6), (None, 6)])
def test_a_static_index_out_of_bounds_is_refused(index):
    ref = jax.new_ref(jnp.zeros(6))
    for access in (lambda: ref[index], lambda: ref.__setitem__(index, 1.0)):
        for run in (access, jax.jit(access)):
            with pytest.raises(ValueError, match="out of bounds for axis 0"):
                run()


@pytest.mark.parametrize("index", [lambda i: i, lambda i: jax.ds(i - 1, 2), lambda i: i[None]])
def test_checks_see_traced_indices(index):
    def write(i):
        jax.new_ref(jnp.zeros(3))[index(i)] = 1.0

    checked = checkify.checkify(write, errors=checkify.index_checks)
    assert checked(jnp.array(2))[0].get() is None
    assert "out of bounds" in checked(jnp.array(3))[0].get()
    with jax.checked(), pytest.raises(IndexError, match="out of bounds"):
        jax.jit(write)(3)


INDICES = [
    (3, 4),
    jnp.array(3),
    (slice(None, None, 2), 1),
    (jnp.array([1, 1, 5]), 0),
    (jax.ds(jnp.array(2), 3), slice(1, 3)),
]


@pytest.mark.parametrize("index", INDICES, ids=str)
@pytest.mark.parametrize("is_committed", [False, True])
def test_an_eager_write_is_in_place(index, is_committed):
    start = jnp.zeros((256, 128), device=jax.devices()[0] if is_committed else None)
    ref = jax.new_ref(start)
    ref[index] = 1.0
    address = ref.unsafe_buffer_pointer()
    ref[index] = 2.0
    assert ref.unsafe_buffer_pointer() == address
    ref.at[:].addupdate(1.0, index)
    assert ref.unsafe_buffer_pointer() == address
    assert_close(ref[...], start.at[index].set(2.0).at[index].add(1.0))
    assert not start.any()


@pytest.mark.parametrize("hold", [lambda x: x, np.asarray, jax.new_ref, lambda x: x[None]])
def test_an_eager_write_spares_what_was_read(hold):
    ref = jax.new_ref(jnp.zeros(4))
    ref[0] = 1.0
    held = hold(ref[...])
    ref[1] = 2.0
    ref[jnp.array([2])] = 3.0
    assert (held[...].ravel().tolist(), ref[...].tolist()) == ([1, 0, 0, 0], [1, 2, 3, 0])


@pytest.mark.parametrize("index", INDICES, ids=str)
def test_a_compiled_write_needs_no_copy(index):
    def write(ref):
        ref.at[1:][index] += 1.0
        ref.addupdate(ref[0, 0], index)

    ref = jax.new_ref(jnp.zeros((64, 512)))
    assert [eqn.primitive.name for eqn in equations(jax.make_jaxpr(write)(ref)) if eqn.effects] == [
        "get",
        "swap",
        "get",
        "addupdate",
    ]
    compiled = jax.jit(write).lower(ref).compile()
    assert compiled.memory_analysis().temp_size_in_bytes < 4 * ref.size / 8


def test_a_row_that_an_inner_loop_uses_is_read_before_it():
    def spread(i, ref):
        row = ref[i]
        lax.fori_loop(0, 3, lambda j, _: ref.addupdate(row, j), None)

    run = jax.jit(lambda ref: lax.fori_loop(0, 2, lambda i, _: spread(i, ref), None))
    run(ref := jax.new_ref(jnp.ones((64, 512))))
    assert ref[:4, 0].tolist() == [4, 4, 4, 1]
    assert run.lower(ref).compile().memory_analysis().temp_size_in_bytes < 4 * ref.size / 8


@pytest.mark.parametrize("dtype", ["bool", "int4", "bfloat16", "complex64"])
@pytest.mark.parametrize("index", [slice(1, 3), jnp.array([2, 1])], ids=str)
def test_dtypes(dtype, index):
    def access(ref):
        ref[0] = jnp.ones((), dtype)
        ref.addupdate(jnp.ones(2, dtype), index)

    for run in (access, jax.jit(access)):
        run(ref := jax.new_ref(jnp.zeros(4, dtype)))
        assert ref[...].astype("complex64").tolist() == [1, 1, 1, 0]


def test_keys():
    keys = jax.random.split(jax.random.key(0), 4)

    def access(ref):
        ref[0] = keys[3]
        ref[jnp.array([1, 2])] = ref[::-3]

    for run in (access, jax.jit(access)):
        run(ref := jax.new_ref(keys))
        assert (ref[...] == keys[3]).all()


def test_derivatives_through_parts(x64):
    def function(x, y):
        ref = jax.new_ref(x)
        ref.at[1][::-2] = y * ref[0, :2]
        ref.addupdate(jnp.sin(y), (jnp.array([0, 0]), 1))
        return ref.T.swap(y**2, jnp.array(2)), ref[...]

    arguments = [random_array((2, 4), "float64"), random_array((2,), "float64", 1)]
    check_derivatives(function, arguments)
    check_derivatives(jax.jit(function), arguments)


def test_each_point_of_a_vmap_has_its_own_index():
    def access(row, i, shared):
        row[i] = shared[i]
        row.addupdate(1, jax.ds(i, 2))

    rows, shared = jax.new_ref(jnp.zeros((3, 3), int)), jax.new_ref(jnp.array([5, 6, 7]))
    jax.vmap(access, (0, 0, None))(rows, jnp.array([1, 0, 2]), shared)
    assert rows[...].tolist() == [[0, 7, 1], [6, 1, 0], [0, 0, 7]]
