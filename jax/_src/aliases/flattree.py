"""A private path of JAX that libraries import. It only re-exports."""

from jax._src.control.flat_trees import FlatTree, nones, pack
