"""Mutable arrays."""

from jax._src.core.refs import Ref
from jax._src.numpy.refs import new_ref, get, set, swap, addupdate, freeze
from jax._src.types.array_type import RefType as AbstractRef
from jax._src.base.source import publish as _publish


_publish(globals())
