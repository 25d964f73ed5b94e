"""Not supported."""

raise ImportError("Javelin does not support Taylor-mode differentiation with jet.", name=__name__)
