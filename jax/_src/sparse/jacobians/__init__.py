"""Sparse Jacobians and Hessians: finding their patterns, coloring those, and the passes."""
