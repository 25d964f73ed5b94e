"""Rematerialization: recomputing in the backward pass what would otherwise be saved."""
