"""Running a function that closed over tracers, with other values in their place."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from jax._src.core.primitive import Primitive
from jax._src.core.refs import Ref
from jax._src.core.trace import Trace, Tracer, using


class SubstitutionTrace(Trace):
    """Gives a second life to tracers whose trace has ended, as aliases of live values."""

    def __init__(self, old: Sequence[Tracer | Ref], new: Sequence[Any]) -> None:
        super().__init__()
        self._replacements = dict(zip(map(id, old), new, strict=True))

    def interprets(self, value: Tracer | Ref) -> bool:
        return id(value) in self._replacements or self.made(value)

    def replace(self, values: Sequence[Any]) -> list[Any]:
        return [self._replacements.get(id(value), value) for value in values]

    def process(self, primitive: Primitive, operands: Sequence[Any], params: dict[str, Any]) -> Any:
        if primitive.close is not None:
            with using(self):
                operands, params = primitive.close(operands, params)
        return primitive.bind(*self.replace(operands), **params)
