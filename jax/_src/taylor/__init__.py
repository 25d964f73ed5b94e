"""Taylor-mode differentiation."""
