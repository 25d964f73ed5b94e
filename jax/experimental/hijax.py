"""Not supported."""

raise ImportError("Javelin does not support hijax types.", name=__name__)
