"""A private path of JAX. It is the very module that compiles, since libraries patch it."""

import sys

from jax._src.xla import compiler

sys.modules[__name__] = compiler
