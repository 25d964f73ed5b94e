import gc
import os
import signal

import pytest

import jax
from tests import cpu_only

IS_ON_CPU = os.environ.get("JAX_PLATFORMS", "cpu") == "cpu"

# Tests leave the user's cache alone, also in the processes that they start.
if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
    os.environ["JAX_ENABLE_COMPILATION_CACHE"] = "false"
    jax.config.update("jax_enable_compilation_cache", False)

# A shell's background job ignores Ctrl-C, and so would the processes that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

# The tests' tolerances are those of float32, and by default a GPU multiplies with fewer digits.
if not IS_ON_CPU:
    os.environ["JAX_DEFAULT_MATMUL_PRECISION"] = "highest"
    jax.config.update("jax_default_matmul_precision", "highest")


def pytest_sessionstart(session):
    """A GPU target must fail where it cannot get a GPU, and never pass on the CPU."""
    if not IS_ON_CPU:
        assert jax.devices()[0].platform != "cpu"


def pytest_collection_modifyitems(items):
    for item in items:
        if (reason := cpu_only.reason_for(item)) and not IS_ON_CPU:
            item.add_marker(pytest.mark.skip(reason=reason))


def pytest_collection_finish():
    """The garbage collector would take a fifth of the time, mostly to search modules and cases."""
    gc.freeze()
    gc.set_threshold(20_000)


def pytest_sessionfinish():
    """Once is enough. pytest and Python would each search all that is left several times."""
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True)
def _check_every_jaxpr():
    with jax.enable_checks(True):
        yield


@pytest.fixture
def x64():
    with jax.enable_x64(True):
        yield
