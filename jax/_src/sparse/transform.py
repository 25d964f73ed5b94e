"""`sparsify`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from jax._src.api import arguments
from jax._src.base import source
from jax._src.core.functions import flatten_result
from jax._src.core.primitive import Primitive
from jax._src.core.staging import stage
from jax._src.core.trace import Trace, Tracer, using
from jax._src.core.values import Array, as_array
from jax._src.pytrees import tree
from jax._src.sparse.control import call_sparsely
from jax._src.sparse.conversion import to_bcoo, to_bcsr, to_dense
from jax._src.sparse.formats import BCOO, BCSR, BatchedSparse, JAXSparse
from jax._src.sparse.rules import interpret, todense_p, type_of


class SparseTracer(Tracer):
    """What a function sees in the place of a sparse array under `sparsify(use_tracer=True)`."""

    __slots__ = ("spvalue",)

    def __init__(self, trace: Trace, *, spvalue: BCOO) -> None:
        super().__init__(trace, type_of(spvalue))
        self.spvalue = spvalue


class SparseTrace(Trace):
    def describe(self) -> str:
        return "sparsify"

    def wrap(self, value: Any) -> Any:
        return SparseTracer(self, spvalue=value) if isinstance(value, BCOO) else value

    def unwrap(self, value: Any) -> Any:
        return value.spvalue if isinstance(value, SparseTracer) and self.made(value) else value

    def process(self, primitive: Primitive, operands: Sequence[Any], params: dict[str, Any]) -> Any:
        if all(self.unwrap(x) is x for x in (*operands, *params.get("closure", ()))):
            return primitive.bind(*operands, **params)
        with using(self):  # A function among the parameters may close over our tracers.
            jaxpr, captured = stage(
                lambda *xs: primitive.results(primitive.bind(*xs, **params)),
                [x.aval for x in operands],
            ).open()
        results = interpret(jaxpr, [self.unwrap(x) for x in (*captured, *operands)])
        return (
            list(map(self.wrap, results)) if primitive.multiple_results else self.wrap(results[0])
        )


def _is_batched(value: Any) -> bool:
    return isinstance(value, BatchedSparse)


def sparsify(f: Callable[..., Any], use_tracer: bool = False) -> Callable[..., Any]:
    """Turns a function of dense arrays into one that takes `BCOO` and `BCSR` arrays too.

    Each operation gives a sparse result where its zeros allow that, and raises an error where it
    would have to store all of a sparse array. Keyword arguments are static, unless they are sparse.

    Args:
      f: a function that is written for dense arrays.
      use_tracer: whether to run `f` directly, so that it sees its dense arguments as they are.
        By default, `f` is first traced as `jit` would.

    >>> from jax.experimental import sparse
    >>> sparse.sparsify(lambda a, x: abs(-a).T @ x)(sparse.eye(2), jnp.ones(2))
    Array([1., 1.], dtype=float32)
    """
    arguments.check_callable(f, "sparsify")

    @arguments.wraps(f)
    @source.api_boundary
    def sparsified(*args: Any, **kwargs: Any) -> Any:
        named = {
            k: v for k, v in kwargs.items() if any(map(_is_batched, tree.leaves(v, _is_batched)))
        }
        leaves, structure = tree.flatten((args, named), _is_batched)
        values = [to_bcoo(tree.map(as_array, x)) if _is_batched(x) else x for x in leaves]
        structures = []

        def flat(*inputs: Any) -> list[Array]:
            positional, keywords = structure.unflatten(inputs)
            results, found = flatten_result(f(*positional, **kwargs | keywords), f)
            structures.append(found)
            return results

        if use_tracer:
            with SparseTrace() as trace:
                results = list(map(trace.unwrap, flat(*map(trace.wrap, values))))
        else:
            context = "An argument of a sparsified function"
            results = call_sparsely(
                flat, [x if _is_batched(x) else as_array(x, context) for x in values]
            )
        if not any(isinstance(x, BCOO) for x in leaves):
            originals = {
                id(x): leaf for x, leaf in zip(values, leaves, strict=True) if _is_batched(x)
            }
            results = [originals[id(x)] if id(x) in originals else _in_rows(x) for x in results]
        return structures[0].unflatten(results)

    return sparsified


def _in_rows(value: Any) -> BCSR | Any:
    return to_bcsr(value) if isinstance(value, BCOO) and value.n_sparse == 2 else value


def todense(arr: Any) -> Array:
    """A sparse array as a dense one, also inside `sparsify`. A dense array is left as it is."""
    if isinstance(arr, JAXSparse):
        return to_dense(arr)
    return todense_p.bind(as_array(arr, "The argument of todense"))
