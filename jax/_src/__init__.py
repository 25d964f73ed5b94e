"""The implementation. Each folder imports only from those before it in docs/architecture.md."""

import os
import sys

from jax._src.base.moved import MovedModules
from jax._src.base.submodules import on_first_use

# The private modules of JAX that libraries import, such as `jax._src.dtypes`, lie in `aliases`.
__path__.append(os.path.join(__path__[0], "aliases"))
sys.meta_path.insert(0, MovedModules())

__getattr__ = on_first_use(__name__)
