"""Primitives, traces and jaxprs: how an operation is dispatched, recorded and replayed."""
