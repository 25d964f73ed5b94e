"""`jax.experimental.xla_metadata`: attributes on operations, for a compiler's passes to read."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from typing import Any

from jax._src.base import metadata
from jax._src.core.scopes import within
from jax._src.core.values import Array, as_array
from jax._src.graph.builder import Builder
from jax._src.graph.nodes import Node
from jax._src.ops.barriers import Identity
from jax._src.options.blocks import Block
from jax._src.pytrees import tree
from jax._src.types.array_type import ArrayType

_NO_VALUE: Any = object()


def set_xla_metadata(x: Any = _NO_VALUE, **kwargs: Any) -> Any:
    """Gives operations frontend attributes in StableHLO. They change no result.

    Without `x`, it is a context manager or decorator for all operations inside, and their
    derivatives. With a pytree `x`, it returns that, and marks the operations that made its arrays.
    """
    scope = metadata.as_scope(kwargs)
    if x is not _NO_VALUE and x is not None:
        return tree.map(lambda leaf: xla_metadata_value_p.bind(as_array(leaf), scope=scope), x)

    def begin() -> contextlib.ExitStack:
        blocks = contextlib.ExitStack()
        blocks.enter_context(within(scope))
        blocks.enter_context(metadata.current(metadata.current.value + scope))
        return blocks

    return Block(begin, contextlib.ExitStack.close)


def xla_metadata_call(f: Callable[..., Any] | None = None, **meta: Any) -> Any:
    """`f`, with these attributes on its operations. Without `f`, it returns a decorator."""
    return (
        functools.partial(xla_metadata_call, **meta) if f is None else set_xla_metadata(**meta)(f)
    )


class MetadataValue(Identity):
    def expand(self, x: Array, *, scope: tuple[str, ...]) -> Array:
        return x

    def lower(self, out: Builder, result: ArrayType, x: Node, **params: Any) -> Node:
        maker = x.operands[0] if x.operation == "result" else x
        maker.label = "/".join((maker.label, *params["scope"]))
        return x


xla_metadata_value_p = MetadataValue("xla_metadata_value")
