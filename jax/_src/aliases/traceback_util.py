"""A private path of JAX that libraries import. It only re-exports."""

from _javelin.native import internal_paths as _exclude_paths  # noqa: F401

from jax._src.compat.source_info import api_boundary, include_frame, register_exclusion  # noqa: F401
