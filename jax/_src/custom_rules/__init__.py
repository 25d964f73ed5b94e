"""Calls whose derivatives or batching are given by a rule, and the solvers built on them."""
