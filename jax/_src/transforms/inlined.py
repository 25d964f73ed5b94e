"""One equation that stands for several, in the linear program of a recalled call."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from jax._src.base.repetition import Recalled
from jax._src.core.evaluation import evaluate
from jax._src.core.jaxpr import Jaxpr
from jax._src.core.primitive import Primitive
from jax._src.core.trace import current_trace


class Inlined(Primitive):
    """Its operands are `num_residuals` known values, and then those that `jaxpr` is linear in.

    No trace sees it: binding it binds the equations of `jaxpr`, and `backward_pass` goes into it.
    """

    multiple_results = True

    def __init__(self) -> None:
        self.name = "inlined"  # It needs no rules, so it is not registered.

    def bind(self, *operands: Any, **params: Any) -> Sequence[Any]:
        trace, jaxpr = current_trace(), params["jaxpr"]

        def flat(*inputs: Any) -> Recalled:
            return evaluate(jaxpr, inputs), None

        return ((trace.recalls and trace.recall(jaxpr, flat, list(operands))) or flat(*operands))[0]

    def infer(self, *types: Any, jaxpr: Jaxpr, num_residuals: int) -> list[Any]:
        return jaxpr.out_avals


inlined_p = Inlined()
