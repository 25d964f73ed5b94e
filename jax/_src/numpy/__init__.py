"""NumPy's interface, on top of the primitives. Importing `methods` installs those of arrays."""

from jax._src.base.submodules import from_aliases

__getattr__ = from_aliases(__name__)
