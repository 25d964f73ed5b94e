import concurrent.futures

import pytest

import jax
import jax.numpy as jnp
from tests.support import run_python

PRINT_DTYPE = "import jax.numpy as jnp; print(jnp.ones(1).dtype)"


def test_an_update_is_global_and_a_block_is_for_its_thread():
    with concurrent.futures.ThreadPoolExecutor(1) as pool:

        def here_and_there():
            return jax.config.jax_enable_x64, pool.submit(lambda: jax.enable_x64.value).result()

        with jax.enable_x64(True):
            assert here_and_there() == (True, False)
        try:
            with jax.disable_jit():
                jax.config.update("jax_enable_x64", True)
                assert here_and_there() == (True, True)
        finally:
            jax.config.update("jax_enable_x64", False)
        assert here_and_there() == (False, False)


def test_blocks_may_end_in_any_order():
    def block(option):
        with option(True):
            yield

    first, second = block(jax.enable_x64), block(jax.disable_jit)
    next(first), next(second)
    first.close()
    assert (jax.config.jax_enable_x64, jax.config.jax_disable_jit) == (False, True)
    second.close()
    assert (jax.config.jax_enable_x64, jax.config.jax_disable_jit) == (False, False)


def test_a_mesh_that_is_set_in_a_block_outlasts_it():
    mesh = jax.make_mesh((1,), ("x",))
    with jax.numpy_rank_promotion("raise"):
        setting = jax.set_mesh(mesh)
    with setting:
        assert jax.sharding.get_mesh() == mesh
    assert jax.sharding.get_mesh().empty


def test_a_user_context_tells_equal_values_of_other_types_apart():
    scale = jax.make_user_context(0)
    read = jax.jit(lambda: scale.value)
    for value in (True, 1, 1.0):
        with scale(value):
            assert type(scale.value) is type(read().item()) is type(value)


def test_an_option_works_as_a_decorator():
    assert jax.enable_x64(True)(lambda: jnp.ones(1).dtype)() == "float64"


def test_the_default_precision_reaches_the_compiler():
    with jax.default_matmul_precision("float32"):
        assert "precision HIGHEST" in jax.jit(jnp.dot).lower(jnp.ones(2), jnp.ones(2)).as_text()


def test_bad_names_and_values():
    with pytest.raises(AttributeError, match="Unrecognized config option: jax_typo"):
        jax.config.update("jax_typo", True)
    with pytest.raises(ValueError, match="one of standard, strict"):
        jax.config.update("jax_numpy_dtype_promotion", "loose")
    with pytest.raises(ValueError, match="true or false"):
        jax.config.update("jax_enable_x64", "no")


@pytest.mark.parametrize(
    ("text", "dtype"), [("1", "float64"), ("True", "float64"), ("off", "float32")]
)
def test_environment_variables(text, dtype):
    assert run_python(PRINT_DTYPE, JAX_ENABLE_X64=text) == dtype


def test_a_platform_that_is_missing_is_an_error():
    code = """
        import jax
        try:
            jax.jit(abs)(1)
        except RuntimeError as error:
            print(error)
    """
    assert "Unknown backend 'abacus'" in run_python(code, JAX_PLATFORMS="abacus")


def test_absl_flags():
    early = "import jax; jax.config.parse_flags_with_absl(); " + PRINT_DTYPE
    assert run_python(early, "--other=1", "--jax_enable_x64") == "float64"
    in_app = """
        from absl import app
        import jax
        jax.config.config_with_absl()
        app.run(lambda _: print(jax.config.jax_enable_x64, jax.config.jax_numpy_rank_promotion))
    """
    assert (
        run_python(
            in_app, "--nojax_enable_x64", "--jax_numpy_rank_promotion", "warn", JAX_ENABLE_X64="1"
        )
        == "False warn"
    )


def test_a_block_may_be_kept_and_entered_again():
    block, scope = jax.enable_x64(True), jax.named_scope("layer")
    for _ in range(2):
        with block, scope:
            with block:
                assert jax.config.x64_enabled
            assert jax.config.x64_enabled
        assert not jax.config.x64_enabled


def test_an_option_without_effect_can_be_set_and_read():
    before = jax.config.jax_disable_most_optimizations
    jax.config.update("jax_disable_most_optimizations", not before)
    assert jax.config.read("jax_disable_most_optimizations") is not before
    jax.config.update("jax_disable_most_optimizations", before)
