"""The program behind ci/gpu_check."""
