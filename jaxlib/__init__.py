"""Gives way to the package that has `jaxlib`'s names, for a program that imports this first.

Once `jax` is imported, it answers for `jaxlib` itself. Javelin's native code is `_javelin`.
"""

import sys

from jax._src.aliases import jaxlib

sys.modules[__name__] = jaxlib
