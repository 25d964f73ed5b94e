"""The primitive that calls a kernel. Its rules make other kernels."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NoReturn

from jax._src import ops
from jax._src.base import masks
from jax._src.base.masks import Mask
from jax._src.core.effects import Effects, RefEffect
from jax._src.core.evaluation import evaluate
from jax._src.core.jaxpr import Jaxpr, Var, derived
from jax._src.core.mentions import mentioned_in
from jax._src.core.primitive import Axis, Batched, Primitive, Rule, Site, Tangent
from jax._src.core.staging import StagingTrace
from jax._src.core.values import Array
from jax._src.options import config
from jax._src.pallas.blocks import PROGRAM_ID, GridMapping
from jax._src.pallas.grid_loop import run_grid
from jax._src.pallas.kernels import Kernel
from jax._src.transforms.batch import batch_call
from jax._src.transforms.jvp import jvp_call
from jax._src.transforms.split import SplitTrace, split_jaxpr
from jax._src.types import dtypes
from jax._src.types.array_type import ArrayType
from jax._src.types.dimensions import is_symbolic_dim


class PallasCall(Primitive):
    """It takes the extents of the grid that are not static, and then the inputs. See `Kernel`."""

    multiple_results = True

    def infer(self, *types: ArrayType, **params: Any) -> list[ArrayType]:
        return list(params["out_avals"])

    def effects(self, *types: ArrayType, jaxpr: Jaxpr, **params: Any) -> Effects:
        return frozenset(effect for effect in jaxpr.effects if not isinstance(effect, RefEffect))

    def expand(self, *operands: Array, **params: Any) -> list[Array]:
        return run_grid(Kernel.of(params), operands)

    def decomposition(self, site: Site, *types: ArrayType, **params: Any) -> Rule | None:
        is_ours = site.is_compiled and site.platform == "cpu" and not site.is_partitioned
        return _run_on_cpu if is_ours and config.current().cpu_compiler == "javelin" else None

    def jvp(self, primals: Sequence[Array], tangents: Sequence[Tangent], /, **params: Any) -> Any:
        kernel = Kernel.of(params)
        skipped, count = kernel.grid_mapping.num_dynamic, kernel.num_inputs
        inputs, tangents = primals[skipped:], tangents[skipped:]
        perturbed = _dependent(kernel, masks.present(tangents), only_inexact=True)
        given = masks.where(perturbed[:count], zip(tangents, inputs, strict=True))
        results = self.bind(
            *primals,
            *[ops.materialize(tangent, x.aval) for tangent, x in given],
            **params | _differentiated(*kernel, perturbed)._asdict(),
        )
        nonzero = perturbed[count : len(kernel.mappings)]
        return results[: len(nonzero)], masks.spread(nonzero, results[len(nonzero) :])

    def split(
        self, trace: SplitTrace, operands: Sequence[Array], unknown: Mask, **params: Any
    ) -> list[Array]:
        """The outputs that no unknown input reaches come from a call in which those are zeros."""
        kernel, later = Kernel.of(params), trace.record(self, operands, params)
        skipped = kernel.grid_mapping.num_dynamic
        if self.effects(**params) or any(unknown[: skipped + kernel.grid_mapping.num_prefetched]):
            return later
        reached = _dependent(kernel, unknown[skipped:])[kernel.num_inputs : len(kernel.mappings)]
        if all(reached):
            return later
        pairs = zip(operands, unknown, strict=True)
        now = self.bind(*[ops.filled(x.aval, 0) if flag else x for x, flag in pairs], **params)
        return masks.merge(reached, masks.where(reached, later), masks.where_not(reached, now))

    def transpose(self, cotangents: Any, *operands: Any, name: str, **params: Any) -> NoReturn:
        raise ValueError(
            f"The kernel {name} cannot be differentiated in reverse mode. Write a kernel for its "
            "backward pass, and join the two with `jax.custom_vjp`."
        )

    def batch(self, axis: Axis, *operands: Batched, **params: Any) -> list[Batched]:
        """The mapped axis becomes the first axis of the grid."""
        kernel = Kernel.of(params)
        extents = operands[: kernel.grid_mapping.num_dynamic]
        is_named = axis.name is not None and axis.name in mentioned_in(kernel.jaxpr)
        if is_named or is_symbolic_dim(axis.size) or any(x.dim is not None for x in extents):
            values, dims = [x.value for x in operands], [x.dim for x in operands]
            return batch_call(axis, functools.partial(self.expand, **params), values, dims)
        # An input that is written, or becomes an output, needs a copy for each point of the axis.
        aliased = dict(kernel.input_output_aliases)
        inputs = [
            Batched(ops.batched_at(x, 0, axis), 0) if kernel.written[i] or i in aliased else x
            for i, x in enumerate(operands[len(extents) :])
        ]
        mapped = _batched(*kernel, axis.size, tuple(x.dim for x in inputs))
        results = self.bind(*[x.value for x in (*extents, *inputs)], **params | mapped._asdict())
        return [Batched(result, 0) for result in results]


pallas_call_p = PallasCall("pallas_call")


def _run_on_cpu(*operands: Array, **params: Any) -> list[Array]:
    return run_grid(Kernel.of(params), operands, is_for_cpu=True)


def _dependent(kernel: Kernel, inputs: Mask, only_inexact: bool = False) -> Mask:
    """The arguments whose values may come to depend on the marked inputs."""
    homes, ids = kernel.homes, (False,) * kernel.rank
    counts = [not only_inexact or dtypes.is_inexact(aval.dtype) for aval in kernel.types]

    def step(marked: Mask) -> list[bool]:
        outputs = split_jaxpr(kernel.pure, ids + marked).unknown_outputs
        reached = {*masks.where(marked, homes)}
        reached.update(masks.where(outputs, masks.where(kernel.written, homes)))
        return [home in reached and flag for home, flag in zip(homes, counts, strict=True)]

    return masks.least_fixed_point(inputs + (False,) * (len(homes) - len(inputs)), step)


@derived
def _differentiated(jaxpr: Jaxpr, *rest: Any) -> Kernel:
    """Takes the fields of a kernel, and a mask of the arguments that have tangents.

    In the result, the tangents of the inputs follow the inputs, and so for outputs and scratch.
    """
    kernel, perturbed = Kernel(jaxpr, *rest[:-1]), rest[-1]
    mapping, types = kernel.grid_mapping, jaxpr.in_avals[kernel.rank :]
    ends = (0, kernel.num_inputs, len(kernel.mappings), len(types))
    primals: list[Any] = []
    tangents: list[Any] = []
    with StagingTrace() as trace:
        ids = [trace.new_input(PROGRAM_ID) for _ in mapping.grid]
        for group in map(slice, ends, ends[1:]):
            primals += map(trace.new_input, types[group])
            given = map(trace.new_input, masks.where(perturbed[group], types[group]))
            tangents += masks.spread(perturbed[group], given)
        values, slopes = (
            [x if x is None or isinstance(x, Array) else ops.read_ref(x) for x in side]
            for side in (primals, tangents)
        )
        results = jvp_call(lambda *xs: evaluate(kernel.pure, [*ids, *xs]), values, slopes)
        targets = (masks.where(kernel.written, side) for side in (primals, tangents))
        for ref, tangent_ref, value, slope in zip(*targets, *results, strict=True):
            ops.write_ref(ref, value)
            if tangent_ref is not None:
                ops.write_ref(tangent_ref, ops.materialize(slope, value.aval))
        derivative = trace.finish([])

    of_inputs, of_outputs = perturbed[: ends[1]], perturbed[ends[1] : ends[2]]
    aliases = [
        (len(of_inputs) + sum(of_inputs[:i]), len(of_outputs) + sum(of_outputs[:j]))
        for i, j in kernel.input_output_aliases
        if of_inputs[i]
    ]
    return Kernel(
        derivative,
        mapping._replace(
            inputs=(*mapping.inputs, *masks.where(of_inputs, mapping.inputs)),
            outputs=(*mapping.outputs, *masks.where(of_outputs, mapping.outputs)),
        ),
        (*kernel.out_avals, *masks.where(of_outputs, kernel.out_avals)),
        (*kernel.input_output_aliases, *aliases),
    )


@derived
def _batched(
    jaxpr: Jaxpr,
    mapping: GridMapping,
    out_avals: tuple[ArrayType, ...],
    aliases: tuple[tuple[int, int], ...],
    size: int,
    dims: tuple[int | None, ...],
) -> Kernel:
    return Kernel(
        jaxpr.replace(invars=[Var(PROGRAM_ID), *jaxpr.invars]),
        mapping._replace(
            grid=(size, *mapping.grid),
            inputs=tuple(x.batched(dim, size) for x, dim in zip(mapping.inputs, dims, strict=True)),
            outputs=tuple(x.batched(0, size) for x in mapping.outputs),
        ),
        tuple(aval.with_axis(0, size) for aval in out_avals),
        aliases,
    )
