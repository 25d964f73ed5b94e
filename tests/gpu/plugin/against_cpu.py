"""Every primitive, and its gradient, gives on a GPU what it gives on the CPU."""

import functools

import pytest

import jax
from tests.samples import SAMPLES
from tests.support import assert_close

# The handler is the CPU's, and the generators are each platform's own.
WITHOUT_ONE_ANSWER = {"ffi_call", "rng_bit_generator", "rng_uniform"}


def each_sample(keep):
    samples = [x for x in SAMPLES if keep(x) and not x.cpu_only]
    samples = [x for x in samples if x.primitive not in WITHOUT_ONE_ANSWER]
    return pytest.mark.parametrize("sample", samples, ids=lambda sample: sample.primitive)


def compare(function, arguments, tolerance=None):
    def run_on(device):
        with jax.default_device(device):
            results = jax.jit(lambda every: [function(*args) for args in every])(arguments())
            assert all(x.device == device for x in jax.tree.leaves(results))
            return results

    assert_close(run_on(jax.devices()[0]), run_on(jax.devices("cpu")[0]), tolerance)


def pulled_back(function, *arguments):
    results, pull = jax.vjp(function, *arguments)
    return [x for x in pull(results) if x.dtype != jax.float0]


@each_sample(lambda sample: True)
def test_values(sample):
    compare(sample.function, lambda: [sample.arguments(dtype) for dtype in sample.dtypes])


@each_sample(lambda x: x.differentiable and x.reverse and "float32" in x.dtypes)
def test_gradients(sample):
    gradient = functools.partial(pulled_back, sample.function)
    compare(gradient, lambda: [sample.arguments("float32")], 1e-3)
