"""The primitive that calls a user's native handler."""

from __future__ import annotations

from typing import Any

import numpy as np

from jax._src.callbacks.callback import PureCallback
from jax._src.core import effects
from jax._src.core.primitive import Axis, Batched, Primitive
from jax._src.graph.builder import Builder
from jax._src.graph.nodes import Node


class ForeignEffect(effects.Effect):
    """A handler does something besides computing its results."""


class Attributes(dict[str, Any]):
    """A handler's attributes: strings, flags, NumPy scalars and vectors, and more of these."""

    def _key(self) -> tuple[Any, ...]:
        return tuple(
            (name, (x.dtype, x.shape, x.tobytes()) if isinstance(x, np.ndarray) else x)
            for name, x in self.items()
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Attributes) and self._key() == other._key()

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(self._key())


class ForeignCall(PureCallback):
    """A layout lists axes from the major to the minor."""

    impl = Primitive.impl  # Unlike a callback, it is compiled.

    def effects(self, *types: Any, has_side_effect: bool, **params: Any) -> effects.Effects:
        return frozenset([ForeignEffect()] * has_side_effect)

    def batch(self, axis: Axis, *operands: Batched, **params: Any) -> list[Batched]:
        method = params["vmap_method"] or "sequential"

        def widened(layout: Any, grows: bool = True) -> Any:
            return (0, *(a + 1 for a in layout)) if layout is not None and grows else layout

        if not method.startswith("sequential"):
            grows = [x.dim is not None or method != "legacy_vectorized" for x in operands]
            params["input_layouts"] = tuple(map(widened, params["input_layouts"], grows))
            params["output_layouts"] = tuple(map(widened, params["output_layouts"]))
        return super().batch(axis, *operands, **params)

    def lower(self, out: Builder, result: list[Any], *operands: Node, **params: Any) -> list[Node]:
        def call(*whole: Node) -> list[Node]:
            return out.multi_op(
                "custom_call",
                *whole,
                types=result,
                target=params["target_name"],
                config=params["attributes"],
                has_side_effect=params["has_side_effect"],
                has_layouts=True,
                operand_layouts=params["input_layouts"],
                result_layouts=params["output_layouts"],
                aliases=params["input_output_aliases"],
            )

        return out.replicated(operands, len(result), call)


ffi_call_p = ForeignCall("ffi_call")
