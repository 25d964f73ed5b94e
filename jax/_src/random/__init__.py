"""Random keys, and sampling from distributions."""
