"""`pallas_call`: checking its arguments, and tracing the kernel."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from jax._src import ops
from jax._src.api.jit import jit
from jax._src.base import source
from jax._src.core.jaxpr import Jaxpr
from jax._src.core.refs import Ref
from jax._src.core.staging import Origin, StagingTrace
from jax._src.core.trace import Tracer, is_eager
from jax._src.core.values import Array, ArrayImpl, as_array
from jax._src.numpy.operands import static_integer
from jax._src.pallas import language
from jax._src.pallas.blocks import PROGRAM_ID, GridMapping, IndexMapInputs, block_mapping
from jax._src.pallas.primitive import pallas_call_p
from jax._src.pallas.specs import BlockSpec, GridSpec, NoBlockSpec, described_type, no_block_spec
from jax._src.pytrees import tree
from jax._src.types import dtypes
from jax._src.types.array_type import ArrayType, RefType
from jax._src.types.dimensions import is_symbolic_dim


def pallas_call(
    kernel: Callable[..., None],
    out_shape: Any,
    *,
    grid_spec: GridSpec | None = None,
    grid: Any = (),
    in_specs: Any = no_block_spec,
    out_specs: Any = no_block_spec,
    scratch_shapes: Any = (),
    input_output_aliases: Mapping[int, int] | None = None,
    debug: bool = False,
    interpret: Any = False,
    name: str | None = None,
    compiler_params: Any = None,
    cost_estimate: Any = None,
    metadata: Any = None,
) -> Callable[..., Any]:
    """A function of arrays that runs `kernel` once for each point of a grid.

    The results are those of visiting the points in row-major order. What the kernel does not write
    is NaN, or the least integer.

    Args:
      kernel: takes a ref for each input, for each output and for each scratch array, and returns
        nothing.
      out_shape: a `jax.ShapeDtypeStruct` for the output, or a pytree of them.
      grid_spec: the next four arguments as one object.
      grid: the number of points along each axis, which may be traced.
      in_specs, out_specs: a `BlockSpec` for each array. By default the kernel sees all of it.
      scratch_shapes: describes memory that keeps its contents from one point to the next. The
        entries of a dict are passed by name.
      input_output_aliases: maps the position of an input to that of the output that starts as it.
      debug: whether to print the kernel's jaxpr.
      name: the kernel's name in jaxprs and messages.
      interpret, compiler_params, cost_estimate, metadata: have no effect.

    >>> from jax.experimental import pallas as pl
    >>> def double(x_ref, out_ref):
    ...     out_ref[...] = 2 * x_ref[...]
    >>> x, pair = jnp.arange(4), pl.BlockSpec((2,), lambda i: i)
    >>> pl.pallas_call(double, x, grid=2, in_specs=[pair], out_specs=pair)(x)
    Array([0, 2, 4, 6], dtype=int32)
    """
    if not callable(kernel):
        raise TypeError(f"pallas_call needs a function as its kernel, got {kernel!r}.")
    is_given = not (isinstance(grid, tuple) and not grid) or bool(scratch_shapes)
    if grid_spec and (is_given or in_specs is not no_block_spec or out_specs is not no_block_spec):
        raise ValueError(
            "pallas_call takes either grid_spec, or grid, in_specs, out_specs and scratch_shapes."
        )
    call = _Call(
        kernel,
        tuple(out_shape) if isinstance(out_shape, list) else out_shape,
        grid_spec or GridSpec(grid, in_specs, out_specs, scratch_shapes),
        dict(input_output_aliases or {}),
        name or source.function_name(kernel),
        debug,
    )
    compiled = jit(call.run)

    @source.api_boundary
    def run(*args: Any) -> Any:
        return compiled(*args) if is_eager() else call.run(*args)

    return run


@dataclasses.dataclass(eq=False)
class _Call(Origin):
    kernel: Callable[..., Any]
    out_shape: Any
    spec: GridSpec
    aliases: dict[int, int]
    name: str
    debug: bool

    def describe(self) -> str:
        return f"the kernel {source.describe_function(self.kernel)}"

    def input_name(self, position: int) -> str:
        return "program_id" if position < len(_entries(self.spec.grid)) else "that a ref holds"

    def run(self, *args: Any) -> Any:
        extents = [_extent(entry) for entry in _entries(self.spec.grid)]
        leaves, in_structure = tree.flatten(args)
        inputs = [as_array(leaf, "An argument of a kernel") for leaf in leaves]
        described, out_structure = tree.flatten(self.out_shape)
        outputs = [described_type(x, "Each leaf of out_shape") for x in described]
        scratch = [
            described_type(x, "Each leaf of scratch_shapes")
            for x in tree.leaves(self.spec.scratch_shapes)
        ]
        self._check_aliases(inputs, outputs)
        prefetched = args[: getattr(self.spec, "num_scalar_prefetch", 0)]
        count = len(tree.leaves(prefetched))
        specs: list[Any] = [no_block_spec] * count
        specs += _specs("in_specs", self.spec.in_specs, args[len(prefetched) :])
        specs += _specs("out_specs", self.spec.out_specs, self.out_shape)

        varying = frozenset().union(*[x.aval.manual_axes for x in inputs], *map(_varies, described))

        def typed(x: Any, shape: Any = None) -> ArrayType:
            return ArrayType(x.shape if shape is None else shape, x.dtype, manual_axes=varying)

        context = IndexMapInputs(
            len(extents), tree.structure(prefetched), list(map(typed, inputs[:count]))
        )
        names = [f"args{path}" for path in tree.leaf_paths(in_structure)]
        names += [f"the output{path}" for path in tree.leaf_paths(out_structure)]
        arrays: list[Any] = [*inputs, *outputs]
        mappings = [
            block_mapping(spec, x.shape, context, name)
            for spec, x, name in zip(specs, arrays, names, strict=True)
        ]
        blocks = [typed(x, mapping.shape) for x, mapping in zip(arrays, mappings, strict=True)]
        closed = self._trace(
            extents, in_structure, out_structure, blocks, list(map(typed, scratch)), varying
        )
        if self.debug:
            print(f"The kernel {self.name}:\n{closed}")

        jaxpr, captured = _with_captured(closed, len(extents) + len(inputs))
        whole = [block_mapping(no_block_spec, x.shape, context, "") for x in captured]
        varying = varying.union(*[x.aval.manual_axes for x in captured])
        results = pallas_call_p.bind(
            *[n for n in extents if isinstance(n, Array)],
            *inputs,
            *captured,
            jaxpr=jaxpr,
            grid_mapping=GridMapping(
                tuple(None if isinstance(n, Array) else n for n in extents),
                (*mappings[: len(inputs)], *whole),
                tuple(mappings[len(inputs) :]),
                count,
            ),
            out_avals=tuple(map(typed, outputs)),
            input_output_aliases=tuple(self.aliases.items()),
            name=self.name,
        )
        return out_structure.unflatten(results)

    def _trace(
        self,
        extents: list[Any],
        inputs: Any,
        outputs: Any,
        blocks: list[ArrayType],
        scratch: list[ArrayType],
        varying: frozenset[Any],
    ) -> Jaxpr:
        with StagingTrace(self) as trace:
            ids = [trace.new_input(PROGRAM_ID) for _ in extents]
            refs = [trace.new_input(RefType(aval)) for aval in (*blocks, *scratch)]
            args = list(inputs.unflatten(refs[: inputs.num_leaves]))
            results = outputs.unflatten(refs[inputs.num_leaves : len(blocks)])
            args += results if isinstance(self.out_shape, tuple) else [results]
            memory = tree.structure(self.spec.scratch_shapes).unflatten(refs[len(blocks) :])
            is_named = isinstance(memory, Mapping)
            with language.at_point(ids, extents, varying):
                returned = self.kernel(*args, **memory) if is_named else self.kernel(*args, *memory)
            if returned is not None:
                raise ValueError(
                    f"pallas_call: {self.describe()} returned {returned!r}. A kernel writes its "
                    "results to refs, and returns nothing."
                )
            return trace.finish([])

    def _check_aliases(self, inputs: Sequence[Array], outputs: Sequence[ArrayType]) -> None:
        if len(set(self.aliases.values())) < len(self.aliases):
            raise ValueError(f"pallas_call: {self.aliases} aliases two inputs to one output.")
        for i, j in self.aliases.items():
            if i not in range(len(inputs)) or j not in range(len(outputs)):
                raise ValueError(
                    f"pallas_call: input_output_aliases maps {i} to {j}, but there are "
                    f"{len(inputs)} inputs and {len(outputs)} outputs."
                )
            if not outputs[j].matches(inputs[i].aval):
                raise ValueError(
                    f"pallas_call: input {i} of type {inputs[i].aval.str_short()} cannot be "
                    f"aliased to output {j} of type {outputs[j].str_short()}."
                )


def _entries(grid: Any) -> Sequence[Any]:
    """An entry may be a pair of a name and an extent."""
    entries = grid if isinstance(grid, tuple | list) else [grid]
    return [entry[1] if isinstance(entry, tuple) else entry for entry in entries]


def _extent(entry: Any) -> int | Array:
    if is_symbolic_dim(entry) or isinstance(entry, Tracer):
        extent = as_array(entry)
        if extent.shape or not dtypes.is_integer(extent.dtype):
            raise TypeError(f"pallas_call: an extent of the grid is {extent.aval.str_short()}.")
        return ops.convert(extent, dtypes.int32)
    count = static_integer(entry, "An extent of the grid")
    if not 0 <= count < 2**31:
        raise ValueError(f"pallas_call: an extent of the grid must be below 2**31, got {count}.")
    return count


def _varies(description: Any) -> frozenset[Any]:
    declared = getattr(getattr(description, "aval", description), "manual_axis_type", None)
    return frozenset() if declared is None else declared.varying


def _specs(keyword: str, specs: Any, values: Any) -> list[BlockSpec | NoBlockSpec]:
    """One for each leaf of `values`."""
    expected = tree.structure(values)
    if specs is no_block_spec:
        return [no_block_spec] * expected.num_leaves
    leaves, structure = tree.flatten(tuple(specs) if isinstance(specs, list) else specs)
    if structure != expected or not all(isinstance(x, BlockSpec | NoBlockSpec) for x in leaves):
        raise ValueError(
            f"pallas_call: {keyword} needs a BlockSpec in each place of {expected}, got {specs}."
        )
    return leaves


def _with_captured(closed: Jaxpr, position: int) -> tuple[Jaxpr, list[Array]]:
    """Makes the traced values that a kernel closes over its inputs from `position` on."""
    if any(isinstance(x, Ref) for x in closed.consts):
        raise ValueError(
            "pallas_call: the kernel closes over a ref. Pass `ref[...]` as an argument, and to "
            "change it, alias it to an output."
        )
    jaxpr, captured = closed.open(lambda value: not isinstance(value, ArrayImpl))
    leading, own = jaxpr.invars[: len(captured)], jaxpr.invars[len(captured) :]
    return jaxpr.replace(invars=own[:position] + leading + own[position:]), captured
