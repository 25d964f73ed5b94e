"""The names of platforms."""

GPUS = ("cuda", "rocm")
"""What the name "gpu" stands for."""
