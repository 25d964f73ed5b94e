"""The classes that libraries name in annotations and in `isinstance`."""

from jax._src.aliases.jaxlib.xla_client import *
from jax._src.api.jit import PjitFunction
from jax.errors import JaxRuntimeError
from jax.tree_util import PyTreeDef
