"""Every primitive gives the same compiled as outside `jit`. The samples are in samples/."""

import pytest

import jax
from tests.samples import SAMPLES, each_sample
from tests.support import assert_close, looped


@each_sample
def test_engines_agree(sample):
    arguments = [sample.arguments(dtype) for dtype in sample.dtypes]

    def run_all(arguments):
        return [sample.function(*args) for args in arguments]

    eager, compiled = run_all(arguments), jax.jit(run_all)(arguments)
    assert_close(eager, compiled)
    # XLA computes on constants with other code, while it compiles.
    assert_close(eager, jax.jit(lambda: run_all(arguments))())
    assert jax.tree.map(jax.typeof, eager) == jax.tree.map(jax.typeof, compiled)


# Narrower dtypes that stand in for those of the samples.
NARROW = {
    "bfloat16": ["float8_e4m3fn", "float6_e2m3fn"],
    "uint8": ["uint4"],
    "int8": ["int4"],
    "complex64": ["complex32"],
}


def takes_narrow_dtypes(sample):
    """What takes nothing narrower than 32 bits, as LAPACK, takes no complex32 either."""
    narrow = (NARROW.keys() & sample.dtypes) - {"complex64"}
    return bool(narrow) and sample.primitive != "bitcast_convert_type"


@pytest.mark.parametrize(
    "sample",
    [x for x in SAMPLES if takes_narrow_dtypes(x)],
    ids=lambda sample: sample.primitive,
)
def test_engines_agree_on_narrow_dtypes(sample):
    arguments = [
        [x.astype(narrow) if x.dtype == wide else x for x in sample.arguments(wide)]
        for wide in sorted(NARROW.keys() & sample.dtypes)
        for narrow in NARROW[wide]
    ]

    def run_all(arguments):
        return [sample.function(*args) for args in arguments]

    # The older emitters, which `_quick_xla` targets have, round twice on the way to float8.
    options = (
        {"xla_cpu_use_fusion_emitters": True} if jax.config.jax_cpu_compiler == "xla" else None
    )
    assert_close(run_all(arguments), jax.jit(run_all, compiler_options=options)(arguments))


@each_sample
def test_vmap_matches_a_loop(sample):
    *_, (axes, args) = sample.batches(sample.dtypes[-1])
    assert_close(
        jax.jit(jax.vmap(sample.function, axes))(*args), looped(sample.function, axes)(*args)
    )
