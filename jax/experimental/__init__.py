"""Interfaces that JAX calls experimental. Javelin has none of them yet."""
