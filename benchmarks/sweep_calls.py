"""The calls that sweep.py times: the tests' tables of `jax.numpy`, and expressions for the rest.

It uses only what is public in `jax`, since Google's JAX runs it too.
"""

from __future__ import annotations

import dataclasses
import functools
import importlib
import importlib.util
import inspect
import math
import operator
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import jax

SIZES = {"small": (12, 10), "middling": (90, 70), "large": (900, 700)}


class Call(NamedTuple):
    """Attributes:
    operands: maps the shape of a size, and a dtype, to NumPy arrays.
    apply: takes the modules of one library by their names here, and the operands.
    """

    function: str
    text: str
    dtypes: list[str]
    operands: Callable[[tuple[int, int], str], list[np.ndarray]]
    apply: Callable[[dict[str, Any], list[Any]], Any]


@functools.cache
def _tables() -> Any:
    """The checkout stays off the path, since it has a `jax` of its own."""
    spec = importlib.util.spec_from_file_location(
        "tests", Path(__file__).parents[1] / "tests/__init__.py"
    )
    assert spec is not None
    sys.modules.setdefault("tests", importlib.util.module_from_spec(spec))
    return importlib.import_module("tests.numpy.tables")


def _operands_of(case: Any) -> list[Any]:
    leaves = jax.tree.leaves((case.args, case.kwargs))
    return [x for x in leaves if isinstance(x, _tables().Operand)]


def _enlarged(case: Any, shape: tuple[int, int], dtype: str) -> list[np.ndarray]:
    """All axes longer than one grow by one factor, so operands that fit together still do."""
    operands = _operands_of(case)
    largest = max([x.shape for x in operands], key=math.prod)
    growth = (math.prod(shape) / math.prod(largest)) ** (1 / sum(n > 1 for n in largest))
    factor = max(round(growth), 1)
    return [
        (x.resized(*[n * factor if n > 1 else n for n in x.shape]) if x.resized else x).make(
            dtype, i
        )
        for i, x in enumerate(operands)
    ]


def _applier(case: Any) -> Callable[[dict[str, Any], list[Any]], Any]:
    """Like `case.call`, which takes longer than a small operation does."""
    leaves, structure = jax.tree.flatten((case.args, case.kwargs))
    places = [i for i, x in enumerate(leaves) if isinstance(x, _tables().Operand)]
    find, using = operator.attrgetter(case.name), case.using or operator.call

    def apply(modules: dict[str, Any], operands: list[Any]) -> Any:
        given = leaves.copy()
        for place, operand in zip(places, operands, strict=True):
            given[place] = operand
        args, kwargs = structure.unflatten(given)
        return using(find(modules["np"]), *args, **kwargs)

    return apply


def _of_tables() -> Iterator[Call]:
    for case in _tables().CASES:
        if any(math.prod(x.shape) > 1 for x in _operands_of(case)):
            yield Call(
                f"np.{case.name.rpartition('.')[2]}",  # The ufuncs share their methods.
                f"np.{case}",
                case.dtypes,
                functools.partial(_enlarged, case),
                _applier(case),
            )


def _definite(rng: np.random.Generator, order: int) -> np.ndarray:
    x = rng.standard_normal((order, order))
    return x @ x.T / order + np.eye(order)


# The operands that an expression may name, for a size of m by n.
_OPERANDS: dict[str, Callable[[np.random.Generator, int, int], Any]] = {
    "x": lambda rng, m, n: rng.standard_normal((m, n)),
    "y": lambda rng, m, n: rng.standard_normal((m, n)),
    "p": lambda rng, m, n: rng.uniform(0.5, 6, (m, n)),
    "q": lambda rng, m, n: rng.uniform(0.5, 6, (m, n)),
    "u": lambda rng, m, n: rng.uniform(0.05, 0.95, (m, n)),
    "v": lambda rng, m, n: rng.standard_normal(n),
    "w": lambda rng, m, n: rng.standard_normal((3, 3)),
    "s": lambda rng, m, n: _definite(rng, min(n, 200)),
    "b": lambda rng, m, n: rng.standard_normal(min(n, 200)),
    "i": lambda rng, m, n: rng.integers(0, n, m),
    "key": lambda rng, m, n: np.array([0, 7], np.uint32),
}

_EXPRESSIONS = """
    np.einsum('ij,ij->i', x, y); np.einsum('ij,kj->ik', x, y); np.matmul(x, y.T); np.matmul(x.T, y)
    np.matmul(x, v); np.polyval(w[0], x); np.repeat(x, 3, 0); np.repeat(x, 3, 1); np.tile(x, (2, 1))
    np.percentile(x, 30.0, 0); np.take(x, i, 1); x[::2, 1::3]; x[:, i]; x.at[i % 5].add(y)
    nn.one_hot(i, 10); nn.softmax(x, 0); nn.log_softmax(x, 0); nn.standardize(x, 0)
    nn.gelu(x, False); nn.dot_product_attention(*[x[None, :, None]] * 3)
    special.betainc(p, q, u); special.gammainc(p, q); special.gammaincc(p, q); special.beta(p, q)
    special.betaln(p, q); special.xlogy(p, q); special.xlog1py(p, q); special.rel_entr(p, q)
    special.kl_div(p, q); special.logsumexp(x, 0); special.zeta(p + 1, q); special.polygamma(1, p)
    special.poch(p, q); special.hyp1f1(p, q, u); special.expn(2, p); special.multigammaln(p + 2, 3)
    stats.t.logpdf(x, 3.0); stats.gamma.logpdf(p, 2.0); stats.gamma.cdf(p, 2.0)
    stats.beta.logpdf(u, 2.0, 3.0); stats.chi2.logpdf(p, 3.0); stats.poisson.logpmf(np.floor(p), q)
    stats.truncnorm.logpdf(u, -1.0, 2.0); stats.multivariate_normal.logpdf(s, b, s)
    stats.rankdata(x, axis=1); stats.sem(x); stats.mode(np.floor(p))
    linalg.solve(s, b); linalg.inv(s); linalg.det(s); linalg.cholesky(s); linalg.qr(s)
    linalg.eigh(s); linalg.svd(s); linalg.lu(s); linalg.expm(s); linalg.solve_triangular(s, b)
    linalg.cho_solve((s, True), b); linalg.toeplitz(v); linalg.block_diag(s, s)
    np.linalg.norm(x); np.linalg.norm(x, axis=1); np.linalg.slogdet(s); np.linalg.pinv(s)
    np.linalg.lstsq(s, b)[0]; np.linalg.matrix_power(s, 3); np.linalg.eigvalsh(s)
    np.fft.fft(x); np.fft.rfft(x, axis=0); np.fft.fft2(x); np.fft.irfft(x); np.fft.fftshift(x)
    fft.dct(x); signal.convolve(x, w); signal.fftconvolve(x, w); signal.detrend(x)
    signal.welch(x.ravel(), nperseg=16)[1]; ndimage.map_coordinates(x, [p, q], 1)
    jax.image.resize(x, (2 * len(x), 15), 'linear'); jax.image.resize(x, (len(x) // 2, 25), 'cubic')
    jax.image.resize(x, (2 * len(x), 2 * x.shape[1]), 'nearest'); jax.ops.segment_sum(x, i, 10)
    jax.ops.segment_max(x, i, 10); jax.lax.top_k(x, 3); jax.lax.cummax(x, 1)
    jax.lax.cumlogsumexp(x); jax.lax.associative_scan(np.add, x); jax.lax.erf_inv(u)
    jax.lax.reduce_window(x, -math.inf, jax.lax.max, (2, 2), (2, 2), 'VALID')
    jax.lax.conv(x[None, None], w[None, None], (1, 1), 'SAME')
    jax.lax.dynamic_update_slice(x, w, (i[0], i[1])); jax.lax.pad(x, x[0, 0], [(1, 2, 1)] * 2)
    jax.random.split(key, len(x)); jax.random.fold_in(key, 3); jax.random.bernoulli(key, u)
    jax.random.categorical(key, x); jax.random.permutation(key, x); jax.random.gamma(key, p)
    jax.random.randint(key, x.shape, 0, 10); jax.random.poisson(key, p); jax.random.beta(key, p, q)
    jax.random.truncated_normal(key, -p, q); jax.random.choice(key, v, x.shape)
    sparse.BCOO((x.ravel(), places(x)), shape=x.shape) @ v
    sparse.BCOO((x.ravel(), places(x)), shape=x.shape) @ y.T[:, :8]
    sparse.BCOO((x.ravel(), places(x)), shape=x.shape).todense()
    krylov.cg(s, b, maxiter=20)[0]; krylov.bicgstab(s, b, maxiter=20)[0]
    krylov.gmres(s, b, maxiter=2)[0]; ode.odeint(decay, x, np.arange(3.0))
    checkify.checkify(np.log, checkify.float_checks)(p)[1]
    jax.pure_callback(abs, jax.ShapeDtypeStruct(x.shape, x.dtype), x)
    exported(x.shape, x.dtype).call(x)
"""
_SAMPLERS = "normal uniform exponential gumbel laplace logistic cauchy"


def _required(function: Any) -> int:
    parameters = inspect.signature(function).parameters.values()
    return sum(x.default is x.empty and x.kind <= x.POSITIONAL_OR_KEYWORD for x in parameters)


def _of_one_array(modules: dict[str, Any]) -> Iterator[str]:
    """A call of each activation, special function and function of a distribution that takes one."""
    laws = [
        (f"stats.{x}", law) for x, law in vars(modules["stats"]).items() if inspect.ismodule(law)
    ]
    for prefix, module in [("nn", modules["nn"]), ("special", modules["special"]), *laws]:
        for name, function in vars(module).items():
            is_function = callable(function) and not inspect.isclass(function)
            if is_function and name[0] != "_" and _required(function) == 1:
                yield f"{prefix}.{name}({'x' if prefix == 'nn' else 'u'})"


@functools.cache
def _exported(shape: tuple[int, ...], dtype: Any) -> Any:
    return jax.export.export(jax.jit(lambda x: x * x + 1))(jax.ShapeDtypeStruct(shape, dtype))


@functools.cache
def _places(shape: tuple[int, ...]) -> Any:
    with jax.ensure_compile_time_eval():
        return jax.device_put(np.random.default_rng(0).integers(0, shape, (math.prod(shape), 2)))


_HELPERS = {
    "math": math,
    "exported": _exported,
    "places": lambda x: _places(x.shape),
    "decay": lambda state, time: -state * time,
}


def _of_expression(text: str) -> Call:
    code = compile(text, "<sweep>", "eval")
    names = [name for name in _OPERANDS if name in code.co_names]

    def operands(shape: tuple[int, int], dtype: str) -> list[np.ndarray]:
        rng = np.random.default_rng(0)
        arrays = [_OPERANDS[name](rng, *shape) for name in names]
        return [x.astype(dtype if x.dtype.kind == "f" else f"{x.dtype.kind}4") for x in arrays]

    def apply(modules: dict[str, Any], arrays: list[Any]) -> Any:
        return eval(code, modules | _HELPERS, dict(zip(names, arrays, strict=True)))

    return Call(text, text, ["float32", "float32", "bfloat16", "float64"], operands, apply)


@dataclasses.dataclass(frozen=True)
class Library:
    """Where the modules that expressions name are found, and how it takes a NumPy array."""

    paths: dict[str, str]
    convert: Callable[[np.ndarray], Any]

    def modules(self) -> dict[str, Any]:
        return {name: importlib.import_module(path) for name, path in self.paths.items()}


_SCIPY = {x: f"scipy.{x}" for x in ("special", "stats", "linalg", "fft", "signal", "ndimage")}
_SCIPY["krylov"] = "scipy.sparse.linalg"
JAX = Library(
    {name: f"jax.{path}" for name, path in _SCIPY.items()}
    | {name: f"jax.experimental.{name}" for name in ("sparse", "ode", "checkify")}
    | {"jax": "jax", "export": "jax.export", "np": "jax.numpy", "nn": "jax.nn"},
    jax.device_put,
)
PEERS = {
    "numpy": Library(_SCIPY | {"np": "numpy"}, np.asarray),
    "torch": Library(
        {
            "np": "torch",
            "nn": "torch.nn.functional",
            "special": "torch.special",
            "linalg": "torch.linalg",
        },
        lambda x: importlib.import_module("torch").tensor(x),
    ),
}


def all_calls() -> list[Call]:
    texts = [text.strip() for text in _EXPRESSIONS.strip().replace("\n", ";").split(";")]
    texts += [f"jax.random.{name}(key, x.shape, x.dtype)" for name in _SAMPLERS.split()]
    return [*_of_tables(), *map(_of_expression, [*texts, *_of_one_array(JAX.modules())])]
