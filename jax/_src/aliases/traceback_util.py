"""A private path of JAX that libraries import. It only re-exports."""

from _javelin.native import internal_paths as _exclude_paths

from jax._src.compat.source_info import api_boundary, include_frame, register_exclusion
