"""A short real program for each library. A long decimal is the number that JAX 0.12.1 gives."""

import importlib.util
import os
import sys
import tempfile
from pathlib import Path

import pytest

import jax

jax.config.update("jax_num_cpu_devices", 8)

# The libraries read these as they are imported, and some then write to the home folder.
_HOME = tempfile.TemporaryDirectory()
os.environ.update(HOME=_HOME.name, KERAS_BACKEND="jax", PYTENSOR_FLAGS="cxx=", SCIPY_ARRAY_API="1")

# Some read the version of the installed distribution, which a checkout lacks.
_RECORD = Path(_HOME.name, f"jax-{jax.__version__}.dist-info")
_RECORD.mkdir()
(_RECORD / "METADATA").write_text(f"Name: jax\nVersion: {jax.__version__}\n")
sys.path.append(_HOME.name)


def _is_installed(test):
    library = test.name.removesuffix("_test.py")
    return importlib.util.find_spec("flax" if library.startswith("flax") else library) is not None


# LIBRARY_test.py is left out where its library is not installed. Bazel names each file, so there a
# missing library is a failure.
collect_ignore = [x.name for x in Path(__file__).parent.glob("*_test.py") if not _is_installed(x)]


def pytest_configure(config):
    """The libraries warn of deprecations, and ask for 64-bit dtypes, as they do on JAX."""
    config.addinivalue_line("filterwarnings", "ignore")


def pytest_unconfigure():
    _HOME.cleanup()


@pytest.fixture(autouse=True)
def _in_32_bits():
    """Some libraries switch to 64 bits when they are imported."""
    with jax.enable_x64(False):
        yield
