"""Generators of programs, to find what XLA or a composition of our rules gets wrong.

For a longer search, set SEEDS to a number of programs of each kind, and FIRST_SEED to go on from
an earlier search.
"""
