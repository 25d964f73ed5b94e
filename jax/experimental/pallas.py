"""Not supported."""

raise ImportError("Javelin does not support Pallas kernels.", name=__name__)
