"""The scanner of libraries' source, on small packages that are written here."""

import shlex
import subprocess
import sys

import scan_libraries

SOURCE = """
import jax.numpy as jnp, numpy as np
from jax import lax as ops
from jax._src.no_such_module import helper
from . import jax_like

def f(x):
    import jaxlib.xla_client
    jnp.assigned = np.no_such_function
    return ops.no_such_op(jnp.sum(x, axis=0, no_such_option=1)), jaxlib.xla_client.Device
"""
MISSING = [
    "jax._src.no_such_module.helper",
    "jax.lax.no_such_op",
    "jax.numpy.sum(no_such_option=)",
]


def write(folder, path, text):
    (folder / path).parent.mkdir(parents=True, exist_ok=True)
    (folder / path).write_text(text)


def test_it_finds_imports_attributes_and_keywords():
    used = {use for use, _ in scan_libraries.uses(SOURCE)}
    assert {"jax.numpy.sum(axis=)", "jaxlib.xla_client.Device"} < used
    assert sorted(use for use in used if not scan_libraries.works(use)) == MISSING


def test_it_leaves_out_tests_broken_files_and_jax_itself(tmp_path, capsys):
    for path in ["library/a.py", "library/a_test.py", "library/tests/b.py", "jax/c.py"]:
        write(tmp_path, path, f"from jax import {path[-4]}")
    write(tmp_path, "library/old.py", "print 'jax'")
    assert scan_libraries.scan([tmp_path]) == {"jax.a": {"library": "library/a.py:1"}}
    assert "old.py is left out" in capsys.readouterr().err
    assert set(scan_libraries.scan([tmp_path], with_tests=True)) == {"jax.a", "jax.t", "jax.b"}


def test_what_the_reference_lacks_too_is_not_reported(tmp_path):
    write(tmp_path, "library/a.py", SOURCE)
    command = [sys.executable, scan_libraries.__file__, tmp_path]
    alone = subprocess.run(command, capture_output=True, text=True)
    assert alone.returncode == 1
    assert [line.split()[0] for line in alone.stdout.splitlines()[:-1]] == MISSING
    compared = subprocess.check_output([*command, "--reference", shlex.quote(sys.executable)])
    assert compared.startswith(b"0 missing")
