"""Compiling a jaxpr into a program that gives the very bits of its eager operations.

What both engines round alike is fused as usual. Every other operation calls its eager kernel.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from _javelin import native

from jax._src.core.jaxpr import Jaxpr, JaxprEqn
from jax._src.core.values import ArrayImpl
from jax._src.eager import dispatch, replay
from jax._src.eager.generated import GeneratedKernel, own_plan
from jax._src.graph.nodes import Node
from jax._src.host.cpu_kernels import KernelCall
from jax._src.ops.barriers import stop_gradient_p
from jax._src.ops.layout import reshape_p
from jax._src.options import config
from jax._src.transforms.decompose import general_decomposition, trace_rule
from jax._src.transforms.lower import Lowering

# Eagerly these give their operand's memory, where a program would copy it.
_VIEWS = (reshape_p, stop_gradient_p)


class _UnfusableError(Exception):
    """The eager engine compiles an operation by itself, and fusing it could change its bits."""


def fused_plan(jaxpr: Jaxpr) -> native.Plan | None:
    """None if there is no such program, or it would be no quicker."""
    options = config.current()
    if options.cpu_compiler == "xla" or options.cpu_flush_subnormals:
        return None
    if all(eqn.primitive in _VIEWS for eqn in jaxpr.eqns):
        return None
    out = _EagerLowering()
    try:
        graph = out.graph_of(jaxpr)
    except _UnfusableError:
        return None
    if 2 * out.python_steps > out.native_steps:
        return None
    return own_plan(jaxpr, out, graph)


class _EagerLowering(Lowering):
    """Attributes:
    python_steps, native_steps: how many operations call back into Python, and how many do not.
    """

    def __init__(self) -> None:
        super().__init__("cpu")
        self.python_steps = self.native_steps = 0
        self._is_ordinary = False
        # What follows from constants and scalars alone.
        self._plain: set[Node] = set()

    def embed(self, array: ArrayImpl) -> Node:
        self._plain.add(node := super().embed(array))
        return node

    def step(self, eqn: JaxprEqn, operands: list[Node]) -> Sequence[Node]:
        if self._is_ordinary:
            return super().step(eqn, operands)
        self._plain.update(x for x in operands if x.type.size == 1)
        results = self._as_eagerly(eqn, operands)
        if self._plain.issuperset(operands):
            self._plain.update(results)
        return results

    def _as_eagerly(self, eqn: JaxprEqn, operands: list[Node]) -> Sequence[Node]:
        primitive = eqn.primitive
        if primitive.rounds_alike(*[atom.aval for atom in (*eqn.invars, *eqn.outvars)]):
            return self._ordinary(eqn, operands)
        kernel = primitive.has_eager_rule and replay.kernel_of(eqn)
        if kernel and not isinstance(kernel, GeneratedKernel):
            return self._eager(eqn, kernel, operands)
        inner = _eager_decomposition(eqn)
        if inner is not None and replay.can_replay(inner):
            return self.walk(inner, operands)
        if not primitive.pointwise:
            raise _UnfusableError
        # It is compiled eagerly too. There, nothing is known of its operands, as it is here of the
        # exponent in `x ** 1.5`, for which the compiler would choose another formula.
        hidden = [self.op("optimization_barrier", x) if x in self._plain else x for x in operands]
        return self._ordinary(eqn, hidden)

    def _ordinary(self, eqn: JaxprEqn, operands: list[Node]) -> Sequence[Node]:
        self._is_ordinary = True
        results = super().step(eqn, operands)
        self._is_ordinary = False
        self.native_steps += eqn.primitive not in _VIEWS
        return results

    def _eager(self, eqn: JaxprEqn, kernel: Any, operands: list[Node]) -> Sequence[Node]:
        primitive, types = eqn.primitive, [atom.aval for atom in eqn.invars]
        results = [var.aval for var in eqn.outvars]
        call = primitive.native_kernel and primitive.native_kernel(*types, **eqn.rule_params)
        if not (call and call.when_eager):
            is_flat = all(x.shape in ((), results[0].shape) for x in types)
            is_ufunc = isinstance(kernel, np.ufunc) and is_flat
            loop = native.ufunc_loop(kernel, types[0].dtype) if is_ufunc else None
            call = loop and KernelCall("numpy_loop", loop, flops=results[0].size)
        if call:
            self.native_steps += 1
            return self.kernel(call, operands, results)
        self.python_steps += 1
        function = functools.partial(_run_kernel, kernel, primitive.multiple_results)
        return self.multi_op("eager_call", *operands, types=results, function=function)


def _eager_decomposition(eqn: JaxprEqn) -> Jaxpr | None:
    primitive, types = eqn.primitive, [atom.aval for atom in eqn.invars]
    if rule := primitive.decomposition(dispatch.SITE, *types, **eqn.rule_params):
        return trace_rule(rule, primitive, types, eqn.rule_params)
    return None if primitive.has_eager_rule else general_decomposition(eqn, types)


def _run_kernel(kernel: Any, has_several: bool, *operands: np.ndarray) -> Sequence[np.ndarray]:
    results = dispatch.KERNEL_CONTEXT.copy().run(kernel, *operands)
    return results if has_several else (results,)
