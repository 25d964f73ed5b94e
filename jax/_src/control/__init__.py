"""Primitives that hold programs: calls, loops, branches and custom derivatives."""
