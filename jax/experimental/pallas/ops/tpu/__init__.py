"""The kernels that JAX ships for TPUs. Each name raises on use."""
