"""Primitives that mark a jaxpr for some purpose, and are just that jaxpr to a transformation."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from jax._src.base import source
from jax._src.base.masks import Mask
from jax._src.control.bodies import trace_body
from jax._src.control.call import check_operands
from jax._src.core.effects import Effects
from jax._src.core.evaluation import evaluate
from jax._src.core.jaxpr import Jaxpr
from jax._src.core.primitive import Axis, Batched, Primitive, PrunedCall, Tangent
from jax._src.core.trace import using
from jax._src.core.values import Array, as_operand
from jax._src.pytrees import tree
from jax._src.transforms.batch import batch_call, batch_jaxpr
from jax._src.transforms.jvp import jvp_call
from jax._src.transforms.prune import prune_jaxpr
from jax._src.transforms.split import SplitTrace


class Decomposed(Primitive):
    multiple_results = True

    def body(self, /, **params: Any) -> Jaxpr:
        return params["call_jaxpr"]

    def infer(self, /, *types: Any, **params: Any) -> list[Any]:
        check_operands(self, self.body(**params).in_avals, types)
        return self.body(**params).out_avals

    def effects(self, /, *types: Any, **params: Any) -> Effects:
        return self.body(**params).effects

    def impl(self, /, *operands: Any, **params: Any) -> list[Array]:
        return evaluate(self.body(**params), operands)

    def jvp(self, primals: Sequence[Any], tangents: Sequence[Tangent], /, **params: Any) -> Any:
        return jvp_call(functools.partial(self.impl, **params), primals, tangents)

    def split(
        self, trace: SplitTrace, operands: Sequence[Any], unknown: Mask, /, **params: Any
    ) -> list[Array]:
        with using(trace):
            return self.impl(*operands, **params)

    def batch(self, axis: Axis, /, *operands: Batched, **params: Any) -> list[Batched]:
        values, dims = [x.value for x in operands], [x.dim for x in operands]
        return batch_call(axis, functools.partial(self.impl, **params), values, dims)

    def discharge(self, operands: Sequence[Any], cells: Mask, /, **params: Any) -> list[Array]:
        return self.impl(*operands, **params)


def composite(decomposition: Callable[..., Any], name: str, version: int = 0) -> Callable[..., Any]:
    """A function that stands in a jaxpr as one named operation, and runs as `decomposition`.

    Positional arguments are its operands. Keyword arguments are its attributes, and not traced.

    >>> scaled_sine = jax.lax.composite(lambda x, *, scale: scale * jnp.sin(x), "my.sine")
    >>> jax.make_jaxpr(lambda x: scaled_sine(x, scale=2))(1.0).eqns[0].params["name"]
    'my.sine'
    """

    @functools.wraps(decomposition)
    @source.api_boundary
    def call(*args: Any, **attributes: Any) -> Any:
        operands = [as_operand(leaf, f"An operand of {name}") for leaf in tree.leaves(args)]
        function = functools.partial(decomposition, **attributes) if attributes else decomposition
        traced = trace_body("composite", function, args, [x.aval for x in operands])
        results = composite_p.bind(
            *traced.captured,
            *operands,
            call_jaxpr=traced.jaxpr,
            name=name,
            version=version,
            attributes=tuple(sorted(attributes.items())),
        )
        return traced.result_structure.unflatten(results)

    return call


composite_p = Decomposed("composite")


class OptimizedForward(Decomposed):
    """A forward rule, which gives way to its function, `primal`, if no residual is needed."""

    def batch(self, axis: Axis, /, *operands: Batched, **params: Any) -> list[Batched]:
        dims = tuple(x.dim for x in operands)
        forward, primal = params["call_jaxpr"], params["primal"]
        count = len(primal.outvars)
        pairs = zip(*(batch_jaxpr(j, axis, dims).batched for j in (forward, primal)), strict=False)
        batched = tuple(map(any, pairs))
        mapped = batch_jaxpr(
            forward, axis, dims, batched + (False,) * (len(forward.outvars) - count)
        )
        results = self.bind(
            *[x.value for x in operands],
            call_jaxpr=mapped.jaxpr,
            primal=batch_jaxpr(primal, axis, dims, batched).jaxpr,
        )
        return list(map(Batched, results, mapped.dims))

    def prune(self, used: Mask, *, call_jaxpr: Jaxpr, primal: Jaxpr) -> PrunedCall:
        count = len(primal.outvars)
        if any(used[count:]):
            params = {"call_jaxpr": call_jaxpr, "primal": primal}
            return PrunedCall((True,) * len(primal.invars), (True,) * len(used), params)
        pruned = prune_jaxpr(primal, used[:count])
        plain = pruned.taking(pruned.used_inputs)
        return PrunedCall(pruned.used_inputs, used, {"call_jaxpr": plain, "primal": plain})


remat_opt_p = OptimizedForward("remat_opt")
