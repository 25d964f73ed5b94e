"""Random programs on meshes. tests/random_programs says how to run a longer search."""

import random

import pytest

import jax
from jax import lax
from tests.parallel.support import mesh_of, put
from tests.random_programs.chains import Setting, random_chain
from tests.random_programs.comparison import assert_chains_agree, whole_numbers
from tests.support import assert_close, each_seed, random_array

# The program is then compiled again in another way, and its results are compared as any others.
pytestmark = pytest.mark.filterwarnings("ignore:XLA failed to partition")

MESHES = [{"a": 2}, {"a": 3}, {"a": 4}, {"a": 2, "b": 2}, {"a": 2, "b": 2}, {"a": 2, "b": 3}]


def random_spec(rng, mesh, shape, must_divide):
    """Each axis of the mesh cuts an axis of the array, or is left unused."""
    cuts = [[] for _ in shape]
    for name in rng.sample(mesh.axis_names, len(mesh.axis_names)):
        if shape and rng.random() < 0.75:
            axis = rng.randrange(len(shape))
            if not must_divide or shape[axis] % mesh.extent((*cuts[axis], name)) == 0:
                cuts[axis].append(name)
    return [tuple(names) or None for names in cuts]


def random_sharding(seed):
    """A function that puts an argument on a mesh, and one that constrains some results."""
    rng = random.Random(seed)
    mesh, share = mesh_of(**rng.choice(MESHES)), rng.choice([0, 0.3, 0.7])

    def constrain(seed, x):
        rng = random.Random(seed)
        if rng.random() >= share:
            return x
        spec = jax.P(*random_spec(rng, mesh, x.shape, rng.random() < 0.7))
        return lax.with_sharding_constraint(x, jax.NamedSharding(mesh, spec))

    return lambda x: put(x, mesh, *random_spec(rng, mesh, x.shape, True)), constrain


@each_seed(24)
def test_a_partitioned_program_agrees_exactly(seed):
    placed, constrain = random_sharding(seed)
    shape = random.Random(-seed).choice([(12,), (4, 6), (12, 4), (2, 4, 6)])
    assert_chains_agree(seed, whole_numbers(shape, seed), placed, constrain=constrain)


@each_seed(8)
def test_a_partitioned_gradient_agrees(seed, x64):
    placed, constrain = random_sharding(seed)
    x = random_array((4, 6), "float64", seed)

    def gradient(x, index, **constraint):
        def loss(x):
            return lax.sin(
                random_chain(seed, x, [], Setting(index, True, 1, **constraint), 4)
            ).sum()

        return jax.value_and_grad(loss)(x)

    with jax.disable_jit():
        want = gradient(x, jax.numpy.int32(seed % 4))
    got = jax.jit(lambda x, i: gradient(x, i, constrain=constrain))(
        placed(x), jax.numpy.int32(seed % 4)
    )
    assert_close(got, want, 1e-8)
