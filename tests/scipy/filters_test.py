"""Recursive filters, the analytic signal and resampling, against SciPy."""

import numpy as np
import pytest
import scipy.signal

import jax
import jax.numpy as jnp
import jax.scipy.signal as ours
from tests.scipy.transformed import check_everywhere, in_both_precisions
from tests.support import assert_close, check_derivatives, each_seed, random_array

B, A = scipy.signal.butter(3, 0.4)
SOS = scipy.signal.butter(5, 0.4, output="sos")


@each_seed(24)
def test_random_filters(seed):
    rng = np.random.default_rng(seed)
    b = rng.normal(size=rng.choice([1, 2, 3, 6, 9, 40])) / 3
    a = 2 * np.atleast_1d(np.poly(rng.uniform(-0.6, 0.6, rng.choice([0, 0, 1, 2, 4, 7, 11]))))
    b = b * (1 + 0.5j) if seed % 5 == 0 else b
    shape, axis = [2, 3], int(rng.integers(3))
    x = rng.normal(size=np.insert(shape, axis, rng.choice([1, 3, 50])))
    zi = rng.normal(size=np.insert([1, 3], axis, max(len(a), len(b)) - 1))
    in_both_precisions(
        lambda module, *args: (
            module.lfilter(*args[:3], axis),
            module.lfilter(*args[:3], axis - 3, args[3]),
            module.lfiltic(*args[:2], args[2].ravel()[:2], args[2].ravel()),
        ),
        (ours, scipy.signal),
        (b, a, x, zi),
    )


@pytest.mark.parametrize(("order", "axis"), [(1, 0), (4, 1), (6, -1), (8, 0), (13, 1)])
def test_sections(order, axis):
    sos, x = scipy.signal.butter(order, 0.4, output="sos"), random_array((50, 60, 2), float)
    shape = list(x.shape)
    shape[axis] = 2
    in_both_precisions(
        lambda module, sos, x, zi: (
            module.sosfilt(sos, x, axis),
            module.sosfilt(sos, x, axis, zi),
            module.sosfilt_zi(sos),
            module.sosfiltfilt(sos, x, order % 2),
        ),
        (ours, scipy.signal),
        (sos, x, random_array((len(sos), *shape), float)),
    )


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"padtype": "even", "padlen": 5},
        {"padtype": "constant"},
        {"padtype": None},
        {"padlen": 0},
        {"method": "gust"},
        {"method": "gust", "irlen": 12},
        {"method": "gust", "irlen": 30},
    ],
    ids=str,
)
def test_filtfilt(options):
    in_both_precisions(
        lambda module, *args: (module.filtfilt(*args, 0, **options), module.lfilter_zi(*args[:2])),
        (ours, scipy.signal),
        (B, A, random_array((40, 2), float)),
        roundings=1000 if "method" in options else 100,
    )


def with_unit_leads(rows):
    return (np if isinstance(rows, np.ndarray) else jnp).insert(rows, 3, 1, axis=1)


@pytest.mark.parametrize(
    ("call", "args"),
    [
        (lambda m, b, a, x, zi: m.lfilter(b, a, x, zi=zi), [B, A, (2, 9), (2, 3)]),
        (lambda m, b, a, x, zi: m.lfilter(b, a, x, zi=zi), [(35,), A, (2, 6), (2, 34)]),
        (lambda m, b, x: m.lfilter(b, 2, x), [(35,), (2, 40)]),
        (
            lambda m, s, x, zi: m.sosfilt(with_unit_leads(s), x, zi=zi),
            [np.delete(SOS, 3, 1), (9,), (3, 2)],
        ),
        (lambda m, b, a, x: m.filtfilt(b, a, x), [B, A, (20,)]),
        (lambda m, b, a, x: m.filtfilt(b[:2], a[:2], x, method="gust"), [B, A, (9,)]),
        (
            lambda m, s, x: m.sosfiltfilt(with_unit_leads(s), x, padlen=4),
            [np.delete(SOS, 3, 1), (9,)],
        ),
        (lambda m, x: m.hilbert(x, 8, 0), [(6, 2)]),
        (lambda m, x, w: m.resample(x, 4, window=w), [(6, 2), (6,)]),
    ],
)
def test_transformations(call, args):
    args = [random_array(x) if isinstance(x, tuple) else np.float32(x) for x in args]

    def expected(*xs):
        return call(scipy.signal, *[x.astype(float) for x in xs])

    check_everywhere(lambda *xs: call(ours, *xs), expected, *args, tolerance=1e-4)


@pytest.mark.usefixtures("x64")
def test_second_derivatives_of_a_filter():
    args = B, A, random_array((7,), float), random_array((3,), float)
    check_derivatives(lambda b, a, x, zi: ours.lfilter(b, a, x, zi=zi), args, order=2)


def test_a_stream_in_pieces_equals_the_whole():
    x, state, pieces = random_array((30,)), np.zeros(3, "float32"), []
    for piece in np.split(x, [0, 1, 3, 20]):
        y, state = ours.lfilter(B, A, piece, zi=state)
        pieces.append(y)
    assert np.array_equal(np.concatenate(pieces), ours.lfilter(B, A, x))


def test_dtypes_and_empty_signals():
    assert ours.lfilter([1], [1, -1], np.int8([100, 100])).tolist() == [100, 200]
    assert ours.lfilter([1], [1, -1], np.ones(3000, "float16"))[-1] == 3000
    assert ours.sosfilt(SOS, np.zeros((0, 4))).shape == (0, 4)
    assert ours.lfilter(np.ones(40), 1, np.zeros((2, 0))).shape == (2, 0)
    assert_close(ours.filtfilt(2, 1, np.ones(9)), np.full(9, 4.0))
    with jax.enable_x64(True):
        assert ours.lfilter([0.5], [1, -0.5], np.ones(3, "float32")).dtype == "float32"


@pytest.mark.parametrize("length", [1, 2, 7, 8])
def test_hilbert(length):
    in_both_precisions(
        lambda module, x: [module.hilbert(x), module.hilbert(x, 5), module.hilbert(x, 10, 0)],
        (ours, scipy.signal),
        [random_array((3, length), float)],
    )


@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize("length", [1, 2, 7, 8])
def test_resample(length, dtype):
    def call(module, x):
        return [
            *[module.resample(x, num, axis=1) for num in (1, 2, 4, 7, 8, 9, 12)],
            *[module.resample(x, 6, axis=-1, window=w) for w in ("hann", 3.0, np.exp)],
            module.resample(x, 4, axis=1, domain="freq"),
            module.resample(x, 5, np.array([1.0, 1.5])),
        ]

    in_both_precisions(call, (ours, scipy.signal), [random_array((2, length), dtype)])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: ours.lfilter(B, [0, 1], x), r"nonzero `a\[0\]`"),
        (lambda x: ours.lfilter([B], A, x), "nonempty vectors"),
        (lambda x: ours.lfilter(B, [], x), "nonempty vectors"),
        (lambda x: ours.lfilter(B, A, x, zi=x[:1]), r"`zi` of shape \(3,\)"),
        (lambda x: ours.lfilter_zi(B, [1, -1]), "no steady state"),
        (lambda x: ours.sosfilt(2 * SOS, x), "all ones"),
        (lambda x: ours.sosfilt(SOS[:, :5], x), r"\[sections, 6\]"),
        (lambda x: ours.sosfilt(SOS, x, zi=x[:2]), r"`zi` of shape \(3, 2\)"),
        (lambda x: ours.filtfilt(B, A, x), "padlen < the length of `x`, got 12 and 8"),
        (lambda x: ours.filtfilt(B, A, x, padtype="wrap"), "padtype"),
        (lambda x: ours.filtfilt(B, A, x, method="gust", irlen=0), "positive `irlen`"),
        (lambda x: ours.hilbert(1j * x), "complex"),
        (lambda x: ours.hilbert(x, 0), "positive length"),
        (lambda x: ours.resample(x, 0), "at least one sample"),
        (lambda x: ours.resample(x, 3, window=x[:3]), r"window of shape \(8,\)"),
    ],
)
def test_mistakes(call, message):
    with pytest.raises(ValueError, match=message):
        call(np.ones(8))


def test_traced_mistakes_give_nan():
    assert np.isnan(jax.jit(ours.sosfilt)(2 * SOS, np.ones(4))).all()
    assert np.isnan(jax.jit(ours.lfilter)(B, np.array([0.0, 1]), np.ones(4))).all()
