"""The version of JAX whose interface this is. Javelin's own release number is in pyproject.toml."""

__version__ = "0.12.1"
__version_info__ = (0, 12, 1)
