"""Not supported."""

raise ImportError("Javelin does not support custom_partitioning.", name=__name__)
