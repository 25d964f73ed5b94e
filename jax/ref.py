"""Mutable arrays."""

from jax._src.base.source import publish as _publish
from jax._src.core.refs import Ref
from jax._src.refs.interface import addupdate, empty_ref, free_ref, freeze, get, new_ref, set, swap
from jax._src.types.array_type import RefType as AbstractRef

_publish(globals())
