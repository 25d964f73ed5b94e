import treescope

import jax
import jax.numpy as jnp


def test_arrays_keys_and_shardings_are_rendered():
    x = jnp.arange(40.0)
    shown = [x, jax.random.key(0), jax.ShapeDtypeStruct((2,), "f4")]
    with treescope.active_autovisualizer.set_scoped(treescope.ArrayAutovisualizer()):
        html = treescope.render_to_html(
            [*shown, treescope.render_array_sharding(x)], compressed=False
        )
    assert "arrayviz" in html and "Traceback" not in html
    assert "≈2e+01" in treescope.render_to_text(x)
