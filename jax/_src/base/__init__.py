"""Configuration, errors, caches, source locations and pytrees."""
