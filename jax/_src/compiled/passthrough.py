"""Results that are donated arguments, unchanged, such as the frozen weights of a model.

XLA's time and memory for compiling grow with the square of the number of arguments and results. So
where there are many of these, they go around the program.
"""

from __future__ import annotations

from typing import Any

from _javelin import native

from jax._src.pytrees import tree

FEWEST_WORTHWHILE = 64


def plan_around(
    rest: native.Plan, sources: list[int | None], structure: tree.PyTreeDef
) -> native.Plan:
    """`sources` has the operand that each result is, or None for those that `rest` lists."""

    def launch(operands: list[Any]) -> Any:
        donors = [operands[i] for i in sources if i is not None]
        passed = iter([native.alias(x, x.aval, x._placement) for x in donors])
        computed = iter(rest.launch(operands))
        for x in donors:
            x.delete()
        return structure.unflatten([next(computed if i is None else passed) for i in sources])

    return native.Plan.of_launcher(launch)
