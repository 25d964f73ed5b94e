"""Special functions, by family. Each is a formula: see `ops/special/formula.py`."""

from jax._src.base.submodules import from_aliases

__getattr__ = from_aliases(__name__)
