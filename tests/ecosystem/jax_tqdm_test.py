from jax_tqdm import scan_tqdm

import jax
import jax.numpy as jnp


def test_a_scan_shows_its_progress(capsys):
    total, _ = jax.lax.scan(scan_tqdm(100)(lambda total, i: (total + i, None)), 0, jnp.arange(100))
    jax.effects_barrier()
    assert total == 4950 and "100/100" in capsys.readouterr().err
