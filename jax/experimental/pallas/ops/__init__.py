"""The kernels that JAX ships for accelerators. Each name raises on use."""
