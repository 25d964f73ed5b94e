"""Pytrees: nested containers whose leaves are arrays."""
