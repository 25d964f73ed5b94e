"""Computing with constants while a function is traced."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

from jax._src.core.primitive import Primitive
from jax._src.core.trace import Trace, current_trace, is_eager, root_trace, using
from jax._src.core.values import ArrayImpl


class FoldingTrace(Trace):
    """Computes at once what has only concrete operands, and passes on the rest."""

    def describe(self) -> str:
        return self.parent.describe()

    def owner_of_refs(self) -> Trace:
        return self.parent.owner_of_refs()

    def process(self, primitive: Primitive, operands: Sequence[Any], params: dict[str, Any]) -> Any:
        if not all(type(operand) is ArrayImpl for operand in operands):
            return primitive.bind(*operands, **params)
        if primitive.close and primitive.has_impl:  # Its function may have closed over a tracer.
            with using(self):
                return primitive.impl(*operands, **params)
        with eval_context():
            return primitive.bind(*operands, **params)


@contextlib.contextmanager
def ensure_compile_time_eval() -> Iterator[None]:
    """Inside this block, operations on concrete arrays give concrete arrays, even under `jit`.

    So Python can branch on them. Operations on traced values are traced as usual.

    >>> @jax.jit
    ... def f(x):
    ...     with jax.ensure_compile_time_eval():
    ...         is_positive = jnp.sin(3.0) > 0
    ...     return x if is_positive else -x
    >>> f(1)
    Array(1, dtype=int32, weak_type=True)
    """
    with using(current_trace() if is_eager() else FoldingTrace()):
        yield


@contextlib.contextmanager
def eval_context() -> Iterator[None]:
    """Suspends all transformations inside this block, where their tracers cannot be used."""
    with using(root_trace()):
        yield
