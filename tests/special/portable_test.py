"""Formulas with branches and loops give the same results through XLA, and in an export."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import jax
import jax.extend
from jax._src.export.vocabulary import formula_named
from jax.scipy import special, stats
from tests.special.accuracy import draw_points
from tests.special.rows import ROWS

pytestmark = pytest.mark.usefixtures("x64")

X = np.array([0.3, 5.0, 47.0, 300.0])


@pytest.mark.parametrize(
    "function",
    [
        lambda x: special.yv(45.5 - x / 6, x),
        jax.vmap(jax.grad(lambda v: special.kv(v / 10, 3.0))),
        lambda x: special.airy(-1e4 * x)[0],
        lambda x: special.lambertw(-x / 10, -1),
        lambda x: special.ellipeinc(x, 0.9),
        lambda x: stats.t.isf(1e-20, x),
    ],
)
def test_xla_agrees_with_the_eager_engine(function):
    compiled = jax.jit(function, compiler_options={"xla_backend_optimization_level": 0})
    assert_allclose(compiled(X), function(X), 1e-11)


def test_an_export_for_any_length_holds_a_formula_with_branches():
    shape = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n"), X.dtype)
    exported = jax.export.export(jax.jit(lambda x: special.jv(2.5, x)))(shape)
    stored = jax.export.deserialize(exported.serialize())
    assert_allclose(stored.call(X), special.jv(2.5, X), 1e-13)


def test_every_function_and_its_derivative_has_a_stored_name():
    def formulas(jaxpr):
        for equation in jaxpr.eqns:
            yield from [equation.params["formula"]] if "formula" in equation.params else []
        for inner in jax.extend.core.subjaxprs(jaxpr):
            yield from formulas(inner)

    found = set()
    for row in ROWS:
        found.update(formulas(jax.make_jaxpr(row.function)(*draw_points(row, "float64", 2)).jaxpr))
    assert len(found) > 150
    found |= {each for function in found for each in function._derivatives.values()}
    assert [each for each in found if formula_named(each.name) is not each] == []


@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("first_kind", special.jv),
        ("second_kind", special.yv),
        ("modified_first_kind", special.iv),
        ("modified_second_kind", special.kv),
        ("lower_quantile", special.gammaincinv),
        ("upper_quantile", special.gammainccinv),
        ("gennorm.pdf", stats.gennorm.pdf),
        ("gennorm.cdf", stats.gennorm.cdf),
        ("vonmises.pdf", stats.vonmises.pdf),
        ("wrapcauchy.pdf", stats.wrapcauchy.pdf),
    ],
)
def test_stored_formulas_keep_their_meaning_and_their_two_operands(name, function):
    stored = formula_named(name)
    assert_allclose(jax.jit(stored.bind)(2.0, 0.4), function(2.0, 0.4), 1e-13)
    assert_allclose(stored.derivative(1).bind(2.0, 0.4), jax.grad(function, 1)(2.0, 0.4), 1e-13)
