"""Dtypes, promotion, shapes and the types of values."""
