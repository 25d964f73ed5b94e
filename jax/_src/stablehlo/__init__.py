"""Writes StableHLO as text. All of its syntax is in this folder, which knows nothing of jaxprs."""
