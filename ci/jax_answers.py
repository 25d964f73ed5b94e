"""What the `jax` that is installed says to the questions of compare_with_jax.py.

    python jax_answers.py CACHE [FUNCTION ...]

A question is a topic, a subject and a digest of the operands. Answers hold nothing of `jax`, so
that the other implementation can read them.
"""

from __future__ import annotations

import functools
import hashlib
import importlib
import importlib.util
import inspect
import os
import pickle
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import library_calls
import numpy as np

import jax
import jax.numpy as jnp

REQUIRED = "(none)"

_MODULES = """numpy numpy.linalg numpy.fft lax lax.linalg nn nn.initializers random scipy.special
    scipy.linalg scipy.signal scipy.fft scipy.ndimage scipy.optimize scipy.integrate
    scipy.interpolate scipy.sparse.linalg scipy.stats scipy.cluster.vq scipy.spatial.transform
    image ops experimental.ode experimental.sparse experimental.sparse.linalg"""
# The methods of these are compared too.
_CLASSES = {"BCOO", "BCSR", "COO", "CSR", "RegularGridInterpolator", "Rotation", "Slerp"}
_CLASSES |= {"gaussian_kde", "ufunc"}
# Each function also gets these, whatever its table says. A tilde marks a weak type.
_PROBES = {
    False: ["bool", "int8", "uint32", "~int32", "float16", "~float32", "complex64"],
    True: ["int32", "~int64", "float32", "~float64"],
}
_TOLERANCES = {"bfloat16": 4e-2, "float16": 5e-3}

Question = tuple[str, str, str]


def clean_environment() -> dict[str, str]:
    """For the reference, which must not find our `jax`."""
    return {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}


def _attempt(function: Callable[..., Any], *args: Any) -> Any:
    try:
        return function(*args)
    except Exception as error:
        return next(kind.__name__ for kind in type(error).__mro__ if kind.__module__ == "builtins")


def _default(value: Any) -> str:
    if value is inspect.Parameter.empty:
        return REQUIRED
    if isinstance(value, int | float) and not isinstance(value, bool):
        return repr(float(value))
    if value is None or isinstance(value, bool | str | tuple):
        return repr(value)
    return "an object"


def _signatures(prefix: str, module: Any) -> Iterator[tuple[Question, Any]]:
    for name in [name for name in dir(module) if not name.startswith("_")]:
        value = _attempt(getattr, module, name)
        if name in _CLASSES or (inspect.ismodule(value) and prefix == "jax.scipy.stats"):
            yield from _signatures(f"{prefix}.{name}", value)
        elif callable(value) and not isinstance(value, type):
            signature = _attempt(inspect.signature, value)
            if not isinstance(signature, str):
                parameters = signature.parameters.values()
                answer = [(p.name, int(p.kind), _default(p.default)) for p in parameters]
                yield ("signature", f"{prefix}.{name}", ""), answer


def table_cases() -> list[Any]:
    """The checkout stays off the path, since it has a `jax` of its own."""
    spec = importlib.util.spec_from_file_location(
        "tests", Path(__file__).parents[1] / "tests/__init__.py"
    )
    assert spec is not None
    sys.modules.setdefault("tests", importlib.util.module_from_spec(spec))
    return importlib.import_module("tests.numpy.tables").CASES


def _question(topic: str, case: Any, dtype: str, x64: bool = False) -> Question:
    operands = case.operands(dtype.lstrip("~"))
    digest = hashlib.sha256(repr([(x.dtype.name, x.tobytes()) for x in operands]).encode())
    call = re.sub(r" at 0x\w+", "", " ".join(str(case).split()))
    return topic, f"{call} for {dtype}{' with x64' * x64}", digest.hexdigest()[:12]


def _type_of(x: Any) -> str:
    return f"{'~' * x.weak_type}{x.dtype}{list(x.shape)}".replace(" ", "")


def _types(case: Any, dtype: str) -> list[str]:
    operands = [
        jax.ShapeDtypeStruct(x.shape, x.dtype, weak_type=f"~{x.dtype}" == dtype)
        for x in case.operands(dtype.lstrip("~"))
    ]
    results = jax.eval_shape(functools.partial(case.call, jnp), operands)
    return list(map(_type_of, results))


def _portable(results: list[Any]) -> list[tuple[np.ndarray, float]]:
    """Each result in a dtype of NumPy's own, with how closely it is to be compared."""
    arrays = map(np.asarray, results)
    return [
        (
            x.astype(np.complex128),
            _TOLERANCES.get(x.dtype.name, 0 if x.dtype.kind in "biu" else 5e-5),
        )
        for x in arrays
    ]


def _values(calls: list[tuple[Any, str]]) -> list[Any]:
    """In one compilation, which for the reference is far quicker than eager calls."""

    def call_all(operands: list[Any]) -> list[Any]:
        return [case.call(jnp, xs) for (case, _), xs in zip(calls, operands, strict=True)]

    run = jax.jit(call_all) if calls[0][0].jit else call_all
    return list(map(_portable, run([case.operands(dtype) for case, dtype in calls])))


def _answer_for(cases: list[Any], known: dict[Question, Any]) -> None:
    """Adds what is missing about one function."""
    compiled = {}
    for turn, case in enumerate(cases):
        dtype = case.dtypes[turn % len(case.dtypes)]
        for x64, probes in _PROBES.items() if case.jit else ():
            with jax.enable_x64(x64):
                for probe in [dtype, *probes] if turn == 0 else [] if x64 else [dtype]:
                    question = _attempt(_question, "type", case, probe, x64)
                    if not isinstance(question, str) and question not in known:
                        known[question] = _attempt(_types, case, probe)
        question = _question("value", case, dtype)
        if question in known:
            continue
        if not case.jit:
            answer = _attempt(_values, [(case, dtype)])
            known[question] = answer if isinstance(answer, str) else answer[0]
        elif not isinstance(known[_question("type", case, dtype)], str):
            compiled[question] = case, dtype
    if compiled:
        values = _attempt(_values, list(compiled.values()))
        known.update(
            zip(
                compiled,
                [values] * len(compiled) if isinstance(values, str) else values,
                strict=True,
            )
        )


def _answer_call(call: str, known: dict[Question, Any]) -> None:
    for dtype in library_calls.DTYPES:
        kind, value = ((topic, f"{call} for {dtype}", "") for topic in ("type", "value"))
        if value in known:
            continue
        with jax.enable_x64(dtype == "float64"):
            results = _attempt(library_calls.results, call, dtype)
        failed = isinstance(results, str)
        known[kind] = results if failed else list(map(_type_of, results))
        known[value] = results if failed else _portable(results)


def answers(names: list[str], known: dict[Question, Any]) -> dict[Question, Any]:
    """Adds to `known` the answers about `names`, or about everything if there are none."""
    warnings.simplefilter("ignore")
    holders = {f"jax.{x}": _attempt(importlib.import_module, f"jax.{x}") for x in _MODULES.split()}
    holders |= {"jax.Array": jnp.zeros(1), "jax.Array.at": jnp.zeros(1).at[0]}
    for path, module in holders.items():
        if not isinstance(module, str):
            for question, answer in _signatures(path, module):
                subject = question[1]
                if not names or any(
                    f"{subject}.".startswith((f"{n}.", f"jax.numpy.{n}.")) for n in names
                ):
                    known[question] = answer
    functions: dict[str, list[Any]] = {}
    for case in table_cases():
        if not names or case.name.split(".")[0] in names:
            functions.setdefault(case.name, []).append(case)
    for cases in functions.values():
        _answer_for(cases, known)
    for call in library_calls.CALLS:
        if not names or f"jax.{call}".startswith(tuple(names)):
            _answer_call(call, known)
    return known


if __name__ == "__main__":
    cache = Path(sys.argv[1])
    stored = pickle.loads(cache.read_bytes()) if cache.exists() else {}
    cache.write_bytes(pickle.dumps(answers(sys.argv[2:], stored)))
