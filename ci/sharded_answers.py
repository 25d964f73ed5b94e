"""What the `jax` that is installed says to the questions of compare_sharded_types.py.

    python sharded_answers.py CACHE [FUNCTION ...]

Nothing is computed, so the mesh needs no devices. Its axes have the sizes 2 and 3, since one of
those divides most extents in tests/numpy/tables.
"""

from __future__ import annotations

import functools
import pickle
import re
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax_answers
import lax_calls
import numpy as np

import jax
import jax.numpy as jnp
from jax.sharding import AbstractMesh, AxisType

MESH = AbstractMesh((2, 3), ("x", "y"), (AxisType.Explicit,) * 2)
_CASES_PER_FUNCTION = 3
_NAMES = {name: getattr(jax, name) for name in ("image", "lax", "nn", "ops", "random", "scipy")}
_NAMES |= {"jnp": jnp, "np": np}

Spec = list[str | None]


class Call(NamedTuple):
    name: str
    text: str
    function: Callable[..., Any]
    operands: Sequence[Any]
    """Anything with a shape and a dtype."""


def _cut(shape: Sequence[int], name: str, axes: Sequence[int]) -> Spec:
    """Cuts the first of `axes` that the mesh axis `name` divides."""
    chosen = next((i for i in axes if shape[i] and shape[i] % MESH.shape[name] == 0), None)
    return [name if i == chosen else None for i in range(len(shape))]


def _leading(shape: Sequence[int]) -> Spec:
    return _cut(shape, "x", range(len(shape)))


def _trailing(shape: Sequence[int]) -> Spec:
    return _cut(shape, "y", range(len(shape))[::-1])


def _whole(shape: Sequence[int]) -> Spec:
    return [None] * len(shape)


def _layouts(shapes: Sequence[Sequence[int]]) -> Iterator[list[Spec]]:
    """All operands cut alike, only the first or only the others cut, and both cut unalike."""
    pairs = [(_leading, _leading), (_trailing, _trailing), (_leading, _whole)]
    for first, others in [*pairs, (_whole, _trailing), (_leading, _trailing)]:
        yield [(others if i else first)(shape) for i, shape in enumerate(shapes)]


def _gradient(function: Callable[..., Any]) -> Callable[..., Any]:
    def total(*operands: Any) -> Any:
        results = jax.tree.leaves(function(*operands))
        return sum(x.real.sum() for x in results if jnp.issubdtype(x.dtype, jnp.inexact))

    def gradient(*operands: Any) -> Any:
        return jax.grad(total, [i for i, x in enumerate(operands) if x.dtype.kind == "f"])(
            *operands
        )

    return gradient


def _result_types(function: Callable[..., Any], operands: Sequence[Any]) -> list[str]:
    found: list[Any] = []
    jax.eval_shape(lambda *xs: found.extend(jax.tree.leaves(function(*xs))), *operands)
    return [re.sub(r"^[^[]*", "", str(jax.typeof(x))) for x in found]


def _questions(call: Call) -> Iterator[tuple[str, Callable[..., Any], list[Any]]]:
    def structs(specs: Sequence[Spec], batch: tuple[int, ...] = ()) -> list[Any]:
        return [
            jax.ShapeDtypeStruct(
                batch + x.shape, x.dtype, sharding=jax.NamedSharding(MESH, jax.P(*spec))
            )
            for x, spec in zip(call.operands, specs, strict=True)
        ]

    shapes = [x.shape for x in call.operands]
    for specs in _layouts(shapes):
        if any(map(any, specs)):
            yield "call", call.function, structs(specs)
    yield "grad", _gradient(call.function), structs(list(map(_leading, shapes)))
    for inner in (_whole, _trailing):
        yield "vmap", jax.vmap(call.function), structs([["x", *inner(s)] for s in shapes], (10,))


def _numpy_calls() -> Iterator[Call]:
    """Of each function's cases, those with the most axes that can be cut."""
    functions: dict[str, list[Call]] = {}
    for case in jax_answers.table_cases():
        operands = case.operands(case.dtypes[0])
        if case.jit and operands:
            text = re.sub(r" at 0x\w+", "", " ".join(str(case).split()))
            function = functools.partial(lambda case, *xs: case.call(jnp, xs), case)
            functions.setdefault(case.name, []).append(Call(case.name, text, function, operands))

    def worth(call: Call) -> int:
        shapes = [x.shape for x in call.operands]
        return sum(any(any(cut(shape)) for shape in shapes) for cut in (_leading, _trailing))

    for calls in functions.values():
        yield from sorted(calls, key=worth, reverse=True)[:_CASES_PER_FUNCTION]


def _lax_calls() -> Iterator[Call]:
    for text in lax_calls.CALLS:
        names = [name for name in lax_calls.OPERANDS if re.search(rf"\b{name}\b", text)]
        function = eval(f"lambda {', '.join(names)}: {text}", _NAMES)
        operands = [jax.ShapeDtypeStruct(*lax_calls.OPERANDS[name]) for name in names]
        yield Call(text.partition("(")[0], text, function, operands)


def answers(names: list[str], known: dict[str, Any]) -> dict[str, Any]:
    """Adds to `known` the types of the results, or the name of the exception, for each question."""
    warnings.simplefilter("ignore")
    with jax.sharding.use_abstract_mesh(MESH):
        for call in [*_numpy_calls(), *_lax_calls()]:
            if names and call.name not in names and call.name.split(".")[0] not in names:
                continue
            for topic, function, operands in _questions(call):
                types = " ".join(re.sub(r"^[^[]*", "", str(jax.typeof(x))) for x in operands)
                if (question := f"{topic}: {call.text} of {types}") not in known:
                    try:
                        known[question] = _result_types(function, operands)
                    except Exception as error:
                        known[question] = f"{type(error).__name__}: {error}".splitlines()[0]
    return known


if __name__ == "__main__":
    cache = Path(sys.argv[1])
    stored = pickle.loads(cache.read_bytes()) if cache.exists() else {}
    cache.write_bytes(pickle.dumps(answers(sys.argv[2:], stored)))
