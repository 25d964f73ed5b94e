"""Javelin and Numba share one llvmlite, which here is the oldest that the wheel accepts."""

import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import llvmlite
import numba
import numpy as np
import pytest
from packaging.requirements import Requirement

import jax
import jax.numpy as jnp
from jax._src.cpu import machine_code
from tests.cpu.random_graphs import random_inputs, random_program
from tests.support import assert_close, each_seed


def test_this_is_the_oldest_llvmlite():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    requirements = [Requirement(x) for x in project["dependencies"] if x.startswith("llvmlite")]
    (wanted,) = [x.specifier for x in requirements if x.marker.evaluate()]
    assert wanted == f">={llvmlite.__version__.removesuffix('.0')}"


@each_seed(24)
def test_random_programs(seed, x64, monkeypatch):
    monkeypatch.setattr(machine_code, "_GAIN", 1e9 * (seed % 2))
    program, inputs = random_program(seed), random_inputs(seed)
    with jax.disable_jit():
        want = program(*map(jnp.asarray, inputs))
    assert_close(jax.jit(program)(*inputs), want, 0)


def test_both_compile_at_once_and_one_calls_the_other():
    x = np.linspace(0, 1, 1000, dtype=np.float32)

    def work(i):
        theirs = numba.njit(lambda x: np.sin(x * np.float32(i)))

        def ours(x):
            return (
                jax.pure_callback(lambda x: theirs(np.asarray(x)), x, x) ** 2 + jnp.cos(x * i) ** 2
            )

        return jax.jit(ours)(x).mean().item()

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(work, range(6))) == pytest.approx([1] * 6)
