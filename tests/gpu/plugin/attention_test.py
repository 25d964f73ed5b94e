"""cuDNN's attention. tests/nn/fused_attention_test.py has its values, on any platform."""

import functools

import pytest

import jax
import jax.numpy as jnp
from tests.gpu.plugin.support import library_calls, needs_mock, needs_plugin, recorded
from tests.support import run_python

pytestmark = needs_plugin


@pytest.mark.parametrize(
    ("dtype", "bias", "options"),
    [
        ("bfloat16", None, {}),
        ("float16", (1, 4, 1024, 1024), {"is_causal": True, "return_residual": True}),
        ("bfloat16", None, {"local_window_size": (64, 0), "key_value_seq_lengths": [5, 900]}),
    ],
)
def test_both_passes_are_one_call_and_store_no_scores(dtype, bias, options):
    def both_ways(*operands):
        attend = functools.partial(jax.nn.dot_product_attention, implementation="cudnn", **options)
        result, pull = jax.vjp(attend, *operands)
        return result, pull(result)

    shapes = [(2, 1024, 4, 64), (2, 1024, 2, 64), (2, 1024, 2, 64), bias]
    operands = [jax.ShapeDtypeStruct(shape, dtype) for shape in shapes if shape]
    compiled = jax.jit(both_ways).lower(*operands).compile()
    name = f"__cudnn$fmha{'ScaleBias' * bool(bias)}Softmax"
    assert library_calls(compiled.as_text()) == [name, f"{name}Backward"]
    assert compiled.memory_analysis().temp_size_in_bytes < 2 * 4 * 1024 * 1024 * 2


@needs_mock
def test_a_mapped_axis_is_one_call():
    attend = functools.partial(jax.nn.dot_product_attention, implementation="cudnn")
    x = jnp.ones((3, 2, 65, 4, 20), "bfloat16")
    run = jax.jit(jax.vmap(attend)).lower(x, x, x).compile()
    with recorded() as calls:
        assert run(x, x, x).block_until_ready().shape == x.shape
    assert len(library_calls(run.as_text())) == 1 and calls["cudnnBackendExecute"]


@needs_mock
def test_each_card_attends_to_its_share_of_the_batch():
    code = """
        import jax
        mesh = jax.make_mesh((2,), ("i",), (jax.sharding.AxisType.Auto,))
        cut = jax.NamedSharding(mesh, jax.P("i"))
        x = jax.ShapeDtypeStruct((4, 64, 2, 32), "bfloat16", sharding=cut)
        def loss(x, bias):
            return jax.nn.dot_product_attention(x, x, x, bias, implementation="cudnn").sum()
        bias = jax.ShapeDtypeStruct((64, 64), "bfloat16")
        text = jax.jit(jax.grad(loss, (0, 1))).lower(x, bias).compile().as_text()
        print(text.count("bf16[2,2,64,32]") > 0, "all-gather" in text, "all-reduce" in text)
    """
    assert run_python(code, MOCK_DEVICES="2") == "True False True"
