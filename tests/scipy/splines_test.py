"""Splines and integrals of samples, against SciPy."""

import numpy as np
import pytest
import scipy.integrate
import scipy.interpolate

import jax
import jax.numpy as jnp
from jax.scipy import integrate, interpolate
from tests.scipy.transformed import check_everywhere, in_both_precisions
from tests.support import assert_close, each_seed, random_array

INTERPOLATE, INTEGRATE = (interpolate, scipy.interpolate), (integrate, scipy.integrate)


def knots(count, seed=0):
    return random_array((count,), float, seed, 0.5, 1.5).cumsum()


def everything(spline, points):
    return [
        spline.c,
        *[spline(points, nu) for nu in (0, 1, 4)],
        spline(points, extrapolate=False),
        spline.derivative(2)(points[0, 0]),
        spline.antiderivative(2)(points),
        spline.integrate(points[0, 0], points[1, 1]),
    ]


@pytest.mark.parametrize(
    ("count", "bc_type"),
    [
        *[(count, kind) for count in (2, 3, 4, 9) for kind in ("not-a-knot", "periodic")],
        (2, ("not-a-knot", (2, [1.0, 2.0]))),
        (3, ((1, [0.5, 3.0]), "not-a-knot")),
        (6, "natural"),
        (6, ((2, [1.0, -1.0]), "clamped")),
    ],
    ids=str,
)
def test_cubic_spline(count, bc_type):
    y = random_array((2, count), complex if count == 4 else float)
    y[:, -1] = y[:, 0] if bc_type == "periodic" else y[:, -1]
    in_both_precisions(
        lambda module, x, y, points: everything(module.CubicSpline(x, y, -1, bc_type), points),
        INTERPOLATE,
        [knots(count), y, random_array((2, 5), float, low=-0.5, high=count + 1.5)],
        roundings=300,
    )


@each_seed(6)
def test_pchip(seed):
    count = [2, 3, 12][seed % 3]
    y = random_array((count, 20), float, seed).round(seed // 3)
    in_both_precisions(
        lambda module, x, y, points: everything(module.PchipInterpolator(x, y), points),
        INTERPOLATE,
        [knots(count, seed), y, random_array((2, 5), float, seed, 0, count + 1)],
    )


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize("extrapolate", [True, False, "periodic"])
def test_piecewise_polynomials(direction, extrapolate):
    def call(module, c, x, points):
        function = module.PPoly(c, x, extrapolate, axis=1)
        return function(points), function(x[:-1], 1), function.antiderivative()(points)

    points = np.array([-7.0, 1.7, 2.9, 11, np.nan])
    args = [random_array((2, 3, 4), float), knots(5)[::direction], points]
    in_both_precisions(call, INTERPOLATE, args)


def test_a_periodic_integral_over_many_periods():
    in_both_precisions(
        lambda m, x, y: [
            m.CubicSpline(x, y, bc_type="periodic").integrate(*ends) for ends in [(-9, 14), (8, 1)]
        ],
        INTERPOLATE,
        [knots(4), np.array([1.0, 3, 2, 1])],
    )


@pytest.mark.parametrize(
    "make",
    [
        lambda m, x, y: m.CubicSpline(x, y),
        lambda m, x, y: m.CubicSpline(x, y, bc_type=((1, y[0]), "natural")),
        lambda m, x, y: m.CubicSpline(x, y[np.arange(5) % 4], bc_type="periodic"),
        lambda m, x, y: m.PchipInterpolator(x, y),
        lambda m, x, y: m.CubicHermiteSpline(x, y, y * y),
    ],
)
def test_splines_under_transformations(make):
    def call(module, x, y, points):
        spline = make(module, x, y)
        return spline(points), spline.integrate(points[0], points[2])

    args = [np.float32(knots(5)), random_array((5, 2)), np.float32([0.3, 2.2, 4.1])]
    check_everywhere(
        lambda *xs: call(interpolate, *xs),
        lambda *xs: call(scipy.interpolate, *xs),
        *args,
        tolerance=1e-4,
    )


@pytest.mark.parametrize("name", ["CubicSpline", "PchipInterpolator"])
def test_splines_are_pytrees(name):
    kind, x, ys = getattr(interpolate, name), knots(5), random_array((3, 5))
    stack = jax.jit(jax.vmap(lambda y: kind(x, y)))(ys)
    assert type(stack) is kind
    assert_close(jax.vmap(lambda spline: spline(2.0))(stack), kind(x, ys, axis=1)(2.0))
    with pytest.raises(ValueError, match="under `vmap`"):
        stack(2.0)
    gradient = jax.grad(lambda spline: spline(x[1] + 0.25))(kind(x, ys[0]))
    assert_close(gradient.c[:, 1], 0.25 ** np.arange(3.0, -1, -1))
    assert_close(
        kind(x, ys[0]).solve(0.1),
        getattr(scipy.interpolate, name)(x, ys[0]).solve(0.1),
        1e-4,
        False,
    )


def test_pchip_keeps_its_shape_at_any_scale_and_has_gradients_on_plateaus():
    x, y, points = np.arange(5.0), np.float32([0, 0, 1, 5, 5]), np.linspace(0, 4, 33)
    plain = interpolate.PchipInterpolator(x, y)(points)
    assert (np.diff(plain) >= 0).all()
    for scale in (1e-30, 1e30):
        assert_close(interpolate.PchipInterpolator(x, y * scale)(points) / scale, plain)
    assert np.isfinite(jax.jacrev(lambda y: interpolate.PchipInterpolator(x, y)(points))(y)).all()


@pytest.mark.parametrize(
    ("args", "options", "message"),
    [
        (([0, 2, 1], [0, 1, 2]), {}, "rise strictly"),
        (([0, 1, 1], [0, 1, 2]), {}, "rise strictly"),
        (([0, 1], [0, np.nan]), {}, "finite values"),
        (([0], [0]), {}, "two or more"),
        (([0, 1], [0, 1, 2]), {}, "as many values"),
        (([0, 1j], [0, 1]), {}, "complex"),
        (([0, 1], [0, 1]), {"bc_type": "periodic"}, "equal first and last"),
        (([0, 1], [0, 1]), {"bc_type": ("periodic", "natural")}, "bc_type"),
        (([0, 1], [0, 1]), {"bc_type": ((3, 0), "natural")}, "bc_type"),
        (([0, 1], [0, 1]), {"bc_type": ((1, [0, 1]), "natural")}, "scalars or the shape"),
        (([0, 1], [0, 1]), {"extrapolate": "wrap"}, "extrapolate"),
    ],
)
def test_mistakes_in_splines(args, options, message):
    with pytest.raises(ValueError, match=message):
        interpolate.CubicSpline(*args, **options)


def test_traced_points_that_do_not_rise_give_nan():
    value = jax.jit(lambda x: interpolate.PchipInterpolator(x, x)(0.5))(jnp.array([0.0, 1, 3, 2]))
    assert np.isnan(value)


@pytest.mark.parametrize("count", [1, 2, 3, 4, 7, 10])
def test_integrals_of_samples(count):
    def call(module, y, x, grid):
        return [
            function(y, **options)
            for function in (module.simpson, module.cumulative_trapezoid)
            for options in (
                {"dx": 0.3, "axis": 0},
                {"x": x, "axis": 0},
                {"x": grid, "axis": -2},
                {},
            )
        ] + [module.cumulative_trapezoid(y, x[::-1], axis=0, initial=0)]

    y = random_array((count, 3), complex if count == 7 else float)
    grid = np.stack([knots(count, seed) for seed in range(3)], 1)
    in_both_precisions(call, INTEGRATE, [y, knots(count), grid])


@pytest.mark.parametrize("name", ["simpson", "cumulative_trapezoid"])
def test_integrals_under_transformations(name):
    ours, scipys = (getattr(module, name) for module in INTEGRATE)
    check_everywhere(ours, scipys, random_array((2, 6)), np.float32(knots(6)))
    for x in (np.array([0.0, 1, 1, 2, 4, 4]), np.int32([0, 1, 3, 4, 6, 7]) + 2**30):
        assert_close(ours(np.arange(6.0), x), scipys(np.arange(6.0), x.astype(float)))
    assert ours(np.ones(2), np.uint8([200, 10])).sum() == -190
    assert ours(np.ones(6001, "float16"), dx=0.5).max() == 3000
    for args, message in [((np.ones(3), np.ones(4)), "vector of 3"), ((np.ones(0),), "one sample")]:
        with pytest.raises(ValueError, match=message):
            ours(*args)
