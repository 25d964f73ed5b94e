"""Writing calls of Python, and the loops and branches through which they keep their order.

Each call takes the number of the launch. One with an effect also passes that on to the next, so
the number serves as a token.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from jax._src.lowering.partitioning import PartitionedBuilder
from jax._src.stablehlo import syntax
from jax._src.stablehlo.builder import Value
from jax._src.types import dtypes
from jax._src.types.array_type import ArrayType
from jax._src.types.meshes import AxisNames, BaseMesh
from jax._src.types.partition_spec import Cuts

Body = Callable[..., Sequence[Value]]

TOKEN_TYPE = ArrayType((), dtypes.uint32)


class HostCall(NamedTuple):
    """One place in a program that calls Python.

    Attributes:
      function: maps arrays to a sequence of arrays of the `results`' types.
      sharers: if some devices hold copies of the operands and share one call, for each partition
        the number of its set of those. The partition's own number is then an extra, last operand.
    """

    function: Callable[..., Sequence[Any]]
    operands: tuple[ArrayType, ...]
    results: tuple[ArrayType, ...]
    sharers: tuple[int, ...] = ()


def _row_major(types: Sequence[ArrayType]) -> syntax.Attribute:
    return syntax.layouts(list(map(syntax.row_major, types)))


class CallingBuilder(PartitionedBuilder):
    platform: str

    def __init__(self, mesh: BaseMesh | None) -> None:
        super().__init__(mesh)
        self.host_calls: list[HostCall] = []
        self.launch_number = self.new_value(TOKEN_TYPE)
        self.token: Any = self.launch_number
        self._loop_numbers = itertools.count()

    def call_host(self, function: Any, operands: Sequence[Value], has_effect: bool) -> list[Value]:
        """Calls `function` once, on whole operands. The results have the current `result_types`."""
        call = HostCall(function, tuple(x.type for x in operands), tuple(self.result_types))
        if not (axes := self.automatic_axes):
            return self._call(call, operands, has_effect)
        call = call._replace(sharers=tuple(self.mesh.positions(self.manual_axes).tolist()))

        def on_each_device(*whole: Value) -> list[Value]:
            partition = self.axis_index(self.mesh.axis_names)
            return self._call(call, [*whole, partition], has_effect)

        cuts: list[Cuts] = [()] * len(call.results)
        return self.ordered_manual(
            has_effect, self.mesh, axes, [(x, ()) for x in operands], cuts, on_each_device
        )

    def _call(self, call: HostCall, operands: Sequence[Value], has_effect: bool) -> list[Value]:
        self.host_calls.append(call)
        types = [TOKEN_TYPE, *call.results]
        orders: dict[str, Any] = {}
        if self.platform != "cpu":  # Elsewhere, XLA is free to choose the order of the axes.
            orders["operand_layouts"] = _row_major([TOKEN_TYPE, *(x.type for x in operands)])
            orders["result_layouts"] = _row_major(types)
        token, *results = self.multi_op(
            "stablehlo.custom_call",
            self._current_token() if has_effect else self.imported(self.launch_number),
            *operands,
            types=types,
            call_target_name="javelin_callback",
            api_version=syntax.int32(4),
            has_side_effect=has_effect,
            backend_config=syntax.dictionary({"index": len(self.host_calls) - 1}),
            **orders,
        )
        if has_effect:
            self.token = token
        return results

    def _threading(self, body: Body) -> Body:
        """A body that also takes and gives the token, last."""

        def threaded(*inputs: Value) -> list[Value]:
            self.token = inputs[-1]
            results = body(*inputs[:-1])
            if self.token is inputs[-1]:  # XLA would move it past a loop whose condition calls.
                self.token = self.op("stablehlo.optimization_barrier", self.token, type=TOKEN_TYPE)
            return [*results, self.token]

        return threaded

    def _apart(self, body: Body) -> Body:
        """A body that declares no effect. Calls that it makes, to show progress, are unordered."""

        def apart(*inputs: Value) -> Sequence[Value]:
            outer, self.token = self.token, None
            results = body(*inputs)
            self.token = outer
            return results

        return apart

    def _current_token(self) -> Value:
        return self.token or self.imported(self.launch_number)

    def loop(self, carry: Sequence[Value], cond: Body, body: Body, has_effect: bool) -> list[Value]:
        """A while loop, whose state has the current `result_types`."""
        earlier = len(self.host_calls)

        def test(*state: Value) -> list[Value]:
            (going,) = cond(*state)
            # A failed call's zeros may also keep a later loop from ending.
            may_fail = len(self.host_calls) > earlier or any(x.results for x in self.host_calls)
            return [self._unless_failed(going) if may_fail else going]

        if not has_effect:
            step = self.region(self.result_types, self._apart(body))
            regions = [self.region(self.result_types, self._apart(test)), step]
            return self.multi_op("stablehlo.while", *carry, regions=regions)
        token, types = self._current_token(), [*self.result_types, TOKEN_TYPE]
        step = self.region(types, self._threading(body))
        regions = [self.region(types, lambda *state: self._threading(test)(*state)[:1]), step]
        *results, self.token = self.multi_op(
            "stablehlo.while", *carry, token, types=types, regions=regions
        )
        return results

    def _unless_failed(self, going: Value) -> Value:
        """On a mesh of CPUs, lets a failed call end the loop: see jaxlib/python/loop_exits.cc."""
        if self.platform != "cpu" or self._program_mesh is None:
            return going

        def on_each_device(condition: Value) -> list[Value]:
            return self.multi_op(
                "stablehlo.custom_call",
                self.imported(self.launch_number),
                self.axis_index(self.mesh.axis_names),
                condition,
                types=[condition.type],
                call_target_name="javelin_loop_exit",
                api_version=syntax.int32(4),
                has_side_effect=True,
                backend_config=syntax.dictionary({"loop": next(self._loop_numbers)}),
            )

        return self.manual(self.mesh, self.automatic_axes, [(going, ())], [()], on_each_device)[0]

    def case(self, index: Value, branches: Sequence[Body], has_effect: bool) -> list[Value]:
        """Runs one of `branches`, whose results have the current `result_types`."""
        if not has_effect:
            return self.multi_op(
                "stablehlo.case", index, regions=[self.region([], self._apart(b)) for b in branches]
            )
        token, types = self._current_token(), [*self.result_types, TOKEN_TYPE]
        regions = [self.region([], lambda b=b: self._threading(b)(token)) for b in branches]
        *results, self.token = self.multi_op("stablehlo.case", index, types=types, regions=regions)
        return results

    def ordered_manual(
        self,
        has_effect: bool,
        mesh: BaseMesh,
        axes: AxisNames,
        operands: Sequence[tuple[Value, Cuts]],
        result_cuts: Sequence[Cuts],
        body: Body,
    ) -> list[Value]:
        """Like `manual`. Each device makes its own calls in order."""
        if not has_effect:
            return self.manual(mesh, axes, operands, result_cuts, self._apart(body))
        *results, self.token = self.manual(
            mesh,
            axes,
            [*operands, (self._current_token(), ())],
            [*result_cuts, ()],
            self._threading(body),
        )
        return results
