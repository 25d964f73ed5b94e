"""The scientific examples, against known answers."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.optimize
import scipy.stats

import jax

EXAMPLES = Path(__file__).parent.parent.parent / "examples"


@pytest.fixture
def run_example(monkeypatch, capsys):
    """Returns the script's names, and the number that ends each line that it printed."""

    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        names = runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return names, [float(line.split()[-1]) for line in capsys.readouterr().out.splitlines()]

    before = jax.config.jax_enable_x64
    yield run
    jax.config.update("jax_enable_x64", before)


def test_gaussian_process_finds_the_most_likely_scales(run_example):
    names, (*scales, error, covered) = run_example("gaussian_process.py", "--samples", "80")
    x, y = map(np.asarray, names["samples"](80, 0.1))

    def surprise(logarithms):
        amplitude, length, noise = np.exp(logarithms)
        covariance = amplitude**2 * np.exp(-(np.subtract.outer(x, x) ** 2) / (2 * length**2))
        return -scipy.stats.multivariate_normal.logpdf(y, cov=covariance + noise**2 * np.eye(80))

    best = scipy.optimize.minimize(surprise, [0, 0, -2], method="Nelder-Mead", tol=1e-6).x
    np.testing.assert_allclose(scales, np.exp(best), atol=2e-4)
    assert scales[2] == pytest.approx(0.1, rel=0.2) and error < 0.06 and covered > 0.8


def test_spectral_solver_converges_to_the_two_solitons(run_example):
    names, (error,) = run_example("spectral_pde.py")
    assert error < 1e-7
    assert names["largest_error"](512, 2000) / error == pytest.approx(2**4, rel=0.3)


def test_newtons_method_and_its_grid_both_converge_quadratically(run_example):
    names, (*steps, error) = run_example("newton_pde.py", "--points", "31")
    assert len(steps) <= 6 and steps[-1] < steps[-2] ** 2
    assert names["solve"](15)[0] / error == pytest.approx(4, rel=0.05)
