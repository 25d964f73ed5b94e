"""XLA's compiler for CUDA accepts what we write for it. Nothing is executed."""

import functools
import runpy
import types
from pathlib import Path

import numpy as np
import pytest

import jax
import jax.numpy as jnp
from jax import lax
from jax._src.devices import gpu_libraries
from jax.experimental import sparse
from tests.samples import SAMPLES

# Dtypes that stand in for those of the samples.
WIDE = {
    "float32": ["float64"],
    "complex64": ["complex128"],
    "int32": ["int64"],
    "int8": ["int64"],
    "uint8": ["uint64"],
}
NARROW = {
    "bfloat16": ["float16", "float8_e4m3fn", "float4_e2m1fn"],
    "complex64": ["complex32"],
    "int8": ["int4"],
    "uint8": ["uint4"],
}


def compile_calls(calls):
    """Compiles one module for some pairs of a function and its arguments, and gives its text."""
    functions, arguments = zip(*calls, strict=True)
    program = jax.jit(lambda every: [f(*xs) for f, xs in zip(functions, every, strict=True)])
    lowered = program.lower(arguments)
    lowered.compile()
    return lowered.as_text()


def each_primitive(keep):
    """Gives a test all the samples of one primitive, so that they share a compilation."""
    groups = {}
    for sample in SAMPLES:
        if sample.primitive != "ffi_call" and keep(sample):  # Its handler is the CPU's.
            groups.setdefault(sample.primitive, []).append(sample)
    return pytest.mark.parametrize("samples", groups.values(), ids=groups)


def in_other_dtypes(samples, others):
    return [
        (sample.function, [x.astype(new) if x.dtype == old else x for x in sample.arguments(old)])
        for sample in samples
        for old in sample.dtypes
        for new in others.get(old, [])
    ]


def is_in_wide_dtypes(sample):
    is_fixed = sample.primitive in ("bitcast_convert_type", "lu_pivots_to_permutation")
    return WIDE.keys() & sample.dtypes and not is_fixed


def is_in_narrow_dtypes(sample):
    """What takes nothing narrower than 32 bits, as LAPACK, takes no complex32 either."""
    narrow = (NARROW.keys() & sample.dtypes) - {"complex64"}
    return narrow and sample.primitive != "bitcast_convert_type"


def differentiated_dtypes(sample):
    is_reversible = sample.differentiable and sample.reverse
    return [dtype for dtype in ("float32", "complex64") if is_reversible and dtype in sample.dtypes]


def pulled_back(function, *arguments):
    results, pull = jax.vjp(function, *arguments)
    return [x for x in pull(results) if x.dtype != jax.float0]


@each_primitive(lambda sample: True)
def test_the_dtypes_of_the_samples(samples):
    compile_calls([(x.function, x.arguments(dtype)) for x in samples for dtype in x.dtypes])


@each_primitive(is_in_wide_dtypes)
def test_64_bits(samples, x64):
    compile_calls(in_other_dtypes(samples, WIDE))


@each_primitive(is_in_narrow_dtypes)
def test_narrow_dtypes(samples):
    compile_calls(in_other_dtypes(samples, NARROW))


@each_primitive(differentiated_dtypes)
def test_gradients(samples):
    compile_calls(
        (functools.partial(pulled_back, sample.function), sample.arguments(dtype))
        for sample in samples
        for dtype in differentiated_dtypes(sample)
    )


def large_operations(x):
    """Their sizes make XLA choose other code: radix sorts, matrix units and trees of sums."""
    rows = jnp.arange(len(x)) % 7
    return [
        lax.dot(x, x),
        lax.sort(x.ravel()),
        jnp.argsort(x),
        lax.cummax(x.ravel()),
        lax.reduce_max(x, [0]),
        x.at[rows].add(x),
        x.at[rows].max(x),
        lax.conv(x.reshape(4, 4, 128, 128), x[:8, :36].reshape(8, 4, 3, 3), (1, 1), "SAME"),
        *([] if jnp.iscomplexobj(x) else lax.top_k(x, 8)),
    ]


@pytest.mark.parametrize(
    "dtype",
    [
        *("bool", "int4", "int8", "uint8", "int32", "uint64", "float8_e5m2", "bfloat16"),
        *("float16", "float32", "float64", "complex64", "complex128"),
    ],
)
def test_large_operations(dtype, x64):
    compile_calls([(large_operations, [jax.ShapeDtypeStruct((512, 512), dtype)])])


def test_every_slice_of_a_concatenation():
    def slices(*parts):
        whole = jnp.concatenate(parts)
        return [
            lax.slice(whole, [i], [j], [k]) for j in range(5) for i in range(j + 1) for k in (1, 2)
        ]

    compile_calls([(slices, [np.ones(size, "f") for size in (1, 0, 3)])])


def test_our_kernels_and_ordered_callbacks():
    def factor(a):
        jax.debug.print("{}", a[0, 0], ordered=True)
        return jnp.linalg.inv(a), jnp.linalg.qr(a), jnp.linalg.eigh(a), jnp.linalg.svd(a)

    matrix = sparse.BCOO((np.ones(9000, "f"), np.zeros((9000, 2), "i")), shape=(500, 500))
    text = compile_calls(
        [
            (functools.partial(lax.map, factor), [np.ones((2, 40, 40), "complex64")]),
            (lambda a, x: a @ x, [matrix, np.ones((500, 8), "f")]),
        ]
    )
    assert gpu_libraries.TARGET in text and "javelin_callback" in text


def test_the_language_model():
    path = Path(__file__).parents[3] / "examples/train_lm.py"
    example = types.SimpleNamespace(**runpy.run_path(path))
    key, windows = jax.random.key(0), np.zeros((example.BATCH, example.CONTEXT + 1), np.int32)
    params = example.init_params(key)
    step = functools.partial(example.train_step, steps=100)
    generate = functools.partial(example.generate, length=10)
    compile_calls([(step, [params, example.start_adam(params), windows])])
    compile_calls([(generate, [params, key, windows[0, :-1]])])
