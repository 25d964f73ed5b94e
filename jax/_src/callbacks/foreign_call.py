"""The primitive that calls a user's native handler."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from jax._src.callbacks.callback import PureCallback
from jax._src.core import effects
from jax._src.core.primitive import Axis, Batched, Primitive, usual
from jax._src.graph.nodes import Node
from jax._src.transforms.propagation import NEEDS_CUTS
from jax._src.types.array_type import ArrayType
from jax._src.types.partition_spec import PartitionSpec
from jax._src.types.shardings import NamedSharding

BATCH_PARTITIONABLE: set[str] = set()
"""The targets that each device may call on its share of a batch."""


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
    """A layout lists axes from the major to the minor. `batch_rank` counts the axes from `vmap`."""

    hints = usual(custom_call_api_version=4, legacy_backend_config=None)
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
            params["batch_rank"] = (params.get("batch_rank", 0) + 1) * all(grows)
        return super().batch(axis, *operands, **params)

    def mentions(self, *, target_name: str, batch_rank: int = 0, **params: Any) -> list[Any]:
        return [NEEDS_CUTS] if batch_rank and target_name in BATCH_PARTITIONABLE else []

    def lower(self, out: Any, result: list[Any], *operands: Node, **params: Any) -> list[Node]:
        def call(*parts: Node, types: Any = result) -> list[Node]:
            return out.multi_op(
                "custom_call",
                *parts,
                types=types,
                target=params["target_name"],
                config=params["attributes"],
                has_side_effect=params["has_side_effect"],
                operand_layouts=params["input_layouts"],
                result_layouts=params["output_layouts"],
                aliases=params["input_output_aliases"],
            )

        if not (operands and out.automatic_axes and self.mentions(**params)):
            return out.replicated(operands, len(result), call)
        rank = params["batch_rank"]
        cuts = max((out.likely_cuts(x)[:rank] for x in operands), key=lambda x: sum(map(len, x)))
        sharding = NamedSharding(out.mesh, PartitionSpec(*cuts))
        types = [ArrayType(sharding.shard_shape(x.shape), x.dtype) for x in result]
        # With "expand_dims", an operand that is shared has an extent of 1.
        specs = [
            tuple(names * (n != 1) for names, n in zip(cuts, x.shape, strict=False))
            for x in operands
        ]
        on_each_device = functools.partial(call, types=types)
        return out.manual(
            out.mesh, out.automatic_axes, operands, specs, [cuts] * len(result), on_each_device
        )


ffi_call_p = ForeignCall("ffi_call")
